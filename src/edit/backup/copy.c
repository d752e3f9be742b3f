#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "backup.h"
#include "convofs/base/limits.h"

#define CHUNK_BYTES (256 * KIB)
#define MAX_THREADS 4
/* A small file may be one that the agent writes anew each time, and be caught half written. */
#define SMALL_FILE_BYTES ((gint64)MIB)
#define MAX_ATTEMPTS 4

G_DEFINE_AUTOPTR_CLEANUP_FUNC(XXH3_state_t, XXH3_freeState)

typedef struct {
    const char *directory;
    atomic_bool is_stopped;
    Interrupt interrupt; /* for the workers */
    GMutex lock;         /* guards the rest */
    GCond finished;
    guint waiting;
    GError *failure; /* the first */
} Copier;

Fd backup_create_file(const char *directory, const char *place, GError **error)
{
    g_auto(Fd) parent = file_open_parent(directory, place, 0700, error);
    if (parent < 0)
        return -1;
    Fd fd = openat(parent, path_name(place), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        error_from_errno(error, "cannot create %s", place);
    return fd;
}

/* Hashes up to `size` bytes, and writes them to `to` unless that is -1. Returns how many, or -1. */
static gint64 pump(Fd from, Fd to, gint64 size, guint64 *hash, SavedFile *saved,
                   const Interrupt *interrupt, GError **error)
{
    g_autofree char *chunk = g_malloc(MIN((gsize)size, CHUNK_BYTES));
    g_autoptr(XXH3_state_t) state = XXH3_createState();
    XXH3_64bits_reset(state);
    Readable readable = readable_of_file(from);
    gint64 done = 0;
    for (gssize count = 1; count && done < size; done += count) {
        count = readable.read(readable.data, chunk, MIN((gsize)(size - done), CHUNK_BYTES), done,
                              error);
        if (count < 0 || !interrupt_check(interrupt, error) ||
            (to >= 0 && !file_write_at(to, (Text){chunk, (gsize)count}, done, error)))
            return -1;
        XXH3_64bits_update(state, chunk, (gsize)count);
        saved->progress = MAX(saved->progress, MIN(done, saved->file->size));
    }
    *hash = XXH3_64bits_digest(state);
    return done;
}

static gboolean copy_bytes(SavedFile *saved, Fd from, Fd to, struct stat *status,
                           const Interrupt *interrupt, GError **error)
{
    for (int attempt = 1;; attempt++) {
        struct stat after;
        if (fstat(from, status) < 0 || (attempt > 1 && ftruncate(to, 0) < 0))
            return error_from_errno(error, "cannot copy");
        saved->size = pump(from, to, status->st_size, &saved->hash, saved, interrupt, error);
        if (saved->size < 0)
            return FALSE;
        if (attempt == MAX_ATTEMPTS || saved->size > SMALL_FILE_BYTES || fstat(from, &after) < 0 ||
            file_stamp(&after) == file_stamp(status))
            return TRUE;
    }
}

static gboolean copy_plain(Copier *copier, SavedFile *saved, Fd to, struct timespec *modified,
                           GError **error)
{
    g_auto(Fd) from = held_file_open(saved->file, O_RDONLY, error);
    struct stat status;
    if (from < 0 || !copy_bytes(saved, from, to, &status, &copier->interrupt, error))
        return FALSE;
    *modified = status.st_mtim;
    guint64 hash = 0;
    gint64 size = pump(to, -1, saved->size, &hash, saved, &copier->interrupt, error);
    return size >= 0 && ((size == saved->size && hash == saved->hash) ||
                         error_set(error, EIO, "the copy does not read back the same"));
}

static gboolean copy_database(Copier *copier, SavedFile *saved, Fd to, struct timespec *modified,
                              GError **error)
{
    g_autofree char *target = g_build_filename(copier->directory, saved->place, NULL);
    struct stat log = database_log_status(saved->file->path);
    *modified = saved->file->status.st_mtim;
    if (log.st_size && file_modified(&log) > file_modified(&saved->file->status))
        *modified = log.st_mtim;
    if (!backup_database(saved, target, &copier->interrupt, error))
        return FALSE;
    saved->size = lseek(to, 0, SEEK_END);
    return TRUE;
}

static gboolean copy_file(Copier *copier, SavedFile *saved, GError **error)
{
    g_auto(Fd) to = backup_create_file(copier->directory, saved->place, error);
    if (to < 0)
        return FALSE;
    /* Some formats have no other record of when a session was active. */
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    g_autoptr(GError) failure = NULL;
    if ((held_file_is_database(saved->file) ? copy_database : copy_plain)(copier, saved, to,
                                                                          &times[1], &failure)) {
        sync_file_range(to, 0, 0, SYNC_FILE_RANGE_WRITE); /* the disk can start while we go on */
        return futimens(to, times) == 0 || error_from_errno(error, "cannot set the time");
    }
    g_autofree char *target = g_build_filename(copier->directory, saved->place, NULL);
    saved->is_gone = error_code(failure) == ENOENT && unlink(target) == 0;
    if (!saved->is_gone)
        g_propagate_error(error, g_steal_pointer(&failure));
    return saved->is_gone;
}

/* Takes over `failure`. */
static void stop(Copier *copier, GError *failure)
{
    if (copier->failure)
        g_error_free(failure);
    else
        copier->failure = failure;
    copier->is_stopped = TRUE;
}

static void work(gpointer item, gpointer data)
{
    SavedFile *saved = item;
    Copier *copier = data;
    GError *failure = NULL;
    if (!copier->is_stopped && !copy_file(copier, saved, &failure))
        g_prefix_error(&failure, "%s: ", saved->file->path);
    saved->progress = saved->file->size;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&copier->lock);
    if (failure)
        stop(copier, failure);
    if (--copier->waiting == 0)
        g_cond_signal(&copier->finished);
}

