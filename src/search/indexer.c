/*
 * The first pass of a mount runs flat out, at the lowest priority. Each later one is paid for with
 * a rest many times its cost, taken before or after, so that a busy agent costs a small share of a
 * core whatever the size of its history. What is out of date meanwhile is simply scanned.
 *
 * A thread of that priority can be left waiting for seconds with a database locked. So one that has
 * no WAL, where a reader holds up the agent, is read at ordinary priority; and an edit that needs
 * every reader gone pauses the work.
 *
 * A direct edit that comes in the same instant as the agent's own write leaves no sign. So once a
 * database that was written has gone quiet, all its sessions are read again, more rarely still.
 */
#include "indexer.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "convofs/base/ticker.h"
#include "fingerprints.h"
#include "indexing.h"

#define FIRST_PASS_MS 200 /* leaves the first listings the disk and the cores */
#define TICK_MS 1000
#define REST_PER_PASS 100
#define MOST_REST_SAVED_US (5 * G_TIME_SPAN_MINUTE)
#define REST_PER_AUDIT 500
#define REST_AFTER_FAILURE_US (10 * G_TIME_SPAN_MINUTE)
#define MAX_THREADS 4
#define KEPT_OUTLINES 4
#define LOWEST_PRIORITY 19
#define IDLE_DISK_PRIORITY (3 << 13) /* IOPRIO_CLASS_IDLE, for which glibc has no header */

typedef struct {
    guint64 key;
    Outline *outline;
} KeptOutline;

struct Indexer {
    Catalog *catalog;
    Index *index;
    Ticker *ticker;
    atomic_uint pauses; /* stopping is one too */
    atomic_bool was_paused;
    GRWLock reading; /* shared by those who read a session, so that a pause can wait for them */
    atomic_bool is_building;

    GMutex lock;     /* guards the next two */
    GQueue outlines; /* of KeptOutline: large sessions, so that growth costs only what is new */
    char *problem;

    /* The ticker's own. */
    guint passes;
    guint64 catalog_version;
    gint64 next_pass;
    gint64 next_audit;
};

typedef struct {
    Indexer *indexer;
    GHashTable *fingerprints;
    gboolean audits;
    _Atomic gint64 cost;  /* in microseconds of processor time */
    GPtrArray *remaining; /* of Entry: those left for the lowest priority */
} Pass;

static void kept_outline_free(gpointer kept)
{
    g_clear_pointer(&((KeptOutline *)kept)->outline, outline_free);
    g_free(kept);
}

static Outline *take_outline(Indexer *indexer, guint64 key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&indexer->lock);
    for (GList *item = indexer->outlines.head; item; item = item->next) {
        g_autofree KeptOutline *kept = ((KeptOutline *)item->data)->key == key ? item->data : NULL;
        if (kept) {
            g_queue_delete_link(&indexer->outlines, item);
            return kept->outline;
        }
    }
    return NULL;
}

static void keep_outline(Indexer *indexer, guint64 key, Outline *outline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&indexer->lock);
    g_queue_push_head(&indexer->outlines,
                      g_memdup2(&(KeptOutline){key, outline}, sizeof(KeptOutline)));
    if (indexer->outlines.length > KEPT_OUTLINES)
        kept_outline_free(g_queue_pop_tail(&indexer->outlines));
}

static void note_problem(Indexer *indexer, const GError *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&indexer->lock);
    g_free(indexer->problem);
    indexer->problem = error ? text_printable(error->message) : NULL;
}

static gboolean has_problem(Indexer *indexer)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&indexer->lock);
    return indexer->problem != NULL;
}

static gboolean needs_audit(const Pass *pass, const Indexed *indexed, const Session *session)
{
    Fingerprint fingerprint = fingerprint_of(pass->fingerprints, session);
    return pass->audits && fingerprint.is_quiet && fingerprint.value != indexed->fingerprint;
}

static gboolean is_same_content(const Indexed *a, const Indexed *b)
{
    return a->segments->len == b->segments->len &&
           (!a->segments->len ||
            memcmp(a->segments->data, b->segments->data, a->segments->len * sizeof(Segment)) == 0);
}

