#include "convofs/base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/base/timestamp.h"

/* Files are timed by the kernel's tick, and on some filesystems in whole, even seconds. */
#define FINE_TICK_MS 50
#define COARSE_TICK_MS 2050

void fd_close(Fd *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static Fd open_regular(Fd directory, const char *name, int flags, GError **error)
{
    g_auto(Fd) fd = openat(directory, name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_from_errno(error, "cannot open %s", name);
        return -1;
    }
    if (!S_ISREG(status.st_mode)) {
        error_set(error, EINVAL, "%s is not a regular file", name);
        return -1;
    }
    return g_steal_fd(&fd);
}

Fd file_open(const char *path, GError **error)
{
    return open_regular(AT_FDCWD, path, 0, error);
}

static gboolean are_plain_names(const char *const *names)
{
    return names[0] && !g_strv_contains(names, "") && !g_strv_contains(names, ".") &&
           !g_strv_contains(names, "..");
}

Fd file_open_parent(const char *root, const char *relative, mode_t create, GError **error)
{
    g_auto(GStrv) names = g_strsplit(relative, "/", -1);
    if (!are_plain_names((const char *const *)names)) {
        error_set(error, EINVAL, "a stored path leads outside %s", root);
        return -1;
    }
    if (create)
        g_mkdir_with_parents(root, (int)create);
    g_auto(Fd) directory = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (char **name = names; name[1] && directory >= 0; name++) {
        g_auto(Fd) parent = directory;
        directory = create && mkdirat(parent, *name, create) < 0 && errno != EEXIST
                        ? -1
                        : openat(parent, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (directory < 0)
        error_from_errno(error, "cannot open %s/%s", root, relative);
    return g_steal_fd(&directory);
}

Fd file_open_beneath(const char *root, const char *relative, GError **error)
{
    g_auto(Fd) directory = file_open_parent(root, relative, 0, error);
    return directory < 0 ? -1 : open_regular(directory, path_name(relative), O_NOFOLLOW, error);
}

static Fd open_listed_parent(const char *root, const char *path, GError **error)
{
    const char *relative = path_below(path, root);
    const char *slash = relative ? strchr(relative, '/') : NULL;
    g_autofree char *top = slash ? g_strndup(path, (gsize)(slash - path)) : g_strdup(root);
    return file_open_parent(top, slash ? slash + 1 : relative ? relative : "", 0, error);
}

Fd file_open_listed(const char *root, const char *path, GError **error)
{
    if (g_str_equal(root, path))
        return file_open(path, error);
    g_auto(Fd) directory = open_listed_parent(root, path, error);
    return directory < 0 ? -1 : open_regular(directory, path_name(path), O_NOFOLLOW, error);
}

gboolean file_check_listed(const char *root, const char *path, GError **error)
{
    if (g_str_equal(root, path))
        return TRUE;
    g_auto(Fd) directory = open_listed_parent(root, path, error);
    struct stat status;
    if (directory < 0)
        return FALSE;
    if (fstatat(directory, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_from_errno(error, "cannot open %s", path);
    return S_ISREG(status.st_mode) || error_set(error, EINVAL, "%s is not a regular file", path);
}

Fd directory_open_private(const char *path, GError **error)
{
    g_mkdir_with_parents(path, 0700);
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (directory < 0 || fstat(directory, &status) < 0) {
        error_from_errno(error, "cannot use %s", path);
        return -1;
    }
    /* A sticky directory, such as /tmp, is everybody's, even if root owns it. */
    if (status.st_uid != geteuid() || status.st_mode & S_ISVTX ||
        (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(directory, 0700) < 0)) {
        error_set(error, EACCES, "%s is not a directory of your own", path);
        return -1;
    }
    return g_steal_fd(&directory);
}

gboolean file_sync_parent(const char *path, GError **error)
{
    g_autofree char *name = g_path_get_dirname(path);
    g_auto(Fd) directory = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (directory >= 0 && fsync(directory) == 0) ||
           error_from_errno(error, "cannot sync %s", name);
}

gboolean file_write_at(Fd fd, Text bytes, gint64 offset, GError **error)
{
    while (bytes.length) {
        gssize count = TEMP_FAILURE_RETRY(pwrite(fd, bytes.data, bytes.length, offset));
        if (count < 0)
            return error_from_errno(error, "cannot write");
        bytes = text_skip(bytes, (gsize)count);
        offset += count;
    }
    return TRUE;
}

static gssize read_file(gpointer fd, char *buffer, gsize size, gint64 offset, GError **error)
{
    gssize count = TEMP_FAILURE_RETRY(pread(GPOINTER_TO_INT(fd), buffer, size, offset));
    if (count < 0)
        error_from_errno(error, "cannot read");
    return count;
}

Readable readable_of_file(Fd fd)
{
    return (Readable){read_file, GINT_TO_POINTER(fd)};
}

gboolean readable_read_range(Readable from, gint64 offset, gint64 length, Arena *arena, Text *bytes,
                             GError **error)
{
    if (length > (gint64)LIMIT_RECORD_BYTES)
        return error_set(error, EFBIG, "larger than %zu MiB", LIMIT_RECORD_BYTES / MIB);
    char *buffer = arena_alloc(arena, (gsize)length);
    for (gint64 done = 0; done < length;) {
        gssize count =
            from.read(from.data, buffer + done, (gsize)(length - done), offset + done, error);
        if (count < 0)
            return FALSE;
        if (count == 0)
            return error_set(error, ESTALE, "the file became shorter while it was read");
        done += count;
    }
    *bytes = (Text){buffer, (gsize)length};
    return TRUE;
}

gboolean file_read_range(Fd fd, gint64 offset, gint64 length, Arena *arena, Text *bytes,
                         GError **error)
{
    return readable_read_range(readable_of_file(fd), offset, length, arena, bytes, error);
}

gboolean file_read_all(Fd fd, Arena *arena, Text *bytes, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read");
    return file_read_range(fd, 0, status.st_size, arena, bytes, error);
}

guint64 file_stamp(const struct stat *status)
{
    /* ctime too, because a program can put mtime back. */
    const gint64 facts[] = {
        (gint64)status->st_ino,  status->st_size,        status->st_mtim.tv_sec,
        status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec,
    };
    return hash_bytes(0, facts, sizeof facts);
}

gint64 file_modified(const struct stat *status)
{
    return (gint64)status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000;
}

gboolean file_is_settled(const struct stat *status)
{
    gint64 changed = (gint64)status->st_ctim.tv_sec * 1000 + status->st_ctim.tv_nsec / 1000000;
    return timestamp_now() - changed > (status->st_ctim.tv_nsec ? FINE_TICK_MS : COARSE_TICK_MS);
}

guint64 build_stamp(void)
{
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    return hash_number(hash_string((guint64)program.st_size, CONVOFS_VERSION),
                       (guint64)file_modified(&program));
}

gboolean file_is_remote(const char *path)
{
    static const guint32 REMOTE[] = {
        NFS_SUPER_MAGIC, SMB_SUPER_MAGIC,  SMB2_SUPER_MAGIC, CIFS_SUPER_MAGIC, V9FS_MAGIC,
        AFS_SUPER_MAGIC, CEPH_SUPER_MAGIC, CODA_SUPER_MAGIC, FUSE_SUPER_MAGIC, AFS_FS_MAGIC,
    };
    struct statfs filesystem;
    if (statfs(path, &filesystem) < 0)
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(REMOTE); i++) {
        if ((guint32)filesystem.f_type == REMOTE[i])
            return TRUE;
    }
    return FALSE;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *directory)
{
    if (!path || !directory || !*directory || !g_str_has_prefix(path, directory))
        return NULL;
    const char *rest = path + strlen(directory);
    if (*rest == '/')
        return rest + 1;
    return !*rest || rest[-1] == '/' ? rest : NULL;
}

gboolean path_is_same(const char *a, const char *b)
{
    if (g_str_equal(a, b))
        return TRUE;
    g_autofree char *real_a = realpath(a, NULL);
    g_autofree char *real_b = realpath(b, NULL);
    return real_a && real_b && g_str_equal(real_a, real_b);
}

gboolean is_plain_name(const char *id)
{
    return id && id[0] && id[0] != '.' && !strchr(id, '/') && strlen(id) <= NAME_MAX;
}

gboolean path_has(const char *directory, const char *name, GFileTest test)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_test(path, test);
}
