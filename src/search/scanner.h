/* The search of one session, a slice at a time. One thread at a time, and any thread next time. */
#pragma once

#include "convofs/search/searcher.h"
#include "hits.h"
#include "index.h"
#include "roster.h"

/* What all of a search's scans share. Constant. */
typedef struct {
    Query query;
    Terms *terms;
    gint64 started;
    Catalog *catalog;
    Index *index; /* may be NULL */
} Sought;

/* What a thread brings to each slice, and what the slice leaves in it. */
typedef struct {
    Arena *arena;
    CacheReader cache;
    GString *hits;
    guint hit_count;
    GArray *skips;
} Bench;

Bench bench_start(Index *index);
void bench_clear(Bench *bench);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_clear)

/* Plain data, so that a failed slice can be taken back. All zeroes is the start. */
typedef struct {
    gboolean is_begun;
    gboolean is_done;
    TermSet found;
    guint messages;
    /* The latest reported, so that starting over repeats nothing. */
    guint64 last_hit;
    guint skips;
} ScanProgress;

typedef struct Scanner Scanner;

/* Borrows both pointers. `is_ruled_out` says that no term is in its conversation at the outset. */
Scanner *scanner_new(const Sought *sought, const Seat *outset, gboolean is_ruled_out);
void scanner_free(Scanner *scan);

/* Goes on for a page of hits or a few milliseconds. After a failure, rewind it. */
gboolean scanner_slice(Scanner *scan, Bench *bench, GError **error);

const ScanProgress *scanner_progress(const Scanner *scan);

/* Takes back whatever was found since the scan had this progress. */
void scanner_rewind(Scanner *scan, const ScanProgress *progress);
