/*
 * A session's message files, a block at a time, exactly as the mount serves them. Scanning and
 * indexing both read this way, so they agree on what is text and where each line is.
 */
#pragma once

#include "convofs/render/renderer.h"
#include "convofs/sources/stepper.h"

/* Where a block starts: all that it takes to render it alone. Plain data, with no padding. */
typedef struct {
    Bookmark bookmark;
    guint32 record;
    guint32 lines; /* of the open message, before the block */
} BlockStart;

typedef struct {
    guint message;
    char *text; /* where and why */
} Skip;

GArray *skips_new(void);

/* Records that can be rendered alone, and the hash of their text. Plain data, with no padding. */
typedef struct {
    BlockStart start;
    guint64 hash;
    guint32 records;
    guint16 block;      /* in its segment */
    guint16 is_passage; /* else it is the whole block */
} Stretch;

typedef struct {
    Stepper stepper;
    Renderer renderer; /* has the latest block's text, regions and message starts */
    BlockStart start;  /* of the latest block */
    BlockStart end;
    GArray *skips; /* in the latest block */
    /*
     * If the caller sets it, takes a Stretch for each record with conversation text or
     * skips. Most of a block is tools, which a search of the conversation then need not decode.
     */
    GArray *passages;
} Blocks;

BlockStart block_start_of(const Session *session);

/* Borrows `session`. */
Blocks blocks_open(const Session *session);
void blocks_clear(Blocks *blocks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Blocks, blocks_clear)

/* Renders the block at `start`, which ends when it is full, or with the outline. */
gboolean blocks_render(Blocks *blocks, const Outline *outline, const BlockStart *start,
                       GError **error);

/* The same for a stretch. ESTALE where it no longer comes out as it did. */
gboolean blocks_render_again(Blocks *blocks, const Outline *outline, const Stretch *stretch,
                             GError **error);

/* The latest block. */
Stretch blocks_stretch(const Blocks *blocks);

Text blocks_text(const Blocks *blocks);
Text blocks_region(const Blocks *blocks, const Region *region);
