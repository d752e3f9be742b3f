/*
 * The first pass of a mount runs flat out, at the lowest priority. Each later one is followed by a
 * rest many times its length, so that a busy agent costs a small share of a core whatever the size
 * of its history. What is out of date meanwhile is simply scanned.
 *
 * A thread of that priority can be left waiting for seconds with a database locked. So one that has
 * no WAL, where a reader holds up the agent, is read at ordinary priority; and an edit that needs
 * every reader gone pauses the work.
 *
 * A direct edit that comes in the same instant as the agent's own write leaves no sign. So once a
 * database that was written has gone quiet, all its sessions are read again, more rarely still.
 */
#include "index.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "convofs/base/companions.h"
#include "convofs/base/limits.h"
#include "convofs/base/ticker.h"
#include "convofs/base/timestamp.h"
#include "indexing.h"

#define FIRST_PASS_MS 200 /* leaves the first listings the disk and the cores */
#define TICK_MS 1000
#define REST_PER_PASS 100
#define REST_PER_AUDIT 500
#define QUIET_MS G_GINT64_CONSTANT(60000)
#define REST_AFTER_FAILURE_US (10 * G_TIME_SPAN_MINUTE)
#define STALE_SHARE 16 /* one session in so many may be missing from the matrix */
#define MAX_THREADS 4
#define KEPT_OUTLINES 4
#define LOWEST_PRIORITY 19
#define IDLE_DISK_PRIORITY (3 << 13) /* IOPRIO_CLASS_IDLE, for which glibc has no header */

typedef struct {
    guint64 key;
    Outline *outline;
} KeptOutline;

struct Index {
    Catalog *catalog;
    Cache *cache;
    Ticker *ticker;
    atomic_uint pauses; /* stopping is one too */
    GRWLock reading;    /* shared by those who read a session, so that a pause can wait for them */
    atomic_bool is_building;
    atomic_bool has_gaps; /* something was distrusted since the last pass */
    GMutex loading;
    atomic_bool is_loaded;

    GMutex lock;        /* guards the next group */
    GHashTable *by_key; /* &key -> Indexed */
    GArray *unwanted;   /* places to drop from the cache */
    GQueue outlines;    /* of KeptOutline: large sessions, so that growth costs only what is new */
    Matrix *matrix;
    guint published; /* since the matrix was begun */
    guint drops;     /* calls of index_drop_stale() */
    char *problem;

    /* The ticker's own. */
    guint passes;
    guint64 catalog_version;
    gint64 next_pass;
    gint64 next_audit;
};

typedef struct {
    guint64 value;
    gboolean is_quiet;
} Fingerprint;

typedef struct {
    Index *index;
    View *view;
    GHashTable *fingerprints; /* Store -> Fingerprint */
    GPtrArray *remaining;     /* of Entry: those left for the lowest priority */
    gboolean audits;
    gboolean drops_stale;
} Pass;

