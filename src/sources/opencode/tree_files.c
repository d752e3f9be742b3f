#include <dirent.h>
#include <fcntl.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"
#include "tree.h"

static void tree_file_clear(gpointer file)
{
    g_free(((TreeFile *)file)->id);
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return strcmp(((const TreeFile *)a)->id, ((const TreeFile *)b)->id);
}

static int compare_times(gconstpointer a, gconstpointer b)
{
    gint64 first = ((const TreeFile *)a)->time;
    gint64 second = ((const TreeFile *)b)->time;
    if (first == second)
        return compare_ids(a, b);
    return first < second ? -1 : 1;
}

void tree_sort_by_time(GArray *files)
{
    g_array_sort(files, compare_times);
}

/* A file that is forbidden, or is a symlink or device, costs only its own record. */
static int code_for(int refusal)
{
    if (refusal == EACCES || refusal == ELOOP || refusal == ENOTDIR || refusal == EINVAL)
        return EBADMSG;
    return refusal == ENOENT ? ESTALE : refusal;
}

static void add_file(GArray *files, DIR *directory, const char *name)
{
    struct stat status;
    if (name[0] == '.' || !g_str_has_suffix(name, ".json") ||
        fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    TreeFile file = {g_strndup(name, strlen(name) - strlen(".json")), file_stamp(&status),
                     file_modified(&status)};
    g_array_append_val(files, file);
}

GArray *tree_list_files(const Store *store, const char *kind, const char *owner, GError **error)
{
    g_autofree char *path = g_build_filename(store->path, kind, owner, NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory && errno != ENOENT) {
        error_set(error, code_for(errno), "cannot list %s/%s: %s", kind, owner, g_strerror(errno));
        return NULL;
    }
    GArray *files = g_array_new(FALSE, FALSE, sizeof(TreeFile));
    g_array_set_clear_func(files, tree_file_clear);
    if (directory) {
        g_steal_fd(&fd);
        for (const struct dirent *entry; (entry = readdir(directory));)
            add_file(files, directory, entry->d_name);
        closedir(directory);
    }
    g_array_sort(files, compare_ids);
    return files;
}

guint64 tree_messages_stamp(const Store *store, const char *session_id)
{
    g_autofree char *path = g_build_filename(store->path, "message", session_id, NULL);
    struct stat status;
    return lstat(path, &status) == 0 ? file_stamp(&status) : 0;
}

guint64 tree_parts_stamp(const Store *store, const char *message_id)
{
    g_autoptr(GArray) parts = tree_list_files(store, "part", message_id, NULL);
    guint64 stamp = parts != NULL;
    for (guint i = 0; parts && i < parts->len; i++)
        stamp = hash_number(stamp, g_array_index(parts, TreeFile, i).stamp);
    return stamp;
}

const Token *tree_read(const Store *store, Arena *arena, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *relative = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GError) refusal = NULL;
    g_auto(Fd) fd = file_open_beneath(store->path, relative, &refusal);
    if (fd < 0) {
        error_set(error, code_for(error_code(refusal)), "%s", refusal->message);
        return NULL;
    }
    Text bytes;
    return file_read_all(fd, arena, &bytes, error) ? token_parse_object(arena, bytes, error) : NULL;
}
