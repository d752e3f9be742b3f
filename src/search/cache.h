/*
 * The filters on disk: one SQLite file that mounts may share, and anyone may delete. Everything
 * read from it is checked against a hash, so damage can only cost time.
 */
#pragma once

#include "convofs/base/database.h"
#include "convofs/catalog/conversation.h"
#include "segment.h"

/* All that is known of one session's filters. Constant once it is shared. */
typedef struct {
    guint64 place;       /* a hash of the store's path and the locator */
    guint64 stamp;       /* the session's, when it was read */
    guint64 fingerprint; /* the store's, when the session was last read whole */
    GArray *segments;
    Revision revision; /* at which it is known to hold, in this mount; zeroes for none */
} Indexed;

Indexed *indexed_new(guint64 place);
Indexed *indexed_ref(const Indexed *indexed);
void indexed_unref(Indexed *indexed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Indexed, indexed_unref)

guint indexed_messages(const Indexed *indexed);

guint64 cache_place_of(const Session *session);

typedef struct Cache Cache;

/* Opens nothing yet. Safe from any thread. */
Cache *cache_new(const char *directory);
void cache_free(Cache *cache);

/* Calls `visit` with each sound head, and the path of its store. */
void cache_read_heads(Cache *cache,
                      void (*visit)(Indexed *indexed, const char *store, gpointer data),
                      gpointer data);

/* Writes join one transaction, which commits by itself now and then, and at cache_flush(). */
gboolean cache_put_blob(Cache *cache, guint64 place, guint64 checksum, Text blob, GError **error);
/* Also drops the blobs that the head no longer names. */
gboolean cache_put_head(Cache *cache, const Indexed *indexed, const char *store, GError **error);
gboolean cache_drop(Cache *cache, guint64 place, GError **error);
gboolean cache_flush(Cache *cache, GError **error);

/* One thread's way of reading blobs. All zeroes, with `cache` set, is a start. */
typedef struct {
    Cache *cache;
    Snapshot *snapshot;
    gint64 opened;
    Rows rows;
} CacheReader;

/* Lasts until the reader's next call. Empty where the blob is missing or damaged. */
Text cache_read_blob(CacheReader *reader, guint64 place, guint64 checksum);

/* Ends the reader's transaction. Call it before waiting. */
void cache_reader_pause(CacheReader *reader);
