#include "convofs/base/parallel.h"

#include <stdatomic.h>

#include "convofs/base/ticker.h"

/* Each thread may hold a large record, and memory must not grow with the number of cores. */
#define MAX_THREADS 4

typedef struct {
    ParallelRound round;
    gpointer data;
    atomic_uint next;
    atomic_uint end; /* lowered to the index of `failure` */
    GMutex lock;     /* for changing those two */
    GError *failure;
} Loop;

static void run_rounds(Loop *loop)
{
    for (guint index; (index = loop->next++) < loop->end;) {
        g_autoptr(GError) failure = NULL;
        if (loop->round(index, loop->data, &failure))
            continue;
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&loop->lock);
        if (index < loop->end) {
            loop->end = index;
            g_clear_error(&loop->failure);
            loop->failure = g_steal_pointer(&failure);
        }
    }
}

static gpointer help(gpointer loop)
{
    thread_block_signals();
    run_rounds(loop);
    return NULL;
}

gboolean parallel_for(guint count, ParallelRound round, gpointer data, GError **error)
{
    Loop loop = {.round = round, .data = data, .end = count};
    g_mutex_init(&loop.lock);
    guint threads = MIN(MIN(g_get_num_processors(), MAX_THREADS), count);
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    while (helpers->len + 1 < threads)
        g_ptr_array_add(helpers, g_thread_new("parallel", help, &loop));
    run_rounds(&loop);
    for (guint i = 0; i < helpers->len; i++)
        g_thread_join(helpers->pdata[i]);
    g_mutex_clear(&loop.lock);
    if (loop.failure)
        g_propagate_error(error, loop.failure);
    return !loop.failure;
}
