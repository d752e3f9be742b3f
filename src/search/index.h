/*
 * Which sessions have filters that can be trusted. Safe from any thread. Scanning defines the
 * results: a filter only rules blocks out, and only while its session is at the very revision at
 * which it was made or checked.
 */
#pragma once

#include <stdatomic.h>

#include "convofs/catalog/catalog.h"
#include "matrix.h"

typedef struct Index Index;

Index *index_new(Catalog *catalog, const char *cache_directory);
void index_free(Index *index);

Cache *index_cache(const Index *index);

/* A reference to the session's filters, whether or not they still hold; NULL for none. */
Indexed *index_find(Index *index, guint64 key);

/* The same, if they hold at `revision`. */
Indexed *index_trusted(Index *index, guint64 key, Revision revision);

/* How many sessions have filters that hold now. */
guint index_count_trusted(Index *index);

/* A reference to the latest matrix, or NULL. */
Matrix *index_matrix(Index *index);

/* Says that filters turned out to be damaged or wrong. */
void index_distrust(Index *index, guint64 key);
void index_distrust_all(Index *index);

/* Removes from the cache, now, whatever is not trusted. */
gboolean index_drop_stale(Index *index, GError **error);

/* For the indexer. */

/* Reads the cache, once. Whatever needs that does it too. */
void index_load(Index *index);

void index_publish(Index *index, guint64 key, const Indexed *indexed);

/* Whether any filters have been given up since this was last asked. */
gboolean index_take_gaps(Index *index);

/* Removes from the cache what is of sessions that have gone, and commits. */
gboolean index_tidy(Index *index, GError **error);

/* Makes a new matrix if enough has changed, unless there are `pauses` meanwhile. */
void index_renew_matrix(Index *index, const atomic_uint *pauses);
