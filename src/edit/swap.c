/*
 * SQLite's locks are no use here: an idle connection may hold none, and Cursor replaces a database
 * that it finds locked. A write lease is granted only on a file that nobody else has open, and then
 * has any open() wait, rather than fail, and tells us so.
 */
#include "swap.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/database.h"
#include "convofs/base/error.h"
#include "convofs/base/holders.h"

/* For an open() that had found the old file to reach the lease. */
#define GRACE_US (2 * G_TIME_SPAN_MILLISECOND)

gboolean original_check_unchanged(const Original *original, GError **error)
{
    struct stat now;
    return (stat(original->path, &now) == 0 && file_stamp(&now) == file_stamp(&original->status) &&
            database_log_status(original->path).st_size == 0) ||
           error_set(error, EBUSY, "another program wrote to %s meanwhile", original->path);
}

static gboolean opened_elsewhere(const char *path, GError **error)
{
    return database_check_unshared(path, error) &&
           error_set(error, EBUSY, "another program has %s open; close it first", path);
}

/* Our own connections must be drained: closing this descriptor would drop their locks. */
static Fd take_lease(const char *path, GError **error)
{
    g_auto(Fd) fd = file_open(path, error);
    if (fd < 0)
        return -1;
    /* The default, SIGIO, would end the process; this one is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
        return g_steal_fd(&fd);
    if (errno == EAGAIN)
        opened_elsewhere(path, error);
    else
        error_set(error, EROFS, "cannot tell who has %s open, for want of a lease on it: %s", path,
                  g_strerror(errno));
    return -1;
}

static gboolean check_lease(Fd lease, const char *path, GError **error)
{
    return fcntl(lease, F_GETLEASE) == F_WRLCK || opened_elsewhere(path, error);
}

gboolean original_check_unopened(const Original *original, GError **error)
{
    g_autoptr(ShutGate) gate = database_drain(original->path, error);
    g_auto(Fd) lease = gate ? take_lease(original->path, error) : -1;
    return lease >= 0;
}

gboolean remove_companions(const char *path, GError **error)
{
    for (const char *const *suffix = DATABASE_COMPANIONS; *suffix; suffix++) {
        g_autofree char *companion = g_strconcat(path, *suffix, NULL);
        if (unlink(companion) < 0 && errno != ENOENT)
            return error_from_errno(error, "cannot remove %s", companion);
    }
    return TRUE;
}

static gboolean exchange(const char *path, const char *other, GError **error)
{
    return renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE) == 0 ||
           error_set(error, errno == EINVAL ? EROFS : errno,
                     "cannot exchange %s for its copy in one step: %s", path, g_strerror(errno));
}

gboolean original_swap(const Original *original, const char *replacement, GError **error)
{
    const char *path = original->path;
    g_autoptr(ShutGate) gate = database_drain(path, error);
    g_auto(Fd) lease = gate ? take_lease(path, error) : -1;
    if (lease < 0 || !original_check_unchanged(original, error) ||
        !remove_companions(path, error) || !file_sync_parent(path, error) ||
        !check_lease(lease, path, error) || !exchange(path, replacement, error))
        return FALSE;
    g_usleep(GRACE_US);
    /* Whoever is waiting will be given the old file, so that must be the one with the name. */
    gboolean is_unwanted = fcntl(lease, F_GETLEASE) == F_WRLCK;
    return (is_unwanted || exchange(path, replacement, error)) && file_sync_parent(path, error) &&
           (is_unwanted || opened_elsewhere(path, error));
}