static void index_entry(const Entry *entry, const Pass *pass)
{
    Indexer *indexer = pass->indexer;
    Revision revision;
    g_autoptr(Session) session = conversation_session(entry->conversation, &revision);
    g_autoptr(Indexed) known = index_find(indexer->index, entry->key);
    const Indexed *old = known && known->place == cache_place_of(session) ? known : NULL;
    Indexing indexing = {
        .cache = index_cache(indexer->index),
        .session = session,
        .revision = revision,
        .fingerprint = fingerprint_of(pass->fingerprints, session).value,
        .old = old,
        .trusts_stamps =
            old && old->revision.epoch == revision.epoch && !needs_audit(pass, old, session),
        .outline = take_outline(indexer, entry->key),
        .pauses = &indexer->pauses,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Indexed) indexed = indexing_run(&indexing, &error);
    g_autoptr(Outline) outline = indexing.outline;
    if (error)
        note_problem(indexer, error);
    if (!indexed)
        return;
    index_publish(indexer->index, entry->key, indexed);
    if (old && old->revision.number == revision.number && !is_same_content(old, indexed))
        catalog_doubt(indexer->catalog, entry->conversation);
    if (indexed->segments->len > 1 && timestamp_now() - session->updated < MS_PER_DAY)
        keep_outline(indexer, entry->key, g_steal_pointer(&outline));
}

/* The thread's own, since searches are no cost of the index. */
static gint64 processor_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_TIME_SPAN_SECOND + time.tv_nsec / 1000;
}

static void index_between_pauses(const Entry *entry, const Pass *pass)
{
    Indexer *indexer = pass->indexer;
    g_rw_lock_reader_lock(&indexer->reading);
    if (!indexer->pauses && !has_problem(indexer))
        index_entry(entry, pass);
    g_rw_lock_reader_unlock(&indexer->reading);
}

static void index_in_pool(gpointer entry, gpointer data)
{
    Pass *pass = data;
    gint64 before = processor_time();
    index_between_pauses(entry, pass);
    pass->cost += processor_time() - before;
}

static gboolean needs_work(const Pass *pass, const Entry *entry)
{
    Revision revision;
    g_autoptr(Session) session = conversation_session(entry->conversation, &revision);
    g_autoptr(Indexed) indexed = index_find(pass->indexer->index, entry->key);
    return !indexed || indexed->revision.number != revision.number ||
           needs_audit(pass, indexed, session);
}

static gpointer finish_pass_at_lowest_priority(gpointer data)
{
    Pass *pass = data;
    Indexer *indexer = pass->indexer;
    setpriority(PRIO_PROCESS, (id_t)gettid(), LOWEST_PRIORITY);
    syscall(SYS_ioprio_set, 1, 0, IDLE_DISK_PRIORITY);
    if (pass->remaining->len) {
        /* Threads of the pool's own, because they inherit this one's priority. */
        GThreadPool *pool = g_thread_pool_new(
            index_in_pool, pass, (int)MIN(g_get_num_processors(), MAX_THREADS), TRUE, NULL);
        for (guint i = 0; i < pass->remaining->len; i++)
            g_thread_pool_push(pool, pass->remaining->pdata[i], NULL);
        g_thread_pool_free(pool, FALSE, TRUE);
    }
    g_autoptr(GError) error = NULL;
    if (!has_problem(indexer) && !index_tidy(indexer->index, &error))
        note_problem(indexer, error);
    index_renew_matrix(indexer->index, &indexer->pauses);
    pass->cost += processor_time();
    return NULL;
}

