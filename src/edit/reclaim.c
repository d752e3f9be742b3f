/* reclaim: gives the free space and the orphans of each database back to the disk. */
#include <sys/statvfs.h>

#include "convofs/base/hash.h"
#include "convofs/base/holders.h"
#include "convofs/base/limits.h"
#include "job.h"
#include "rebuild.h"
#include "trash.h"
#include "writable.h"

/* The room that a copy needs is an estimate, to which a share and a little more are added. */
#define MARGIN_SHARE 50
#define MARGIN_BYTES (128 * KIB)

typedef struct {
    Job *job;
    guint databases; /* that were made smaller, or would be */
    GError *refusal; /* the first of the gravest reasons for passing over something */
} Reclaim;

static gboolean needs_rebuilding(const Weight *weight)
{
    return weight->free + weight->orphaned > 0;
}

static gboolean check_rebuildable(const char *path, const Weight *weight, GError **error)
{
    struct stat status;
    struct statvfs disk;
    if (stat(path, &status) < 0 || statvfs(path, &disk) < 0)
        return error_from_errno(error, "cannot look at %s", path);
    if (status.st_nlink > 1)
        return error_set(error, EMLINK, "%s has other hard links, which would keep the old file",
                         path);
    guint64 needed = (guint64)(weight->used + weight->used / MARGIN_SHARE) + MARGIN_BYTES;
    guint64 available = (guint64)disk.f_bavail * disk.f_frsize + (guint64)rebuild_litter(path);
    g_autofree char *needed_size = g_format_size(needed);
    g_autofree char *available_size = g_format_size(available);
    return needed <= available ||
           error_set(error, ENOSPC, "rebuilding %s needs %s free beside it, and there is %s", path,
                     needed_size, available_size);
}

static guint64 digest_of(const GArray *orphans, const Weight *weight)
{
    guint64 digest = (guint64)weight->orphaned;
    for (guint i = 0; i < orphans->len; i++) {
        const Orphan *orphan = &g_array_index(orphans, Orphan, i);
        digest = hash_number(hash_string(digest, orphan->table), (guint64)orphan->rowid);
    }
    return digest;
}

/* Orphans leave free pages in the copy. A second round, unlike a second copy, needs no more room.
 */
static gboolean shrink(Job *job, Rebuild *rebuild, GArray *orphans, GError **error)
{
    if (!rebuild_run(rebuild, orphans, &job->interrupt, error))
        return FALSE;
    if (!orphans->len)
        return TRUE;
    if (job->pledge)
        job->pledge->is_begun = TRUE;
    return rebuild_settle(rebuild, error) &&
           rebuild_run(rebuild, g_array_set_size(orphans, 0), &job->interrupt, error);
}

static void report(Reclaim *reclaim, const char *path, gint64 bytes, guint orphans)
{
    Job *job = reclaim->job;
    g_autofree char *size = g_format_size((guint64)MAX(bytes, 0));
    g_autofree char *rows = counted(orphans, "orphaned row");
    job_say(job, "%s %s: %s, with %s", job_tense(job, "would reclaim", "reclaimed"), path, size,
            rows);
    bytes += job->savings.now;
    job->savings = (Savings){bytes, bytes, bytes};
    reclaim->databases++;
}

static void say_spared(Job *job, const char *path, const Weight *weight)
{
    g_autofree char *size = g_format_size((guint64)weight->spared);
    if (weight->spared)
        job_say(job, "left in %s: %s of rows that the trash may need; purge it first", path, size);
    GHashTableIter shares;
    g_hash_table_iter_init(&shares, weight->by_class);
    for (gpointer key, share; g_hash_table_iter_next(&shares, &key, &share);) {
        const RowClass *class = key;
        g_autofree char *shared = g_format_size((guint64)((const Share *)share)->bytes);
        if (class && class->remedy)
            job_say(job, "left in %s: %s of %s; %s", path, shared, class->what, class->remedy);
    }
}

