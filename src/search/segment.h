/*
 * What the cache keeps of a run of blocks, as three blobs: a filter of each block's conversation
 * text, a filter of the rest, and what it takes to render any of the blocks without outlining the
 * session. None holds text. A session is cut into segments so that growth rewrites only the last.
 */
#pragma once

#include "blocks.h"

#define SEGMENT_BLOCKS 32

typedef enum {
    BLOB_CONVERSATION,
    BLOB_REST,
    BLOB_MAP,
    BLOB_COUNT,
} BlobKind;

/* A bit for each block of a segment. */
typedef guint32 BlockSet;

/* Plain data, with no padding. */
typedef struct {
    BlockStart start;
    guint32 records;
    guint32 blocks;
    guint64 records_hash;
    guint64 checksums[BLOB_COUNT];
    BlockSet with_skips;
    guint32 last_message;
    guint64 stretches;
} Segment;

/* Renders up to SEGMENT_BLOCKS from `start`, and fills the blobs. `blocks->end` is then its end. */
gboolean segment_build(Segment *segment, GString *const blobs[BLOB_COUNT], Blocks *blocks,
                       const Outline *outline, const BlockStart *start, GError **error);

/* Whether the outline has the very records that the segment was made from. */
gboolean segment_matches(const Segment *segment, const Outline *outline);

/* One block's filter out of a blob of them; the empty text if the blob is malformed. */
Text segment_filter(Text blob, guint block);

typedef struct {
    Outline *outline;  /* of the segment alone */
    GArray *stretches; /* each block's passages, then the block; records count as in `outline` */
} BlockMap;

void block_map_clear(BlockMap *map);

/* FALSE if the blob is malformed. The caller clears the map either way. */
gboolean segment_read_map(const Segment *segment, Text blob, BlockMap *map);