static Pass pass_start(Index *index)
{
    return (Pass){.index = index,
                  .view = catalog_view(index->catalog),
                  .fingerprints = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static void pass_clear(Pass *pass)
{
    g_hash_table_unref(pass->fingerprints);
    view_unref(pass->view);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static void take_fingerprints(Pass *pass)
{
    g_autoptr(GPtrArray) reports = catalog_stores(pass->index->catalog);
    for (guint i = 0; i < reports->len; i++) {
        Store *store = ((const StoreReport *)reports->pdata[i])->store;
        Fingerprint *fingerprint = g_new(Fingerprint, 1);
        gint64 modified = 0;
        /* Stamps of sessions in a database may miss a direct edit. Files vouch for themselves. */
        fingerprint->value = database_stamp(store->path, &modified);
        fingerprint->is_quiet = timestamp_now() - modified >= QUIET_MS;
        g_hash_table_insert(pass->fingerprints, store, fingerprint);
    }
}

static Fingerprint fingerprint_of(const Pass *pass, const Session *session)
{
    const Fingerprint *known = g_hash_table_lookup(pass->fingerprints, session->store);
    return known ? *known : (Fingerprint){G_MAXUINT64, FALSE};
}

static Indexed *find(Index *index, guint64 key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    const Indexed *indexed = g_hash_table_lookup(index->by_key, &key);
    return indexed ? indexed_ref(indexed) : NULL;
}

static gboolean holds_now(const Indexed *indexed, const Entry *entry)
{
    return indexed && indexed->revision.number == conversation_revision(entry->conversation).number;
}

static void publish(Index *index, guint64 key, const Indexed *indexed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    const Indexed *old = g_hash_table_lookup(index->by_key, &key);
    if (old && old->place != indexed->place)
        g_array_append_val(index->unwanted, old->place);
    g_hash_table_insert(index->by_key, g_memdup2(&key, sizeof key), indexed_ref(indexed));
    index->published++;
}

/* Loading. */

typedef struct {
    guint64 place;
    const Entry *entry;
    Session *session;
    Revision revision;
} Served;

typedef struct {
    Pass pass;
    GHashTable *served; /* &place -> Served */
} Loading;

static void served_free(gpointer served)
{
    session_unref(((Served *)served)->session);
    g_free(served);
}

static gboolean is_ours_or_gone(const Pass *pass, const char *path)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pass->fingerprints);
    for (gpointer store; g_hash_table_iter_next(&iterator, &store, NULL);) {
        if (g_str_equal(((const Store *)store)->path, path))
            return TRUE;
    }
    return access(path, F_OK) < 0;
}

static void load_head(Indexed *indexed, const char *store, gpointer data)
{
    Loading *loading = data;
    Index *index = loading->pass.index;
    const Served *served = g_hash_table_lookup(loading->served, &indexed->place);
    if (!served) {
        if (is_ours_or_gone(&loading->pass, store))
            g_array_append_val(index->unwanted, indexed->place);
        return;
    }
    if (indexed->stamp == served->session->stamp &&
        indexed->fingerprint == fingerprint_of(&loading->pass, served->session).value)
        indexed->revision = served->revision;
    publish(index, served->entry->key, indexed);
}

/* Revisions are read before fingerprints, so a write between the two moves one or the other. */
static void ensure_loaded(Index *index)
{
    g_autoptr(GMutexLocker) locked = index->is_loaded ? NULL : g_mutex_locker_new(&index->loading);
    if (index->is_loaded)
        return;
    g_autoptr(GHashTable) by_place =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, served_free);
    Loading loading = {pass_start(index), by_place};
    for (guint i = 0; i < loading.pass.view->entries->len; i++) {
        Served *served = g_new(Served, 1);
        served->entry = loading.pass.view->entries->pdata[i];
        served->session = conversation_session(served->entry->conversation, &served->revision);
        served->place = cache_place_of(served->session);
        g_hash_table_replace(by_place, &served->place, served);
    }
    take_fingerprints(&loading.pass);
    cache_read_heads(index->cache, load_head, &loading);
    pass_clear(&loading.pass);
    index->is_loaded = TRUE;
}

/* Building. */

static void kept_outline_free(gpointer kept)
{
    g_clear_pointer(&((KeptOutline *)kept)->outline, outline_free);
    g_free(kept);
}

static Outline *take_outline(Index *index, guint64 key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    for (GList *item = index->outlines.head; item; item = item->next) {
        g_autofree KeptOutline *kept = ((KeptOutline *)item->data)->key == key ? item->data : NULL;
        if (kept) {
            g_queue_delete_link(&index->outlines, item);
            return kept->outline;
        }
    }
    return NULL;
}

static void keep_outline(Index *index, guint64 key, Outline *outline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    g_queue_push_head(&index->outlines,
                      g_memdup2(&(KeptOutline){key, outline}, sizeof(KeptOutline)));
    if (index->outlines.length > KEPT_OUTLINES)
        kept_outline_free(g_queue_pop_tail(&index->outlines));
}

static void note_problem(Index *index, const GError *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    g_free(index->problem);
    index->problem = error ? text_printable(error->message) : NULL;
}

static gboolean has_problem(Index *index)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    return index->problem != NULL;
}

static gboolean needs_audit(const Pass *pass, const Indexed *indexed, const Session *session)
{
    Fingerprint fingerprint = fingerprint_of(pass, session);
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
    Index *index = pass->index;
    Revision revision;
    g_autoptr(Session) session = conversation_session(entry->conversation, &revision);
    g_autoptr(Indexed) known = find(index, entry->key);
    const Indexed *old = known && known->place == cache_place_of(session) ? known : NULL;
    Indexing indexing = {
        .cache = index->cache,
        .session = session,
        .revision = revision,
        .fingerprint = fingerprint_of(pass, session).value,
        .old = old,
        .trusts_stamps =
            old && old->revision.epoch == revision.epoch && !needs_audit(pass, old, session),
        .outline = take_outline(index, entry->key),
        .pauses = &index->pauses,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Indexed) indexed = indexing_run(&indexing, &error);
    g_autoptr(Outline) outline = indexing.outline;
    if (error)
        note_problem(index, error);
    if (!indexed)
        return;
    publish(index, entry->key, indexed);
    if (old && old->revision.number == revision.number && !is_same_content(old, indexed))
        catalog_doubt(index->catalog, entry->conversation);
    if (indexed->segments->len > 1 && timestamp_now() - session->updated < MS_PER_DAY)
        keep_outline(index, entry->key, g_steal_pointer(&outline));
}