static gboolean reclaim_database(Reclaim *reclaim, Weighing weighing, guint64 key, GError **error)
{
    Job *job = reclaim->job;
    const char *path = weighing.path;
    gboolean is_real = job->mode != JOB_PLAN;
    gint64 litter = rebuild_litter(path);
    gint64 size = database_size(path);
    g_auto(Rebuild) rebuild = {.directory = -1};
    if (is_real)
        job_leave_mark(job);
    if (is_real && !(rebuild_begin(&rebuild, path, error) && rebuild_settle(&rebuild, error)))
        return FALSE;
    g_autoptr(GArray) orphans = weighing.orphans = g_array_new(FALSE, FALSE, sizeof(Orphan));
    g_autoptr(Weight) weight = weight_take(&weighing, error);
    if (!weight || !job_pledge(job, key, 0, digest_of(orphans, weight), error))
        return FALSE;
    guint count = orphans->len;
    if (needs_rebuilding(weight) && !(check_rebuildable(path, weight, error) &&
                                      (!is_real || shrink(job, &rebuild, orphans, error))))
        return FALSE;
    job_fulfil(job);
    gint64 freed =
        is_real ? size - database_size(path) : weight_free_on_disk(weight, path) + weight->orphaned;
    if (freed + litter > 0 || count)
        report(reclaim, path, freed + litter, count);
    say_spared(job, path, weight);
    return TRUE;
}

/* As opposed to a store that is not for now, or not for us. */
static gboolean is_failure(const GError *error)
{
    return error_code(error) != EBUSY && error_code(error) != EROFS;
}

/* Returns whether to go on. */
static gboolean pass_over(Reclaim *reclaim, const char *path, guint64 key, GError *failure,
                          GError **error)
{
    if (!job_may_skip(reclaim->job, key, failure))
        return error_pass(error, failure);
    job_say(reclaim->job, "skipped %s: %s", path, failure->message);
    if (!reclaim->refusal || (is_failure(failure) && !is_failure(reclaim->refusal))) {
        g_clear_error(&reclaim->refusal);
        reclaim->refusal = g_error_copy(failure);
    }
    return TRUE;
}

/* An agent that has any of its databases open may open the others at any moment. */
static gboolean check_closed(Store *store, const GPtrArray *databases, GError **error)
{
    gboolean ok = store_check_writable(store, error) &&
                  store->source->editing->check_idle(store, "", EDIT_RESTORE, error);
    for (guint i = 0; ok && i < databases->len; i++)
        ok = database_check_unshared(databases->pdata[i], error);
    return ok;
}

static gboolean reclaim_databases(Reclaim *reclaim, Weighing weighing, const GPtrArray *databases,
                                  GError **error)
{
    for (guint i = 0; i < databases->len; i++) {
        weighing.path = databases->pdata[i];
        guint64 key = hash_string(0, weighing.path);
        g_autoptr(GError) failure = NULL;
        if (job_covers(reclaim->job, key, NULL) &&
            !reclaim_database(reclaim, weighing, key, &failure) &&
            !pass_over(reclaim, weighing.path, key, failure, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean reclaim_store(Reclaim *reclaim, Store *store, GError **error)
{
    Job *job = reclaim->job;
    g_autoptr(Holdings) holdings = store_holdings(store);
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = holdings_list(holdings, problems, &job->interrupt, error);
    g_autoptr(GPtrArray) databases = g_ptr_array_new();
    gboolean is_covered = FALSE;
    for (guint i = 0; files && i < files->len; i++) {
        const HeldFile *file = files->pdata[i];
        if (!held_file_is_database(file))
            continue;
        g_ptr_array_add(databases, file->path);
        is_covered |= job_covers(job, hash_string(0, file->path), NULL);
    }
    if (!is_covered)
        return files != NULL;
    g_autoptr(GError) failure = NULL;
    if (!check_closed(store, databases, &failure))
        return pass_over(reclaim, store->path, 0, failure, error);
    g_autoptr(Owners) owners = owners_of_agent(job->view, store->source->agent);
    Weighing weighing = {.store = store,
                         .conventions = holdings->conventions,
                         .owners = owners,
                         .sparing = trash_sparing(job->options, store),
                         .interrupt = &job->interrupt};
    return reclaim_databases(reclaim, weighing, databases, error);
}

static gboolean perform(Job *job, GError **error)
{
    if (*job->arguments)
        return error_set(error, EINVAL, "unknown argument");
    Reclaim reclaim = {.job = job};
    g_autoptr(GPtrArray) stores = catalog_stores(job->catalog);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < stores->len; i++) {
        ok = reclaim_store(&reclaim, ((const StoreReport *)stores->pdata[i])->store, error);
        job_set_progress(job, i + 1, stores->len);
    }
    g_autoptr(GError) refusal = reclaim.refusal;
    if (ok && refusal && (!reclaim.databases || (job->mode == JOB_RUN && is_failure(refusal))))
        ok = error_pass(error, refusal);
    job->reports_savings = ok || reclaim.databases;
    return ok;
}

const Operation reclaim_operation = {
    .verb = "reclaim",
    .arguments = "",
    .keeps_turn = TRUE,
    .perform = perform,
};
