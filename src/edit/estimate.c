#include "estimate.h"

#include "convofs/base/database.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "file_changes.h"
#include "row_changes.h"

/* Each is counted at the size of one page cache. */
#define DATABASE_BYTES MIB
#define KEPT_BYTES (8 * MIB)
#define SNAPSHOT_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    Database *database;
} Shared;

static void shared_clear(gpointer shared)
{
    database_free(((Shared *)shared)->database);
}

static void shared_unref(Shared *shared)
{
    g_atomic_rc_box_release_full(shared, shared_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shared, shared_unref)

Lru *estimate_databases_new(void)
{
    return lru_new(KEPT_BYTES, g_atomic_rc_box_acquire, (GDestroyNotify)shared_unref);
}

static Shared *share_database(Lru *databases, const char *path)
{
    guint64 key = hash_string(0, path);
    Shared *shared = lru_get(databases, key);
    if (!shared) {
        shared = g_atomic_rc_box_new(Shared);
        shared->database = database_new(path);
        lru_put(databases, key, shared, DATABASE_BYTES);
    }
    return shared;
}

/* Takes the changes from `next` on that are to the same database, for one short transaction. */
static gboolean estimate_rows(const GPtrArray *changes, guint *next, Lru *databases, Gauge *gauge,
                              gint64 *saving, GError **error)
{
    const char *path = ((const Change *)changes->pdata[*next])->place;
    g_autoptr(Shared) shared = share_database(databases, path);
    g_autoptr(Snapshot) snapshot = database_snapshot(shared->database, error);
    gint64 deadline = g_get_monotonic_time() + SNAPSHOT_US;
    for (; snapshot && *next < changes->len && g_get_monotonic_time() < deadline; (*next)++) {
        const Change *change = changes->pdata[*next];
        if (!change_is_on_rows(change) || !g_str_equal(change->place, path))
            break;
        if (!row_change_estimate(snapshot, change, gauge, saving, error))
            return FALSE;
    }
    return snapshot != NULL;
}

gboolean estimate_changes(const ChangeSet *set, Lru *databases, Gauge *gauge, gint64 *row_saving,
                          gint64 *file_saving, GError **error)
{
    g_auto(FileBatch) files = file_batch_start(NULL, set->left);
    files.only_estimates = TRUE;
    gboolean ok = TRUE;
    for (guint next = 0; ok && next < set->changes->len;) {
        ok = change_is_on_rows(set->changes->pdata[next])
                 ? estimate_rows(set->changes, &next, databases, gauge, row_saving, error)
                 : file_batch_prepare(&files, set->changes->pdata[next++], error);
    }
    *file_saving += files.saving;
    return ok;
}