/* Returns its cost. */
static gint64 run_pass(Indexer *indexer, gboolean audits)
{
    gint64 before = processor_time();
    g_autoptr(View) view = catalog_view(indexer->catalog);
    g_autoptr(GHashTable) fingerprints = fingerprints_take(indexer->catalog);
    g_autoptr(GPtrArray) remaining = g_ptr_array_new();
    Pass pass = {indexer, fingerprints, audits, 0, remaining};
    note_problem(indexer, NULL);
    g_autoptr(GPtrArray) entries = entries_by_activity(view->entries);
    for (guint i = 0; i < entries->len; i++) {
        Entry *entry = entries->pdata[i];
        if (!needs_work(&pass, entry))
            continue;
        g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
        if (reader_holds_up_agent(session))
            index_between_pauses(entry, &pass);
        else
            g_ptr_array_add(remaining, entry);
    }
    /* A thread of its own, because only root could raise this one's priority again. */
    g_thread_join(g_thread_new("filter", finish_pass_at_lowest_priority, &pass));
    return pass.cost + processor_time() - before;
}

/* Whether there is work though history is as it was. */
static gboolean take_unfinished(Indexer *indexer)
{
    gboolean has_gaps = index_take_gaps(indexer->index);
    return atomic_exchange(&indexer->was_paused, FALSE) || has_gaps;
}

static gint64 tick(gpointer data)
{
    Indexer *indexer = data;
    gint64 started = g_get_monotonic_time();
    guint64 version = catalog_version(indexer->catalog);
    gboolean audits = started >= indexer->next_audit;
    if (started < indexer->next_pass || indexer->pauses ||
        (!take_unfinished(indexer) && version == indexer->catalog_version && !audits))
        return TICK_MS;
    index_load(indexer->index); /* at full priority, since a search may wait for it */
    gboolean was_failing = has_problem(indexer);
    indexer->is_building = TRUE;
    indexer->catalog_version = version;
    gint64 cost = run_pass(indexer, audits);

    gint64 now = g_get_monotonic_time();
    indexer->next_pass = MAX(indexer->next_pass, now - MOST_REST_SAVED_US) +
                         (indexer->passes++ ? cost * REST_PER_PASS : 0);
    if (audits)
        indexer->next_audit = now + MAX(QUIET_MS * G_TIME_SPAN_MILLISECOND, cost * REST_PER_AUDIT);
    if (has_problem(indexer)) {
        /* A damaged cache has been removed, so a second try is worth making at once. */
        index_distrust_all(indexer->index);
        indexer->next_pass = was_failing ? now + REST_AFTER_FAILURE_US : now;
        if (!was_failing)
            return 0;
    }
    indexer->is_building = FALSE;
    return TICK_MS;
}

Indexer *indexer_new(Catalog *catalog, Index *index)
{
    Indexer *indexer = g_new0(Indexer, 1);
    indexer->catalog = catalog;
    indexer->index = index;
    indexer->is_building = TRUE;
    indexer->next_pass = G_MININT64;
    g_rw_lock_init(&indexer->reading);
    g_mutex_init(&indexer->lock);
    indexer->ticker = ticker_new("filter", tick, indexer, FIRST_PASS_MS);
    return indexer;
}

void indexer_free(Indexer *indexer)
{
    indexer->pauses++;
    ticker_free(indexer->ticker);
    g_queue_clear_full(&indexer->outlines, kept_outline_free);
    g_mutex_clear(&indexer->lock);
    g_rw_lock_clear(&indexer->reading);
    g_free(indexer->problem);
    g_free(indexer);
}

void indexer_pause(Indexer *indexer)
{
    indexer->pauses++;
    g_rw_lock_writer_lock(&indexer->reading);
    g_rw_lock_writer_unlock(&indexer->reading);
}

void indexer_resume(Indexer *indexer)
{
    indexer->was_paused = TRUE;
    indexer->pauses--;
}

void indexer_drop_stale(Indexer *indexer)
{
    g_autoptr(GError) error = NULL;
    if (!index_drop_stale(indexer->index, &error))
        note_problem(indexer, error);
}

void indexer_report(Indexer *indexer, SearchReport *report)
{
    report->has_filter = TRUE;
    report->is_building = indexer->is_building;
    report->filtered_sessions = index_count_trusted(indexer->index);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&indexer->lock);
    report->cache_problem = g_strdup(indexer->problem);
}
