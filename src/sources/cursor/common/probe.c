#include "probe.h"

#include "convofs/base/file.h"

#define MAX_VISITS 256

/* NOLINTNEXTLINE(misc-no-recursion): stops at `depth`. */
static gboolean search(const char *directory, const char *name, int depth, int *visits)
{
    if (path_has(directory, name, G_FILE_TEST_EXISTS))
        return TRUE;
    g_autoptr(GDir) listing = depth > 0 ? g_dir_open(directory, 0, NULL) : NULL;
    for (const char *item;
         listing && ++*visits < MAX_VISITS && (item = g_dir_read_name(listing));) {
        g_autofree char *child = g_build_filename(directory, item, NULL);
        if (search(child, name, depth - 1, visits))
            return TRUE;
    }
    return FALSE;
}

gboolean probe_finds(const char *directory, const char *name, int depth)
{
    int visits = 0;
    return search(directory, name, depth, &visits);
}

gboolean probe_is_standard(const char *directory, const char *name)
{
    g_autofree char *dotted = g_build_filename("/.cursor", name, NULL);
    g_autofree char *configured = g_build_filename("/.config/cursor", name, NULL);
    return (g_str_has_suffix(directory, dotted) || g_str_has_suffix(directory, configured)) &&
           g_file_test(directory, G_FILE_TEST_IS_DIR);
}
