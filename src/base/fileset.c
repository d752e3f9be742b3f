/*
 * inotify names the files that were written, and only those are looked at again. Anything rarer (a
 * directory appears or goes, the queue overflows) walks the whole tree. Where inotify is not to be
 * had or trusted, the walk repeats, as often as a small share of one core allows.
 */
#include "convofs/base/fileset.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"

#define MAX_DEPTH 8
#define REST_PER_WALK 200 /* times as long as the walk took */
#define EVENTS \
    (IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF)

struct FileSet {
    char *root;
    FileFilter filter;
    GHashTable *entries;
    GHashTable *problems;
    guint64 digest;      /* the sum of the entries' stamps and names */
    gboolean is_settled; /* each file that the last update looked at */
    Fd inotify;
    GHashTable *watched;  /* watch descriptor -> its directory's paths below the root */
    gboolean all_watched; /* else the tree is walked again at `next_walk` */
    gint64 next_walk;
    ino_t root_inode;
};

FileSet *fileset_new(const char *root, FileFilter filter)
{
    FileSet *set = g_new0(FileSet, 1);
    set->root = g_strdup(root);
    set->filter = filter;
    set->entries = g_hash_table_new_full(hash_table_string, g_str_equal, NULL, g_free);
    set->problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set->watched = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    set->inotify = file_is_remote(root) ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return set;
}

void fileset_free(FileSet *set)
{
    fd_close(&set->inotify);
    g_hash_table_unref(set->watched);
    g_hash_table_unref(set->problems);
    g_hash_table_unref(set->entries);
    g_free(set->root);
    g_free(set);
}

static guint64 entry_digest(const FileEntry *entry)
{
    return entry ? entry->stamp ^ hash_string(0, entry->relative) : 0;
}

static void remove_file(FileSet *set, const char *relative)
{
    set->digest -= entry_digest(g_hash_table_lookup(set->entries, relative));
    g_hash_table_remove(set->entries, relative);
}

static void put_file(FileSet *set, const char *path, gsize relative_length,
                     const struct stat *status)
{
    gsize length = strlen(path);
    FileEntry *entry = g_malloc(sizeof *entry + length + 1);
    entry->path = memcpy(entry + 1, path, length + 1);
    entry->relative = entry->path + length - relative_length;
    entry->size = status->st_size;
    entry->modified = file_modified(status);
    entry->stamp = file_stamp(status);
    set->is_settled &= file_is_settled(status);
    set->digest += entry_digest(entry);
    g_hash_table_replace(set->entries, (gpointer)entry->relative, entry);
}

static void look_at_file(FileSet *set, const char *relative)
{
    if (!set->filter(relative, FALSE))
        return;
    g_autofree char *path = g_build_filename(set->root, relative, NULL);
    struct stat status;
    remove_file(set, relative);
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        put_file(set, path, strlen(relative), &status);
}

static gboolean is_directory(DIR *parent, const struct dirent *item, gboolean follow_link)
{
    if (item->d_type != DT_UNKNOWN && item->d_type != DT_LNK)
        return item->d_type == DT_DIR;
    struct stat status;
    int flags = follow_link ? 0 : AT_SYMLINK_NOFOLLOW;
    return fstatat(dirfd(parent), item->d_name, &status, flags) == 0 && S_ISDIR(status.st_mode);
}

/* A link can give one directory, and so one watch, several paths. */
static void watch_directory(FileSet *set, const char *path, const char *relative)
{
    int watch = inotify_add_watch(set->inotify, path, EVENTS);
    if (watch < 0) {
        set->all_watched = FALSE;
        return;
    }
    GPtrArray *paths = g_hash_table_lookup(set->watched, GINT_TO_POINTER(watch));
    if (!paths) {
        paths = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(set->watched, GINT_TO_POINTER(watch), paths);
    }
    g_ptr_array_add(paths, g_strdup(relative));
}

typedef struct {
    FileSet *set;
    GString *path;
    gsize relative; /* where that starts, below the root and its slash */
} Walk;

static const char *relative_path(const Walk *walk)
{
    return walk->path->str + MIN(walk->relative, walk->path->len);
}

static DIR *open_directory(const Walk *walk, Fd parent, const char *name)
{
    watch_directory(walk->set, walk->path->str, relative_path(walk));
    Fd fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory && errno != ENOENT)
        g_hash_table_insert(walk->set->problems, g_strdup(walk->path->str),
                            g_strdup(g_strerror(errno)));
    if (!directory)
        fd_close(&fd);
    return directory;
}

