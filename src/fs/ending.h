/*
 * Ends the loop at a signal. libfuse's own handlers would stop answering at once, and drop requests
 * that it had read; a notice that was waiting for one of those would never return.
 */
#pragma once

#include "service.h"

/* From now on, SIGINT, SIGTERM and SIGHUP wait for ending_watch(). */
void ending_catch_signals(void);

typedef struct Ending Ending;

/* Call it on the thread that is about to run the loop, and the other once that has returned. */
Ending *ending_watch(Service *service);
void ending_finish(Ending *ending);
