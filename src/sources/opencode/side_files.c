#include "side_files.h"

#include "convofs/base/error.h"
#include "convofs/base/file.h"

#define CHECK_INTERVAL G_USEC_PER_SEC

typedef struct {
    guint64 stamp;
    GHashTable *sessions; /* a set of ids: forks name the files of their source */
} ShownFile;

struct SideFiles {
    char *root;
    GMutex lock;         /* guards the rest */
    GHashTable *shown;   /* path -> ShownFile */
    GHashTable *changes; /* session id -> count */
    gint64 next_check;
};

static void shown_file_free(gpointer data)
{
    ShownFile *file = data;
    g_hash_table_unref(file->sessions);
    g_free(file);
}

SideFiles *side_files_new(const char *store)
{
    SideFiles *files = g_new0(SideFiles, 1);
    files->root = g_path_get_dirname(store);
    files->shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, shown_file_free);
    files->changes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&files->lock);
    return files;
}

void side_files_free(SideFiles *files)
{
    g_mutex_clear(&files->lock);
    g_hash_table_unref(files->changes);
    g_hash_table_unref(files->shown);
    g_free(files->root);
    g_free(files);
}

char *side_files_rebase(Text stored_path)
{
    g_autofree char *path = g_strdup_printf("%.*s", TEXT_ARGS(text_head(stored_path, PATH_MAX)));
    g_auto(GStrv) names = g_strsplit_set(path, "/\\", -1);
    guint count = g_strv_length(names);
    if (count >= 2 && g_str_equal(names[count - 2], "tool-output"))
        return g_strjoinv("/", names + count - 2);
    if (count >= 3 && g_str_equal(names[count - 3], "shell"))
        return g_strjoinv("/", names + count - 3);
    return NULL;
}

static void watch(SideFiles *files, const char *relative, guint64 stamp, const char *session_id)
{
    g_autofree char *path = g_build_filename(files->root, relative, NULL);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&files->lock);
    ShownFile *file = g_hash_table_lookup(files->shown, path);
    if (!file) {
        file = g_new(ShownFile, 1);
        *file = (ShownFile){stamp, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
        g_hash_table_insert(files->shown, g_steal_pointer(&path), file);
    }
    g_hash_table_add(file->sessions, g_strdup(session_id));
}

gboolean side_files_read(SideFiles *files, const char *session_id, Text stored_path, Arena *arena,
                         Text *text, GError **error)
{
    g_autofree char *relative = side_files_rebase(stored_path);
    if (!relative)
        return error_set(error, EINVAL, "a stored path leads outside %s", files->root);
    g_auto(Fd) fd = file_open_beneath(files->root, relative, error);
    struct stat status;
    if (fd < 0)
        return FALSE;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read");
    watch(files, relative, file_stamp(&status), session_id);
    Text bytes;
    if (!file_read_range(fd, 0, status.st_size, arena, &bytes, error))
        return FALSE;
    *text = text_clean(arena, bytes);
    return TRUE;
}

static void count_change(gpointer session_id, gpointer unused G_GNUC_UNUSED, gpointer changes)
{
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(changes, session_id));
    g_hash_table_insert(changes, g_strdup(session_id), GUINT_TO_POINTER(count + 1));
}

static gboolean has_changed(gpointer path, gpointer value, gpointer changes)
{
    const ShownFile *file = value;
    struct stat status;
    if (lstat(path, &status) == 0 && file_stamp(&status) == file->stamp)
        return FALSE;
    g_hash_table_foreach(file->sessions, count_change, changes);
    return TRUE;
}

gboolean side_files_update(SideFiles *files)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&files->lock);
    gint64 now = g_get_monotonic_time();
    if (now < files->next_check)
        return FALSE;
    files->next_check = now + CHECK_INTERVAL;
    return g_hash_table_foreach_remove(files->shown, has_changed, files->changes) > 0;
}

guint64 side_files_stamp(SideFiles *files, const char *session_id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&files->lock);
    return GPOINTER_TO_UINT(g_hash_table_lookup(files->changes, session_id));
}
