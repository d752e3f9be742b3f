/*
 * One hash a gram is best here: a term has many grams, and they do the work of the many hashes of a
 * Bloom filter at no cost in space.
 */
#include "grams.h"

#define GRAM_BYTES 4
#define HASH_BITS 24
#define SHORTEST_FILTER sizeof(guint64)
#define LONGEST_FILTER (((gsize)1 << HASH_BITS) / 8)

static inline guint32 hash_at(const char *at)
{
    guint32 gram = 0;
    memcpy(&gram, at, sizeof gram);
    return (guint32)(gram * G_GUINT64_CONSTANT(0x9E3779B97F4A7C15) >> (64 - HASH_BITS));
}

Grams grams_of(Arena *arena, Text folded)
{
    gsize count = folded.length < GRAM_BYTES ? 0 : folded.length - GRAM_BYTES + 1;
    guint32 *hashes = arena_alloc(arena, count * sizeof *hashes);
    for (gsize i = 0; i < count; i++)
        hashes[i] = hash_at(folded.data + i);
    return (Grams){hashes, count};
}

gboolean filter_passes(Text filter, Grams grams)
{
    for (gsize i = 0; filter.length && i < grams.count; i++) {
        FilterBit bit = filter_bit(grams.hashes[i], filter.length);
        if (!((guchar)filter.data[bit.byte] & bit.mask))
            return FALSE;
    }
    return filter.length > 0;
}

FilterBuilder filter_begin(GString *out, gsize text_bytes)
{
    /* A start of two to four bits a byte leaves even text that never repeats mostly clear. */
    gsize length = text_bytes ? CLAMP((gsize)1 << g_bit_storage(text_bytes / 4), SHORTEST_FILTER,
                                      LONGEST_FILTER)
                              : 0;
    FilterBuilder builder = {out, out->len, length};
    memset(g_string_set_size(out, out->len + length)->str + builder.start, 0, length);
    return builder;
}

void filter_add(FilterBuilder *builder, Text folded)
{
    guchar *restrict bits = (guchar *)builder->out->str + builder->start;
    const gsize length = builder->length;
    for (gsize i = 0; i + GRAM_BYTES <= folded.length; i++) {
        FilterBit bit = filter_bit(hash_at(folded.data + i), length);
        bits[bit.byte] |= bit.mask;
    }
}

static guint64 joined_word(const char *bits, gsize offset, gsize half)
{
    guint64 low = 0;
    guint64 high = 0;
    memcpy(&low, bits + offset, sizeof low);
    memcpy(&high, bits + half + offset, sizeof high);
    return low | high;
}

void filter_end(FilterBuilder *builder, guint percent)
{
    char *bits = builder->out->str + builder->start;
    for (gsize half = builder->length / 2; half >= SHORTEST_FILTER;
         builder->length = half, half /= 2) {
        gsize set = 0;
        for (gsize i = 0; i < half; i += sizeof(guint64))
            set += (gsize)__builtin_popcountll(joined_word(bits, i, half));
        if (100 * set > 8 * half * percent)
            break;
        for (gsize i = 0; i < half; i += sizeof(guint64))
            memcpy(bits + i, &(guint64){joined_word(bits, i, half)}, sizeof(guint64));
    }
    g_string_truncate(builder->out, builder->start + builder->length);
}