static gboolean check_not_stopped(gpointer copier, GError **error)
{
    return !((Copier *)copier)->is_stopped || error_set(error, ECANCELED, "cancelled");
}

static void report_progress(const Backup *backup, Job *job)
{
    gint64 done = 0;
    gint64 total = 0;
    for (guint i = 0; i < backup->files->len; i++) {
        const SavedFile *saved = backup->files->pdata[i];
        done += saved->progress;
        total += saved->file->size;
    }
    job_set_progress(job, (gsize)done, (gsize)total);
}

static void copy_kind(Copier *copier, Backup *backup, Job *job, gboolean databases)
{
    GThreadPool *pool = g_thread_pool_new(work, copier, MAX_THREADS, FALSE, NULL);
    g_mutex_lock(&copier->lock);
    for (guint i = 0; i < backup->files->len; i++) {
        if (held_file_is_database(((const SavedFile *)backup->files->pdata[i])->file) == databases)
            copier->waiting += (guint)g_thread_pool_push(pool, backup->files->pdata[i], NULL);
    }
    while (copier->waiting) {
        GError *failure = NULL;
        if (!interrupt_check(&job->interrupt, &failure))
            stop(copier, failure);
        report_progress(backup, job);
        g_cond_wait_until(&copier->finished, &copier->lock,
                          g_get_monotonic_time() + INTERRUPT_POLL_US);
    }
    g_mutex_unlock(&copier->lock);
    g_thread_pool_free(pool, FALSE, TRUE);
}

gboolean backup_copy(Backup *backup, Job *job, const char *directory, GError **error)
{
    Copier copier = {.directory = directory, .interrupt = {check_not_stopped, &copier}};
    g_mutex_init(&copier.lock);
    g_cond_init(&copier.finished);
    /* Rows point into files that only grow, so the files are copied later. */
    copy_kind(&copier, backup, job, TRUE);
    copy_kind(&copier, backup, job, FALSE);
    g_cond_clear(&copier.finished);
    g_mutex_clear(&copier.lock);
    if (copier.failure)
        g_propagate_error(error, copier.failure);
    return !copier.failure;
}
