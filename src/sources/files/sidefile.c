#include "sidefile.h"

#include <fnmatch.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"

static Text read_bytes(Arena *arena, const char *directory, const char *relative, GError **error)
{
    g_auto(Fd) fd = file_open_beneath(directory, relative, error);
    Text bytes = TEXT("");
    if (fd >= 0)
        file_read_all(fd, arena, &bytes, error);
    return bytes;
}

Text sidefile_text(Arena *arena, const char *directory, const char *relative)
{
    Text bytes = read_bytes(arena, directory, relative, NULL);
    return text_clean(arena, text_without_bom(bytes));
}

const Token *sidefile_json(Arena *arena, const char *directory, const char *relative)
{
    return token_parse(arena, read_bytes(arena, directory, relative, NULL), NULL);
}

static const char *matching_end(const char *path, const char *layout)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        if (fnmatch(layout, slash + 1, FNM_PATHNAME | FNM_PERIOD) == 0)
            return slash + 1;
    }
    return NULL;
}

Text sidefile_output(Step *step, const char *directory, const char *layout, Text stored)
{
    g_autofree char *path = text_dup(text_head(text_trim(stored), PATH_MAX));
    const char *relative = path ? matching_end(g_strdelimit(path, "\\", '/'), layout) : NULL;
    if (!relative)
        return (Text){0};
    g_autoptr(GError) error = NULL;
    Text bytes = read_bytes(step->arena, directory, relative, &error);
    if (error && error_code(error) != ENOENT)
        step_skip(step, "a tool's saved output: %s", g_strerror(error_code(error)));
    return text_clean(step->arena, bytes);
}
