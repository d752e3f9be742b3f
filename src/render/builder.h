/* Making layouts, and rendering their blocks again. For the library. */
#pragma once

#include "convofs/base/lru.h"
#include "convofs/render/layout.h"

/* An empty layout of the session's present revision. */
Layout *layout_new(const Entry *entry, Format format, const Preset *preset);

/*
 * Fills it in by decoding the session, or only what differs from `previous`, which may be NULL and
 * gives up its memo. The text that passes by goes into `chunks`, as GBytes under their hashes;
 * that of the messages only if `caches_messages`.
 */
gboolean layout_build(Layout *layout, Layout *previous, Lru *chunks, gboolean caches_messages,
                      GError **error);

/* A reference to one block of a stream. ESTALE where it no longer comes out as it did. */
GBytes *layout_render_block(const Layout *layout, guint index, Stream stream, Lru *chunks,
                            GError **error);

Style layout_style(const Layout *layout);
gboolean layout_has_style(const Layout *layout, const Preset *preset, const char *directory);
const Checkpoint *layout_block_end(const Layout *layout, guint block);

/* The block that holds the byte at `offset`. */
guint layout_block_at(const Layout *layout, Stream stream, guint64 offset);

/* The memory that it holds, in bytes. */
gsize layout_cost(const Layout *layout);
