/* The scanning threads, and the searches that are remembered. */
#include "convofs/base/error.h"
#include "convofs/base/ticker.h"
#include "indexer.h"
#include "search.h"

#define MAX_SEARCHES 16 /* besides those that someone is waiting for */
#define MAX_RECENT_SEARCHES 64
#define MAX_THREADS 16
#define IDLE_US (15 * G_TIME_SPAN_MINUTE)
/* A program whose signal was handled asks again at once; a person who pressed Ctrl-C does not. */
#define RETRY_US (250 * G_TIME_SPAN_MILLISECOND)
#define ABANDONED_US (3 * G_TIME_SPAN_SECOND)
#define EXPIRY_MS 1000
#define TURN_US 500

struct Searcher {
    Catalog *catalog;
    const char *mountpoint;
    Index *index; /* this and the next are NULL with no cache */
    Indexer *indexer;
    Ticker *expirer;
    GPtrArray *threads;

    GMutex lock; /* guards the rest, and is taken before any search's own */
    GCond has_work;
    GQueue searches; /* the newest first */
    GQueue awaited;  /* once for each waiter; the one at the head has the next turn */
    guint serials;
    guint scans_started;
    gboolean is_stopping;
};

static Target *take_work(Searcher *searcher, Search **search)
{
    for (guint tried = 0; tried < searcher->awaited.length; tried++) {
        *search = g_queue_peek_head(&searcher->awaited);
        g_queue_push_tail_link(&searcher->awaited, g_queue_pop_head_link(&searcher->awaited));
        Target *target = search_take(*search);
        if (target)
            return target;
    }
    return NULL;
}

/* Gives a reference to the search. NULL when it is time to stop. */
static Target *await_work(Searcher *searcher, Search **search, Bench *bench)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    while (!searcher->is_stopping) {
        Search *next = NULL;
        Target *target = take_work(searcher, &next);
        if (target) {
            *search = search_ref(next);
            g_cond_signal(&searcher->has_work); /* there may be more */
            return target;
        }
        cache_reader_pause(&bench->cache);
        g_cond_wait(&searcher->has_work, &searcher->lock);
    }
    return NULL;
}

static gpointer work(gpointer data)
{
    Searcher *searcher = data;
    g_auto(Bench) bench = bench_start(searcher->index);
    thread_block_signals();
    for (;;) {
        g_autoptr(Search) search = NULL;
        Target *target = await_work(searcher, &search, &bench);
        if (!target)
            return NULL;
        /* The filter rules most sessions out in less time than a change of turn takes. */
        for (gint64 end = g_get_monotonic_time() + TURN_US; target;
             target = g_get_monotonic_time() < end ? search_take(search) : NULL)
            search_work(search, target, &bench);
    }
}

static void drop_link(Searcher *searcher, GList *link)
{
    search_unref(link->data);
    g_queue_delete_link(&searcher->searches, link);
}

static gint64 expire(gpointer data)
{
    Searcher *searcher = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    for (GList *link = searcher->searches.head, *next; link; link = next) {
        const Search *search = link->data;
        next = link->next;
        if (!g_queue_find(&searcher->awaited, search) &&
            g_get_monotonic_time() - search->last_used >
                (search->was_interrupted ? ABANDONED_US : IDLE_US))
            drop_link(searcher, link);
    }
    return searcher->searches.length ? EXPIRY_MS : TICKER_WHEN_WOKEN;
}

Searcher *searcher_new(Catalog *catalog, const char *mountpoint, const char *cache_directory)
{
    Searcher *searcher = g_new0(Searcher, 1);
    searcher->catalog = catalog;
    searcher->mountpoint = mountpoint;
    if (cache_directory) {
        searcher->index = index_new(catalog, cache_directory);
        searcher->indexer = indexer_new(catalog, searcher->index);
    }
    g_mutex_init(&searcher->lock);
    g_cond_init(&searcher->has_work);
    searcher->expirer = ticker_new("expirer", expire, searcher, TICKER_WHEN_WOKEN);
    searcher->threads = g_ptr_array_new();
    while (searcher->threads->len < MIN(g_get_num_processors(), MAX_THREADS))
        g_ptr_array_add(searcher->threads, g_thread_new("scanner", work, searcher));
    return searcher;
}

void searcher_free(Searcher *searcher)
{
    g_mutex_lock(&searcher->lock);
    searcher->is_stopping = TRUE;
    g_cond_broadcast(&searcher->has_work);
    g_mutex_unlock(&searcher->lock);
    for (guint i = 0; i < searcher->threads->len; i++)
        g_thread_join(searcher->threads->pdata[i]);
    g_ptr_array_unref(searcher->threads);
    ticker_free(searcher->expirer);
    g_queue_clear_full(&searcher->searches, (GDestroyNotify)search_unref);
    g_clear_pointer(&searcher->indexer, indexer_free);
    g_clear_pointer(&searcher->index, index_free);
    g_cond_clear(&searcher->has_work);
    g_mutex_clear(&searcher->lock);
    g_free(searcher);
}

