#include "indexing.h"

static const Segment *old_segment(const Indexing *indexing, guint index)
{
    const Indexed *old = indexing->old;
    return old && index < old->segments->len ? &g_array_index(old->segments, Segment, index) : NULL;
}

/* Keeps the segments that still hold, but never the last, and returns where the rest start. */
static BlockStart reuse_segments(const Indexing *indexing, Indexed *indexed)
{
    BlockStart start = block_start_of(indexing->session);
    for (guint i = 0; indexing->trusts_stamps && old_segment(indexing, i + 1) &&
                      segment_matches(old_segment(indexing, i), indexing->outline);
         i++) {
        g_array_append_vals(indexed->segments, old_segment(indexing, i), 1);
        indexed->fingerprint = indexing->old->fingerprint;
        start = old_segment(indexing, i + 1)->start;
    }
    return start;
}

static gboolean store_segment(const Indexing *indexing, Indexed *indexed, const Segment *segment,
                              GString *const blobs[BLOB_COUNT], GError **error)
{
    const Segment *old = old_segment(indexing, indexed->segments->len);
    for (BlobKind kind = 0; kind < BLOB_COUNT; kind++) {
        if ((!old || old->checksums[kind] != segment->checksums[kind]) &&
            !cache_put_blob(indexing->cache, indexed->place, segment->checksums[kind],
                            text_of_buffer(blobs[kind]), error))
            return FALSE;
    }
    g_array_append_vals(indexed->segments, segment, 1);
    return TRUE;
}

Indexed *indexing_run(Indexing *indexing, GError **error)
{
    const Session *session = indexing->session;
    g_auto(Blocks) blocks = blocks_open(session);
    g_autoptr(Outline) previous = g_steal_pointer(&indexing->outline);
    indexing->outline =
        stepper_outline(&blocks.stepper, indexing->trusts_stamps ? previous : NULL, NULL);
    if (!indexing->outline)
        return NULL;

    g_autoptr(Indexed) indexed = indexed_new(cache_place_of(session));
    indexed->stamp = session->stamp;
    indexed->fingerprint = indexing->fingerprint;
    indexed->revision = indexing->revision;
    g_autoptr(GString) conversation = g_string_new(NULL);
    g_autoptr(GString) rest = g_string_new(NULL);
    g_autoptr(GString) map = g_string_new(NULL);
    GString *const blobs[BLOB_COUNT] = {conversation, rest, map};
    for (BlockStart at = reuse_segments(indexing, indexed);
         at.record < indexing->outline->records->len; at = blocks.end) {
        Segment segment;
        if (*indexing->pauses ||
            !segment_build(&segment, blobs, &blocks, indexing->outline, &at, NULL))
            return NULL;
        stepper_pause(&blocks.stepper);
        if (!store_segment(indexing, indexed, &segment, blobs, error))
            return NULL;
    }
    stepper_pause(&blocks.stepper);
    return cache_put_head(indexing->cache, indexed, session->store->path, error)
               ? g_steal_pointer(&indexed)
               : NULL;
}