static void index_between_pauses(gpointer entry, gpointer data)
{
    const Pass *pass = data;
    Index *index = pass->index;
    g_rw_lock_reader_lock(&index->reading);
    if (!index->pauses && !has_problem(index))
        index_entry(entry, pass);
    if (index->pauses)
        index->has_gaps = TRUE;
    g_rw_lock_reader_unlock(&index->reading);
}

static gboolean needs_work(const Pass *pass, const Entry *entry)
{
    Revision revision;
    g_autoptr(Session) session = conversation_session(entry->conversation, &revision);
    g_autoptr(Indexed) indexed = find(pass->index, entry->key);
    return !indexed || indexed->revision.number != revision.number ||
           needs_audit(pass, indexed, session);
}

static gboolean drop_if_unwanted(gpointer key, gpointer value, gpointer data)
{
    const Pass *pass = data;
    const Indexed *indexed = value;
    const Entry *entry = view_entry(pass->view, *(const guint64 *)key);
    gboolean is_unwanted = !entry || (pass->drops_stale && !holds_now(indexed, entry));
    if (is_unwanted)
        g_array_append_val(pass->index->unwanted, indexed->place);
    return is_unwanted;
}

static gboolean drop_unwanted(Pass *pass, GError **error)
{
    Index *index = pass->index;
    g_mutex_lock(&index->lock);
    g_hash_table_foreach_remove(index->by_key, drop_if_unwanted, pass);
    gsize count = 0;
    g_autofree guint64 *places = g_array_steal(index->unwanted, &count);
    g_mutex_unlock(&index->lock);
    for (gsize i = 0; i < count; i++) {
        if (!cache_drop(index->cache, places[i], error))
            return FALSE;
    }
    return TRUE;
}

static Matrix *build_matrix(const Pass *pass)
{
    g_autoptr(Matrix) matrix = matrix_new();
    CacheReader reader = {.cache = pass->index->cache};
    for (guint i = 0; i < pass->view->entries->len && !pass->index->pauses; i++) {
        const Entry *entry = pass->view->entries->pdata[i];
        g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
        g_autoptr(Indexed) indexed = find(pass->index, entry->key);
        if (holds_now(indexed, entry) && !session->store->source->has_unwatched_records)
            matrix_add(matrix, entry, indexed, &reader);
    }
    cache_reader_pause(&reader);
    return !pass->index->pauses && matrix_finish(matrix) ? g_steal_pointer(&matrix) : NULL;
}

static void renew_matrix(const Pass *pass)
{
    Index *index = pass->index;
    g_mutex_lock(&index->lock);
    gboolean is_due = !index->matrix || index->published * STALE_SHARE > pass->view->entries->len;
    guint drops = index->drops;
    index->published = is_due ? 0 : index->published;
    g_mutex_unlock(&index->lock);
    g_autoptr(Matrix) matrix = is_due ? build_matrix(pass) : NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    /* Otherwise it may have a filter of what has just been erased. */
    if (matrix && drops == index->drops) {
        g_clear_pointer(&index->matrix, matrix_unref);
        index->matrix = g_steal_pointer(&matrix);
    }
}

static gpointer finish_pass_at_lowest_priority(gpointer data)
{
    Pass *pass = data;
    Index *index = pass->index;
    setpriority(PRIO_PROCESS, (id_t)gettid(), LOWEST_PRIORITY);
    syscall(SYS_ioprio_set, 1, 0, IDLE_DISK_PRIORITY);
    if (pass->remaining->len) {
        /* Threads of the pool's own, because they inherit this one's priority. */
        GThreadPool *pool = g_thread_pool_new(
            index_between_pauses, pass, (int)MIN(g_get_num_processors(), MAX_THREADS), TRUE, NULL);
        for (guint i = 0; i < pass->remaining->len; i++)
            g_thread_pool_push(pool, pass->remaining->pdata[i], NULL);
        g_thread_pool_free(pool, FALSE, TRUE);
    }
    g_autoptr(GError) error = NULL;
    if (!has_problem(index) && (!drop_unwanted(pass, &error) || !cache_flush(index->cache, &error)))
        note_problem(index, error);
    renew_matrix(pass);
    return NULL;
}

static void run_pass(Index *index, gboolean audits)
{
    g_auto(Pass) pass = pass_start(index);
    g_autoptr(GPtrArray) remaining = g_ptr_array_new();
    pass.audits = audits;
    pass.remaining = remaining;
    take_fingerprints(&pass);
    note_problem(index, NULL);
    g_autoptr(GPtrArray) entries = entries_by_activity(pass.view->entries);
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
}