static Search *use(Search *search)
{
    search->last_used = g_get_monotonic_time();
    return search_ref(search);
}

static void make_room(Searcher *searcher)
{
    GList *oldest = NULL;
    guint count = 0;
    for (GList *link = searcher->searches.head; link; link = link->next) {
        const Search *search = link->data;
        /* One that was opened a moment ago is about to be waited for. */
        if (g_queue_find(&searcher->awaited, search) ||
            (!search->is_scanning && g_get_monotonic_time() - search->last_used < ABANDONED_US))
            continue;
        count++;
        if (!oldest || search->last_used < ((const Search *)oldest->data)->last_used)
            oldest = link;
    }
    /* One that has only just become ready is about to be read. */
    if (count >= MAX_RECENT_SEARCHES ||
        (count >= MAX_SEARCHES &&
         g_get_monotonic_time() - ((const Search *)oldest->data)->last_used > ABANDONED_US))
        drop_link(searcher, oldest);
}

static gboolean is_fresh(const Searcher *searcher, const Search *search)
{
    return search->roster->catalog_version == catalog_version(searcher->catalog) ||
           (search->was_interrupted && g_get_monotonic_time() - search->last_used < RETRY_US);
}

static Search *latest_for(const Searcher *searcher, const Query *query)
{
    for (const GList *link = searcher->searches.head; link; link = link->next) {
        if (query_equal(search_query(link->data), query))
            return link->data;
    }
    return NULL;
}

Search *searcher_open(Searcher *searcher, const Query *query, gboolean fresh)
{
    if (fresh)
        catalog_relist(searcher->catalog);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    Search *latest = latest_for(searcher, query);
    if (latest && (!fresh || is_fresh(searcher, latest)))
        return use(latest);
    make_room(searcher);
    Search *search = search_new(++searcher->serials, query, searcher->catalog, searcher->index,
                                searcher->mountpoint, g_queue_peek_head(&searcher->searches));
    g_queue_push_head(&searcher->searches, search);
    if (searcher->searches.length == 1)
        ticker_wake(searcher->expirer);
    return use(search);
}

Search *searcher_find(Searcher *searcher, guint serial)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    for (const GList *link = searcher->searches.head; link; link = link->next) {
        if (search_serial(link->data) == serial)
            return use(link->data);
    }
    return NULL;
}

void searcher_forget(Searcher *searcher, const Query *query)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    for (GList *link = searcher->searches.head, *next; link; link = next) {
        next = link->next;
        if (!query || query_equal(search_query(link->data), query))
            drop_link(searcher, link);
    }
}

void searcher_forget_erased(Searcher *searcher)
{
    searcher_forget(searcher, NULL);
    if (searcher->indexer)
        indexer_drop_stale(searcher->indexer);
}

void searcher_pause_filter(Searcher *searcher)
{
    if (searcher->indexer)
        indexer_pause(searcher->indexer);
}

void searcher_resume_filter(Searcher *searcher)
{
    if (searcher->indexer)
        indexer_resume(searcher->indexer);
}

gboolean searcher_wait(Searcher *searcher, Search *search, guint page, const Interrupt *interrupt,
                       GError **error)
{
    if (search_is_ready(search, page))
        return TRUE;
    search_begin_wait(search, page);
    g_mutex_lock(&searcher->lock);
    searcher->scans_started += !search->is_scanning;
    search->is_scanning = TRUE;
    g_queue_push_head(&searcher->awaited, search);
    g_cond_broadcast(&searcher->has_work);
    g_mutex_unlock(&searcher->lock);

    g_autoptr(GError) failure = NULL;
    gboolean ok = search_end_wait(search, page, interrupt, &failure);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    g_queue_remove(&searcher->awaited, search);
    search->last_used = g_get_monotonic_time();
    /* Someone who gave up on a later page may well go on from the one before. */
    search->was_interrupted = error_code(failure) == EINTR && !search_is_ready(search, 1);
    return ok || error_pass(error, failure);
}

SearchReport searcher_report(Searcher *searcher)
{
    SearchReport report = {.scans = g_ptr_array_new_with_free_func(g_free)};
    if (searcher->indexer)
        indexer_report(searcher->indexer, &report);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&searcher->lock);
    report.scans_started = searcher->scans_started;
    for (const GList *link = searcher->searches.head; link; link = link->next) {
        /* A failure is no news once the query has been asked afresh. */
        gboolean is_current = g_queue_find(&searcher->awaited, link->data) ||
                              latest_for(searcher, search_query(link->data)) == link->data;
        char *line = is_current ? search_describe(link->data) : NULL;
        if (line)
            g_ptr_array_add(report.scans, line);
    }
    return report;
}

void search_report_clear(SearchReport *report)
{
    g_ptr_array_unref(report->scans);
    g_free(report->cache_problem);
}
