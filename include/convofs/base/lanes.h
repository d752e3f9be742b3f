/* Sixteen bytes at a time, for the few loops that all of history passes through. */
#pragma once

#include <glib.h>
#include <string.h>

/* Comparing them gives a mask: each lane is all ones or all zeroes. */
typedef signed char Lanes __attribute__((vector_size(16)));

/* Four of them, as many as a guint64 has bits. */
#define STRIDE (4 * sizeof(Lanes))

static inline Lanes lanes_at(const char *at)
{
    Lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

/* A bit for each lane of a mask, the first lowest. */
static inline guint64 lanes_bits(Lanes mask)
{
#ifdef __SSE2__
    return (guint)__builtin_ia32_pmovmskb128((char __attribute__((vector_size(16))))mask);
#else
    guint64 halves[2];
    memcpy(halves, &mask, sizeof halves);
    const guint64 tops = 0x8080808080808080, gather = 0x0002040810204081;
    return (GUINT64_FROM_LE(halves[0]) & tops) * gather >> 56 |
           (GUINT64_FROM_LE(halves[1]) & tops) * gather >> 56 << 8;
#endif
}

/* The same for the masks that `test` gives over one stride. */
static inline guint64 stride_bits(const char *at, Lanes (*test)(const char *at))
{
    return lanes_bits(test(at)) | lanes_bits(test(at + 16)) << 16 |
           lanes_bits(test(at + 32)) << 32 | lanes_bits(test(at + 48)) << 48;
}