static void visit_file(const Walk *walk, DIR *parent, const char *name)
{
    const char *relative = relative_path(walk);
    struct stat status;
    if (walk->set->filter(relative, FALSE) &&
        fstatat(dirfd(parent), name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
        put_file(walk->set, walk->path->str, strlen(relative), &status);
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_DEPTH. */
static void visit_directory(const Walk *walk, Fd parent, const char *name, int depth)
{
    DIR *directory = open_directory(walk, parent, name);
    if (!directory)
        return;
    if (!g_str_has_suffix(walk->path->str, "/"))
        g_string_append_c(walk->path, '/');
    const gsize length = walk->path->len;
    for (const struct dirent *item; (item = readdir(directory));) {
        if (g_str_equal(item->d_name, ".") || g_str_equal(item->d_name, ".."))
            continue;
        g_string_append(g_string_truncate(walk->path, length), item->d_name);
        if (!is_directory(directory, item, depth == 0))
            visit_file(walk, directory, item->d_name);
        else if (depth < MAX_DEPTH && walk->set->filter(relative_path(walk), TRUE))
            visit_directory(walk, dirfd(directory), item->d_name, depth + 1);
    }
    closedir(directory);
}

static void walk_tree(FileSet *set)
{
    g_autoptr(GString) path = g_string_new(set->root);
    Walk walk = {set, path, path->len + !g_str_has_suffix(set->root, "/")};
    visit_directory(&walk, AT_FDCWD, set->root, 0);
}

static void walk_everything(FileSet *set, const struct stat *root)
{
    gint64 started = g_get_monotonic_time();
    g_hash_table_remove_all(set->entries);
    g_hash_table_remove_all(set->problems);
    g_hash_table_remove_all(set->watched);
    set->digest = 0;
    set->root_inode = root->st_ino;
    set->all_watched = S_ISDIR(root->st_mode);
    if (S_ISDIR(root->st_mode)) {
        walk_tree(set);
    } else if (S_ISREG(root->st_mode)) {
        g_autofree char *name = g_path_get_basename(set->root);
        put_file(set, set->root, strlen(name), root);
    }
    set->digest += g_hash_table_size(set->problems);
    gint64 now = g_get_monotonic_time();
    set->next_walk = S_ISDIR(root->st_mode) ? now + (now - started) * REST_PER_WALK : now;
}

/* An event does not say that it is about a link to a directory, and a link that went cannot. */
static gboolean may_be_followed_link(const FileSet *set, const struct inotify_event *event)
{
    g_autofree char *path = g_build_filename(set->root, event->name, NULL);
    if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        return !set->filter(event->name, FALSE);
    return g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

/* Returns FALSE where only a walk can tell what changed. */
static gboolean apply_event(FileSet *set, const struct inotify_event *event)
{
    if (event->mask & (IN_Q_OVERFLOW | IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT))
        return FALSE;
    const GPtrArray *paths = g_hash_table_lookup(set->watched, GINT_TO_POINTER(event->wd));
    for (guint i = 0; paths && event->len && i < paths->len; i++) {
        const char *directory = paths->pdata[i];
        g_autofree char *relative = g_build_filename(directory, event->name, NULL);
        gboolean is_folder =
            event->mask & IN_ISDIR || (!*directory && may_be_followed_link(set, event));
        if (is_folder && set->filter(relative, TRUE))
            return FALSE;
        look_at_file(set, relative);
    }
    return TRUE;
}

static gboolean apply_events(FileSet *set)
{
    _Alignas(struct inotify_event) char buffer[16384];
    gboolean complete = TRUE;
    for (gssize length;
         set->inotify >= 0 && (length = read(set->inotify, buffer, sizeof buffer)) > 0;) {
        for (const char *at = buffer; complete && at < buffer + length;) {
            const struct inotify_event *event = (const void *)at;
            complete = apply_event(set, event);
            at += sizeof *event + event->len;
        }
    }
    return complete;
}

gboolean fileset_update(FileSet *set)
{
    gboolean first = set->next_walk == 0;
    guint64 before = set->digest;
    set->is_settled = TRUE;
    struct stat root = {0};
    if (stat(set->root, &root) < 0)
        root = (struct stat){0};
    if (!apply_events(set) || root.st_ino != set->root_inode ||
        (!set->all_watched && g_get_monotonic_time() >= set->next_walk))
        walk_everything(set, &root);
    return first || set->digest != before;
}

gboolean fileset_is_settled(const FileSet *set)
{
    return set->is_settled;
}

GHashTable *fileset_entries(const FileSet *set)
{
    return set->entries;
}

GHashTable *fileset_problems(const FileSet *set)
{
    return set->problems;
}
