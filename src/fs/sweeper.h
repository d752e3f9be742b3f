/*
 * Tells the kernel to drop what it has cached of things that changed. A notification waits for the
 * requests under way on its file or directory, so a handler may only wake the sweeper's thread,
 * unless a function here says otherwise.
 */
#pragma once

#include "service.h"

Sweeper *sweeper_new(Service *service);
void sweeper_free(Sweeper *sweeper);

void sweeper_wake(Sweeper *sweeper);

/* Returns once the kernel has nothing stale. Also for a write to a control file. */
void sweeper_sweep(Sweeper *sweeper);
