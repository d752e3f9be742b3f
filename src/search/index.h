/*
 * Which sessions have filters that can be trusted, and the background work that keeps it so. Safe
 * from any thread. Scanning defines the results: a filter only rules blocks out, and only while its
 * session is at the very revision at which it was made or checked.
 */
#pragma once

#include "convofs/search/searcher.h"
#include "matrix.h"

typedef struct Index Index;

Index *index_new(Catalog *catalog, const char *cache_directory);
void index_free(Index *index);

Cache *index_cache(const Index *index);

/* A reference to the session's filters if they hold at `revision`, else NULL. */
Indexed *index_trusted(Index *index, guint64 key, Revision revision);

/* A reference to the latest matrix, or NULL. */
Matrix *index_matrix(Index *index);

/* Says that they turned out to be damaged or wrong. */
void index_distrust(Index *index, guint64 key);

/* As searcher_pause_filter() and searcher_resume_filter(). */
void index_pause(Index *index);
void index_resume(Index *index);

/* Removes from the cache, now, whatever is not trusted. */
void index_drop_stale(Index *index);

/* Fills in what the report says of the filter. */
void index_report(Index *index, SearchReport *report);
