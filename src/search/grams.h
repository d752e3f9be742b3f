/*
 * A filter says that a text cannot hold a term, without holding the text: it has one bit, by hash,
 * for each run of four bytes. Its length is a power of two, or 0 where there was no text.
 */
#pragma once

#include "convofs/base/text.h"

/* A term's hashes. One that is too short has none, and passes any filter of some text. */
typedef struct {
    const guint32 *hashes;
    gsize count;
} Grams;

Grams grams_of(Arena *arena, Text folded);

typedef struct {
    gsize byte;
    guchar mask;
} FilterBit;

/* Where a gram is in any filter of this length. */
static inline FilterBit filter_bit(guint32 hash, gsize length)
{
    return (FilterBit){hash / 8 & (length - 1), (guchar)(1U << hash % 8)};
}

gboolean filter_passes(Text filter, Grams grams);

/* A filter while it is made, at the end of a buffer. */
typedef struct {
    GString *out;
    gsize start;
    gsize length;
} FilterBuilder;

/* `text_bytes` is about how much will be added. */
FilterBuilder filter_begin(GString *out, gsize text_bytes);
void filter_add(FilterBuilder *builder, Text folded);

/* Halves the filter for as long as at most `percent` of its bits are then set. */
void filter_end(FilterBuilder *builder, guint percent);
