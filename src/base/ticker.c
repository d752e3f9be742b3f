#include "convofs/base/ticker.h"

#include <signal.h>

struct Ticker {
    GThread *thread;
    TickerTask task;
    gpointer data;
    gint64 delay;
    GMutex lock;
    GCond changed;
    gboolean woken;
    gboolean stopping;
};

/* Returns FALSE when it is time to stop. */
static gboolean await_turn(Ticker *ticker)
{
    gint64 deadline = g_get_monotonic_time() + ticker->delay * G_TIME_SPAN_MILLISECOND;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ticker->lock);
    while (!ticker->woken && !ticker->stopping) {
        if (ticker->delay == TICKER_WHEN_WOKEN)
            g_cond_wait(&ticker->changed, &ticker->lock);
        else if (!g_cond_wait_until(&ticker->changed, &ticker->lock, deadline))
            break;
    }
    ticker->woken = FALSE;
    return !ticker->stopping;
}

void thread_block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static gpointer run(gpointer data)
{
    Ticker *ticker = data;
    thread_block_signals();
    while (await_turn(ticker))
        ticker->delay = ticker->task(ticker->data);
    return NULL;
}

Ticker *ticker_new(const char *name, TickerTask task, gpointer data, gint64 first_delay)
{
    Ticker *ticker = g_new(Ticker, 1);
    *ticker = (Ticker){.task = task, .data = data, .delay = first_delay};
    g_mutex_init(&ticker->lock);
    g_cond_init(&ticker->changed);
    ticker->thread = g_thread_new(name, run, ticker);
    return ticker;
}

static void raise_flag(Ticker *ticker, gboolean *flag)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ticker->lock);
    *flag = TRUE;
    g_cond_signal(&ticker->changed);
}

void ticker_free(Ticker *ticker)
{
    raise_flag(ticker, &ticker->stopping);
    g_thread_join(ticker->thread);
    g_cond_clear(&ticker->changed);
    g_mutex_clear(&ticker->lock);
    g_free(ticker);
}

void ticker_wake(Ticker *ticker)
{
    raise_flag(ticker, &ticker->woken);
}
