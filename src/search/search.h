/*
 * One search: its sessions in order, and the hits found so far. Those that the matrix does not rule
 * out become targets. They are scanned several at a time, and their hits join `batches` as soon as
 * all that come before them have.
 */
#pragma once

#include "convofs/search/results.h"
#include "scanner.h"
#include "spool.h"

/* Some hits of one session. */
typedef struct {
    guint target;
    guint count;
    guint64 first; /* how many hits come before it */
    Span span;
} Batch;

typedef struct {
    const Seat *seat;
    guint64 passed_messages; /* of the sessions before it that were ruled out */
    Scanner *scan;           /* from when it is first taken until it is done */
    gboolean is_done;
    gboolean has_all_terms; /* until then its hits do not count */
    GArray *waiting;        /* of Batch, not yet in order; may be NULL */
    guint64 hits;
    guint messages;
    GArray *skips; /* may be NULL */
} Target;

struct Search {
    /* Constant. */
    guint serial;
    Sought sought;
    Roster *roster;
    TermSet *possible; /* from matrix_test(); may be NULL */
    const char *mountpoint;
    GPtrArray *store_problems;

    GMutex lock; /* guards the next group */
    GCond progressed;
    guint untaken; /* the next seat to become a target, or the end */
    guint64 passed_messages;
    GArray *targets; /* has room for all, so that none moves */
    guint frontier;  /* the first that is not done */
    GQueue paused;   /* targets between slices, in order */
    GArray *batches;
    guint64 ordered_hits;
    guint64 found_hits; /* in order or not */
    GArray *wants;      /* of guint64: the hits that each waiter needs */
    GError *failure;    /* stops all work until someone waits again */
    Spool spool;

    GMutex sizing;                  /* guards the next */
    GArray *offsets[LISTING_COUNT]; /* where each batch ends in a listing; NULL until asked for */

    /* The searcher's own. */
    gint64 last_used;
    gboolean is_scanning;
    gboolean was_interrupted;
};

/* `earlier` may be NULL. It only saves work, and is not kept. */
Search *search_new(guint serial, const Query *query, Catalog *catalog, Index *index,
                   const char *mountpoint, const Search *earlier);
Search *search_ref(Search *search);

/* A target that is worth scanning now; NULL where nobody needs more. */
Target *search_take(Search *search);

/* Scans one slice of a target that was taken, and gives it back. */
void search_work(Search *search, Target *target, Bench *bench);

/* The number of hits that tell all of a page, and whether another follows. */
guint64 hits_for_page(guint page);

/* Between these two, the work that a page needs is wanted. */
void search_begin_wait(Search *search, guint page);
gboolean search_end_wait(Search *search, guint page, const Interrupt *interrupt, GError **error);

/* A line for `status`, for g_free(); NULL unless it is running or has failed. */
char *search_describe(Search *search);

/* A copy of a batch that is in order, and of its hits. FALSE with no error past the last. */
gboolean search_read_batch(Search *search, guint index, Batch *batch, Arena *arena, Text *hits,
                           GError **error);

/* The batch that holds a hit. */
guint search_batch_of(Search *search, guint64 hit);

/* What of a target is constant, or is so once it is done. */
const Target *search_target(const Search *search, guint index);

/* How many of the roster's sessions come before a target. */
guint search_position(const Search *search, const Target *target);
