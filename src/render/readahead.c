#include "readahead.h"

#include "convofs/base/ticker.h"

#define MAX_GAP 8 /* a glob passes over sub-sessions */
#define STEPS_TO_BELIEVE 3
#define SESSIONS_AHEAD 12
#define MAX_THREADS 4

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
    Run runs[ORDER_COUNT];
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

/* Returns whether the reader has now gone the same way for long enough. */
static gboolean follow(Run *run, gint64 position)
{
    gint64 gap = position - run->position;
    int direction = gap > 0 ? 1 : -1;
    if (gap == 0)
        return FALSE;
    if (ABS(gap) > MAX_GAP || direction != run->direction)
        *run = (Run){.direction = direction, .asked = position};
    run->position = position;
    if ((position - run->asked) * direction > 0)
        run->asked = position;
    return ++run->steps > STEPS_TO_BELIEVE;
}

static void ask_ahead(ReadAhead *readahead, Run *run, const GPtrArray *order)
{
    for (gint64 next = run->asked + run->direction;
         ABS(next - run->position) <= SESSIONS_AHEAD && next >= 0 && next < order->len &&
         g_thread_pool_unprocessed(readahead->pool) < SESSIONS_AHEAD;
         next += run->direction) {
        g_thread_pool_push(readahead->pool,
                           GSIZE_TO_POINTER(((const Entry *)order->pdata[next])->key), NULL);
        run->asked = next;
    }
}

void readahead_note(ReadAhead *readahead, const Entry *entry)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&readahead->lock);
    for (Order order = 0; order < ORDER_COUNT; order++) {
        if (!follow(&readahead->runs[order], entry->position[order]))
            continue;
        g_autoptr(View) view = catalog_view(readahead->catalog);
        ask_ahead(readahead, &readahead->runs[order], view->in_order[order]);
    }
}
