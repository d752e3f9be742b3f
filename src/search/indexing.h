/* Makes one session's filters, or brings them up to date. */
#pragma once

#include <stdatomic.h>

#include "cache.h"

typedef struct {
    Cache *cache;
    const Session *session;
    Revision revision;
    guint64 fingerprint; /* the store's, from before any reading */
    const Indexed *old;  /* may be NULL */
    gboolean
        trusts_stamps; /* so that the old segments whose records are the same need no reading */
    Outline *outline;  /* the last one, or NULL; replaced by the new */
    const atomic_uint *pauses; /* it gives up once there is any */
} Indexing;

/* NULL with no error where the session cannot be read: scans will come to that, and say so. */
Indexed *indexing_run(Indexing *indexing, GError **error);
