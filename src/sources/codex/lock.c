/*
 * Codex holds an exclusive flock on a file of its own for each thread that it has loaded, and will
 * not load or delete one that is locked. A crash frees the lock. Lock files come and go under one
 * more lock, without which two programs could each hold a different file of the same name.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "edit.h"

#define COORDINATION_FILE ".coordination.lock"
#define COORDINATION_TRIES 200
#define COORDINATION_PAUSE_US 5000
#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

typedef struct {
    Fd fd;
    gboolean is_ours; /* we made the file */
} LockFile;

typedef struct {
    Lock lock;
    Fd folder;
    GHashTable *files; /* name -> LockFile */
} WriterLocks;

static void lock_file_free(gpointer file)
{
    fd_close(&((LockFile *)file)->fd);
    g_free(file);
}

static gboolean coordinate(Fd folder, Fd *held, GError **error)
{
    *held = openat(folder, COORDINATION_FILE, OPEN_FLAGS);
    for (int tries = 1; *held >= 0 && flock(*held, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (tries == COORDINATION_TRIES)
            return error_set(error, EBUSY, "Codex is holding " LOCK_FOLDER "/" COORDINATION_FILE);
        g_usleep(COORDINATION_PAUSE_US);
    }
    return TRUE;
}

static void remove_if_ours(gpointer name, gpointer file, gpointer locks)
{
    if (((const LockFile *)file)->is_ours)
        unlinkat(((const WriterLocks *)locks)->folder, name, 0);
}

static void release(Lock *lock)
{
    WriterLocks *locks = (WriterLocks *)lock;
    g_auto(Fd) coordination = -1;
    if (g_hash_table_size(locks->files) && coordinate(locks->folder, &coordination, NULL))
        g_hash_table_foreach(locks->files, remove_if_ours, locks);
    g_hash_table_unref(locks->files);
    fd_close(&locks->folder);
    g_free(locks);
}

/* `whose` comes before the id in a refusal. */
static gboolean take(WriterLocks *locks, const char *whose, const char *id, gboolean create,
                     GError **error)
{
    g_autofree char *name = g_strconcat(id, ".lock", NULL);
    if (!is_plain_name(name) || g_hash_table_contains(locks->files, name))
        return TRUE;
    g_auto(Fd) coordination = -1;
    if (!coordinate(locks->folder, &coordination, error))
        return FALSE;
    g_auto(Fd) fd = openat(locks->folder, name, OPEN_FLAGS);
    gboolean is_missing = fd < 0 && errno == ENOENT;
    if (is_missing && !create)
        return TRUE;
    if (is_missing)
        fd = openat(locks->folder, name, OPEN_FLAGS | O_CREAT, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? error_set(error, EBUSY, "Codex has %s %s open; close it there first", whose,
                               id)
                   : error_from_errno(error, "cannot lock " LOCK_FOLDER "/%s", name);
    LockFile file = {g_steal_fd(&fd), is_missing};
    g_hash_table_insert(locks->files, g_steal_pointer(&name), g_memdup2(&file, sizeof file));
    return TRUE;
}

static gboolean take_forks(WriterLocks *locks, const Store *store, const char *id, gboolean create,
                           GError **error)
{
    g_autoptr(GPtrArray) forks = threads_dependents(codex_threads(store), id);
    for (guint i = 0; i < forks->len; i++) {
        if (!take(locks, "its fork", ((const Rollout *)forks->pdata[i])->thread_id, create, error))
            return FALSE;
    }
    return TRUE;
}

Lock *codex_lock(Store *store, const char *id, EditKind kind, gboolean create, GError **error)
{
    g_autofree char *folder = g_build_filename(store->path, LOCK_FOLDER, NULL);
    WriterLocks *locks = g_new(WriterLocks, 1);
    *locks = (WriterLocks){
        .lock.release = release,
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lock_file_free)};
    g_autoptr(Lock) lock = &locks->lock;
    locks->folder = open(folder, OPEN_FLAGS | O_DIRECTORY);
    gboolean moves_bytes = kind == EDIT_STRIP || kind == EDIT_RESTORE;
    /* With no folder, no release that locks has run here. */
    gboolean ok = locks->folder < 0
                      ? errno == ENOENT || !g_file_test(folder, G_FILE_TEST_IS_DIR) ||
                            error_from_errno(error, "cannot open %s", folder)
                      : take(locks, "thread", id, create, error) &&
                            (!moves_bytes || take_forks(locks, store, id, create, error));
    return ok ? g_steal_pointer(&lock) : NULL;
}
