/*
 * Plain files of a store. Never use these on a database: closing any descriptor of that file
 * drops the locks that SQLite holds on it.
 */
#pragma once

#include <sys/stat.h>

#include "convofs/base/text.h"

/* A descriptor that closes with its scope: `g_auto(Fd) fd = ...`. Negative is none. */
typedef int Fd;
void fd_close(Fd *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)

/* Opens a regular file for reading, and never waits on a FIFO or device. -1 on failure. */
Fd file_open(const char *path, GError **error);

/* The same for a path that history gave: `relative` may hold neither ".." nor a symlink. */
Fd file_open_beneath(const char *root, const char *relative, GError **error);

/*
 * The same for the absolute path of a member of a FileSet, which may have been swapped since. Only
 * `root` and a directory directly under it may be symlinks.
 */
Fd file_open_listed(const char *root, const char *path, GError **error);

/* Whether that would find a regular file, for a database, which must not be opened to tell. */
gboolean file_check_listed(const char *root, const char *path, GError **error);

/*
 * The directory that holds a path that history gave. Unless `create` is 0, missing ones are made in
 * that mode.
 */
Fd file_open_parent(const char *root, const char *relative, mode_t create, GError **error);

/* A directory of our own, made if need be, and given mode 0700. Refuses anyone else's. */
Fd directory_open_private(const char *path, GError **error);

/* Makes durable the names in the directory that holds `path`. */
gboolean file_sync_parent(const char *path, GError **error);

gboolean file_write_at(Fd fd, Text bytes, gint64 offset, GError **error);

/* Bytes that can be read at any offset: those of a file, or those that it unpacks to. */
typedef struct {
    /* Reads up to `size` bytes and returns their count: 0 at the end, -1 with `error` set. */
    gssize (*read)(gpointer data, char *buffer, gsize size, gint64 offset, GError **error);
    gpointer data;
} Readable;

/* Borrows `fd`. */
Readable readable_of_file(Fd fd);

/* Exactly `length` bytes at `offset`, in `arena`. EFBIG past the record limit, ESTALE at EOF. */
gboolean readable_read_range(Readable from, gint64 offset, gint64 length, Arena *arena, Text *bytes,
                             GError **error);
gboolean file_read_range(Fd fd, gint64 offset, gint64 length, Arena *arena, Text *bytes,
                         GError **error);
gboolean file_read_all(Fd fd, Arena *arena, Text *bytes, GError **error);

/* A value that changes whenever the file is written or replaced. */
guint64 file_stamp(const struct stat *status);
gint64 file_modified(const struct stat *status);

/* Whether the filesystem's clock has moved on since then, so that no write can leave the stamp. */
gboolean file_is_settled(const struct stat *status);

/* Differs between builds of this program, so that a cache can tell what wrote it. */
guint64 build_stamp(void);

/* Whether `path` is on a network, 9p or FUSE filesystem, where locks and inotify are unsound. */
gboolean file_is_remote(const char *path);

/* The last component of `path`, in place. */
const char *path_name(const char *path);

/* What follows `directory` in `path`: "" for the directory itself, NULL for a path outside it. */
const char *path_below(const char *path, const char *directory);

/* Whether they are equal, or lead to one file once symlinks are resolved. */
gboolean path_is_same(const char *a, const char *b);

/* Whether an id from history names one entry of a directory, and so is safe in a path. */
gboolean is_plain_name(const char *id);

/* g_file_test() of `name` in `directory`. */
gboolean path_has(const char *directory, const char *name, GFileTest test);
