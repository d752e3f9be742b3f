#include "live.h"

#include <fcntl.h>
#include <signal.h>

#include "convofs/base/error.h"
#include "filestore.h"

#define QUIET_SECONDS 10

typedef struct {
    const char *program;
    const char *directory;
    ProcessTest is_elsewhere;
    gpointer data;
} Suspect;

gboolean live_check_quiet(const char *path, GError **error)
{
    /* A time far ahead comes from another machine's clock, and says nothing. */
    struct stat status;
    if (stat(path, &status) < 0 ||
        ABS(timestamp_now() - file_modified(&status)) / 1000 >= QUIET_SECONDS)
        return TRUE;
    return error_set(error, EBUSY,
                     "it was written in the last %d seconds, so its agent may still be running",
                     QUIET_SECONDS);
}

/*
 * The kernel refuses a read lease while there is a writer, even one that /proc hides from us. One
 * that comes in the instant before we close is signalled to us, so we pick a signal that is
 * ignored.
 */
gboolean live_check_closed(const char *path, GError **error)
{
    g_auto(Fd) fd = file_open(path, NULL);
    if (fd < 0 || (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0))
        return TRUE;
    if (errno == EAGAIN)
        return error_set(error, EBUSY, "another program has %s open for writing; close it first",
                         path_name(path));
    return error_set(error, EBUSY, "cannot tell whether %s is in use: %s", path_name(path),
                     g_strerror(errno));
}

static gboolean is_suspect(const Process *process, gpointer data)
{
    const Suspect *suspect = data;
    return process_works_in(process, suspect->directory) &&
           process_runs(process, suspect->program) &&
           !(suspect->is_elsewhere && suspect->is_elsewhere(process, suspect->data));
}

gboolean live_check_no_process(const Session *session, const char *program,
                               ProcessTest is_elsewhere, gpointer data, GError **error)
{
    g_autofree char *directory = session->directory ? realpath(session->directory, NULL) : NULL;
    Suspect suspect = {program, directory, is_elsewhere, data};
    Process process;
    if (!directory || !process_search(is_suspect, &suspect, &process))
        return TRUE;
    return error_set(error, EBUSY, "%s is running in %s (process %d), and may have it open",
                     session->store->source->agent->label, session->directory, (int)process.pid);
}

gboolean live_check_copies(Store *store, const char *id, LiveCheck check, GError **error)
{
    g_autoptr(GPtrArray) copies = file_store_sessions(store, id);
    for (guint i = 0; i < copies->len; i++) {
        if (!check(copies->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}