static void distrust_all(Index *index)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    g_hash_table_remove_all(index->by_key);
    index->has_gaps = TRUE;
}

static gint64 processor_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * G_TIME_SPAN_SECOND + time.tv_nsec / 1000;
}

static gint64 tick(gpointer data)
{
    Index *index = data;
    gint64 started = g_get_monotonic_time();
    guint64 version = catalog_version(index->catalog);
    gboolean audits = started >= index->next_audit;
    if (started < index->next_pass ||
        (version == index->catalog_version && !audits && !index->has_gaps))
        return TICK_MS;
    ensure_loaded(index);
    gboolean was_failing = has_problem(index);
    gint64 cost = -processor_time();
    index->is_building = TRUE;
    index->has_gaps = FALSE;
    index->catalog_version = version;
    run_pass(index, audits);

    gint64 now = g_get_monotonic_time();
    cost += processor_time();
    index->next_pass = index->passes++ ? now + cost * REST_PER_PASS : now;
    if (audits)
        index->next_audit = now + MAX(QUIET_MS * G_TIME_SPAN_MILLISECOND, cost * REST_PER_AUDIT);
    if (has_problem(index)) {
        /* A damaged cache has been removed, so a second try is worth making at once. */
        distrust_all(index);
        index->next_pass = was_failing ? now + REST_AFTER_FAILURE_US : now;
        if (!was_failing)
            return 0;
    }
    index->is_building = FALSE;
    return TICK_MS;
}

Index *index_new(Catalog *catalog, const char *cache_directory)
{
    Index *index = g_new0(Index, 1);
    index->catalog = catalog;
    index->cache = cache_new(cache_directory);
    index->is_building = TRUE;
    index->by_key =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)indexed_unref);
    index->unwanted = g_array_new(FALSE, FALSE, sizeof(guint64));
    g_rw_lock_init(&index->reading);
    g_mutex_init(&index->loading);
    g_mutex_init(&index->lock);
    index->ticker = ticker_new("filter", tick, index, FIRST_PASS_MS);
    return index;
}

void index_free(Index *index)
{
    index->pauses++;
    ticker_free(index->ticker);
    g_queue_clear_full(&index->outlines, kept_outline_free);
    g_clear_pointer(&index->matrix, matrix_unref);
    g_array_unref(index->unwanted);
    g_hash_table_unref(index->by_key);
    cache_free(index->cache);
    g_mutex_clear(&index->lock);
    g_mutex_clear(&index->loading);
    g_rw_lock_clear(&index->reading);
    g_free(index->problem);
    g_free(index);
}

Cache *index_cache(const Index *index)
{
    return index->cache;
}

Indexed *index_trusted(Index *index, guint64 key, Revision revision)
{
    ensure_loaded(index);
    g_autoptr(Indexed) indexed = find(index, key);
    return indexed && indexed->revision.number == revision.number ? g_steal_pointer(&indexed)
                                                                  : NULL;
}

Matrix *index_matrix(Index *index)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    return index->matrix ? matrix_ref(index->matrix) : NULL;
}

void index_distrust(Index *index, guint64 key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    g_hash_table_remove(index->by_key, &key);
    index->has_gaps = TRUE;
}

void index_pause(Index *index)
{
    index->pauses++;
    g_rw_lock_writer_lock(&index->reading);
    g_rw_lock_writer_unlock(&index->reading);
}

void index_resume(Index *index)
{
    index->pauses--;
}

void index_drop_stale(Index *index)
{
    ensure_loaded(index);
    g_auto(Pass) pass = pass_start(index);
    g_autoptr(GError) error = NULL;
    pass.drops_stale = TRUE;
    g_mutex_lock(&index->lock);
    g_clear_pointer(&index->matrix, matrix_unref);
    index->drops++;
    g_mutex_unlock(&index->lock);
    index->has_gaps = TRUE;
    if (!drop_unwanted(&pass, &error) || !cache_flush(index->cache, &error))
        note_problem(index, error);
}

void index_report(Index *index, SearchReport *report)
{
    g_autoptr(View) view = catalog_view(index->catalog);
    report->has_filter = TRUE;
    report->is_building = index->is_building;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&index->lock);
    report->cache_problem = g_strdup(index->problem);
    for (guint i = 0; i < view->entries->len; i++) {
        const Entry *entry = view->entries->pdata[i];
        const Indexed *indexed = g_hash_table_lookup(index->by_key, &entry->key);
        report->filtered_sessions += holds_now(indexed, entry) ? 1 : 0;
    }
}
