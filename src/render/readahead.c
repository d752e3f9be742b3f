#include "readahead.h"

#include "convofs/base/ticker.h"

#define MAX_GAP 8 /* a glob passes over sub-sessions */
#define STEPS_TO_BELIEVE 3
#define MAX_THREADS 4
#define MAX_RUNS 8 /* each of rg's threads goes its own way */

/* A walk of the tree reads the messages too, which must still be cached when it comes to them. */
static const guint SESSIONS_AHEAD[] = {[ORDER_OF_TREE] = 3, [ORDER_OF_LINKS] = 12};

/* A reader's way through one order of the sessions. */
typedef struct {
    gint64 position;
    int direction;
    guint steps;
    gint64 asked; /* the furthest position handed to the threads */
} Run;

struct ReadAhead {
    Catalog *catalog;
    void (*prepare)(const Entry *entry, gpointer data);
    gpointer data;
    GMutex lock; /* guards the rest */
    GThreadPool *pool;
    Run through_links;
    Run through_tree[MAX_RUNS]; /* the latest first */
};

static void prepare_session(gpointer key, gpointer data)
{
    const ReadAhead *readahead = data;
    g_autoptr(View) view = catalog_view(readahead->catalog);
    const Entry *entry = view_entry(view, GPOINTER_TO_SIZE(key));
    thread_block_signals();
    if (entry)
        readahead->prepare(entry, readahead->data);
}

ReadAhead *readahead_new(Catalog *catalog, void (*prepare)(const Entry *entry, gpointer data),
                         gpointer data)
{
    ReadAhead *readahead = g_new(ReadAhead, 1);
    *readahead = (ReadAhead){.catalog = catalog, .prepare = prepare, .data = data};
    g_mutex_init(&readahead->lock);
    readahead->pool = g_thread_pool_new(prepare_session, readahead,
                                        (int)MIN(g_get_num_processors(), MAX_THREADS), TRUE, NULL);
    return readahead;
}

void readahead_free(ReadAhead *readahead)
{
    g_thread_pool_free(readahead->pool, TRUE, TRUE);
    g_mutex_clear(&readahead->lock);
    g_free(readahead);
}

/* Brings to the front the run that `position` continues, or else the oldest. */
static Run *choose_run(Run *runs, gint64 position)
{
    guint chosen = 0;
    while (chosen < MAX_RUNS - 1 && ABS(position - runs[chosen].position) > MAX_GAP)
        chosen++;
    Run run = runs[chosen];
    memmove(runs + 1, runs, chosen * sizeof run);
    runs[0] = run;
    return runs;
}

/* Returns whether the reader has now gone the same way for long enough. */
static gboolean follow(Run *run, gint64 position)
{
    gint64 gap = position - run->position;
    int direction = gap > 0 ? 1 : -1;
    if (gap == 0)
        return run->steps > STEPS_TO_BELIEVE;
    if (ABS(gap) > MAX_GAP || direction != run->direction)
        *run = (Run){.direction = direction, .asked = position};
    run->position = position;
    if ((position - run->asked) * direction > 0)
        run->asked = position;
    return ++run->steps > STEPS_TO_BELIEVE;
}

static void ask_ahead(ReadAhead *readahead, Run *run, const GPtrArray *order, guint ahead)
{
    for (gint64 next = run->asked + run->direction;
         ABS(next - run->position) <= ahead && next >= 0 && next < order->len &&
         g_thread_pool_unprocessed(readahead->pool) < SESSIONS_AHEAD[ORDER_OF_LINKS];
         next += run->direction) {
        g_thread_pool_push(readahead->pool,
                           GSIZE_TO_POINTER(((const Entry *)order->pdata[next])->key), NULL);
        run->asked = next;
    }
}

void readahead_note(ReadAhead *readahead, const Entry *entry)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&readahead->lock);
    /* Ids often sort by time, so going through the links looks like many walks of the tree too. */
    Order order = ORDER_OF_LINKS;
    Run *run = &readahead->through_links;
    if (!follow(run, entry->position[order])) {
        order = ORDER_OF_TREE;
        run = choose_run(readahead->through_tree, entry->position[order]);
        if (!follow(run, entry->position[order]))
            return;
    }
    g_autoptr(View) view = catalog_view(readahead->catalog);
    ask_ahead(readahead, run, view->in_order[order], SESSIONS_AHEAD[order]);
}
