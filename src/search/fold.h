/*
 * The one spelling that all cases and compositions of a text share: Unicode's full case folding,
 * composed (NFC). A query matches where its folding is a substring of the text's, and the filter
 * hashes the same folding, so the two cannot disagree. Newlines stay, one for one.
 */
#pragma once

#include "convofs/base/text.h"

/* `text` must be valid UTF-8. The result lives in `arena`. */
Text fold(Arena *arena, Text text);

/* The offset in `text` of the character that gives the byte at `offset` of its folding. */
gsize fold_source_offset(Text text, gsize offset);
