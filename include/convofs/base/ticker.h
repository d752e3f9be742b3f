/* A thread that runs one task again and again: when the task asks to, or when it is woken. */
#pragma once

#include <glib.h>

#define TICKER_WHEN_WOKEN (-1)

typedef struct Ticker Ticker;

/* Returns the milliseconds until it should run again, or TICKER_WHEN_WOKEN. */
typedef gint64 (*TickerTask)(gpointer data);

/* For every thread of ours: signals are for the one that runs the mount. */
void thread_block_signals(void);

Ticker *ticker_new(const char *name, TickerTask task, gpointer data, gint64 first_delay);

/* Waits for a run that is under way. */
void ticker_free(Ticker *ticker);

/* Makes the task run soon, even if it is running now. Safe from any thread, and never waits. */
void ticker_wake(Ticker *ticker);
