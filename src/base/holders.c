#include "convofs/base/holders.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"

#define OWN_NAME "convofs"

static gboolean has_descriptor(pid_t pid, const struct stat *file)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", (int)pid);
    g_autoptr(GDir) descriptors = g_dir_open(directory, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(directory, name, NULL);
        struct stat status;
        if (stat(link, &status) == 0 && status.st_dev == file->st_dev &&
            status.st_ino == file->st_ino)
            return TRUE;
    }
    return FALSE;
}

/* A line is "1: POSIX  ADVISORY  READ PID MAJOR:MINOR:INODE START END". */
static gboolean is_foreign_lock(const char *line, const struct stat *file, Process *holder)
{
    char ending[64];
    g_snprintf(ending, sizeof ending, ":%" G_GUINT64_FORMAT " ", (guint64)file->st_ino);
    const char *owner = strstr(line, " READ ");
    owner = owner ? owner : strstr(line, " WRITE ");
    if (!owner || !strstr(owner, ending))
        return FALSE;
    char *place = NULL;
    pid_t pid = (pid_t)g_ascii_strtoll(strchr(owner + 1, ' '), &place, 10);
    if (!process_find(pid, holder))
        *holder = (Process){.name = "unknown"};
    if (pid == getpid())
        return FALSE;
    /* On Btrfs and overlays, stat() gives another device than this list does. */
    g_snprintf(ending, sizeof ending, " %02x:%02x:", major(file->st_dev), minor(file->st_dev));
    return g_str_has_prefix(place, ending) || has_descriptor(pid, file);
}

static gboolean find_holder(const char *path, gboolean counts_mounts, ProcessTest test,
                            gpointer data, Process *holder)
{
    struct stat file;
    g_autofree char *locks = NULL;
    if (stat(path, &file) < 0 || !g_file_get_contents("/proc/locks", &locks, NULL, NULL))
        return FALSE;
    g_auto(GStrv) lines = g_strsplit(locks, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (is_foreign_lock(*line, &file, holder) &&
            (counts_mounts || !g_str_equal(holder->name, OWN_NAME)) &&
            (!test || test(holder, data)))
            return TRUE;
    }
    return FALSE;
}

gboolean database_find_holder(const char *path, ProcessTest test, gpointer data, Process *holder)
{
    return find_holder(path, FALSE, test, data, holder);
}

gboolean database_is_held_by(const char *path, pid_t pid)
{
    struct stat file;
    return stat(path, &file) == 0 && has_descriptor(pid, &file);
}

static gboolean check_closed(const char *path, gboolean counts_mounts, GError **error)
{
    Process holder;
    return !find_holder(path, counts_mounts, NULL, NULL, &holder) ||
           error_set(error, EBUSY, "%s (process %d) has %s open; close it first", holder.name,
                     (int)holder.pid, path);
}

gboolean database_check_closed(const char *path, GError **error)
{
    return check_closed(path, FALSE, error);
}

gboolean database_check_unshared(const char *path, GError **error)
{
    return check_closed(path, TRUE, error);
}
