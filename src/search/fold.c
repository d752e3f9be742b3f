/*
 * GLib does the folding, but at some 20 MB/s. So ASCII goes sixteen bytes at a time, a character
 * that stands alone is folded once and remembered, and only a letter with marks is asked each time.
 */
#include "fold.h"

#include <stdatomic.h>

#include "convofs/base/lanes.h"

#define GROWTH 3     /* the most by which folding lengthens UTF-8 */
#define MAX_MARKS 30 /* Unicode's own bound, past which normalising takes quadratic time */
#define MAX_CLUSTER_BYTES ((MAX_MARKS + 1) * sizeof(gunichar))
#define REMEMBERED 0x20000

typedef union {
    guint64 bits; /* 0 until it is known */
    struct {
        char bytes[6];
        guint8 length; /* 0 where the folding does not fit */
        guint8 flags;
    };
} Folding;

enum {
    IS_KNOWN = 1,
    JOINS_PREVIOUS = 2,
};

static _Atomic guint64 foldings[REMEMBERED];

static char *fold_slowly(Text cluster, char *out)
{
    g_autofree char *decomposed =
        g_utf8_normalize(cluster.data, (gssize)cluster.length, G_NORMALIZE_NFD);
    g_autofree char *folded = g_utf8_casefold(decomposed, -1);
    /* İ folds to i with a second dot, which would keep "istanbul" from finding "İSTANBUL". */
    if (g_str_has_prefix(folded, "i\u0307"))
        memmove(folded + 1, folded + strlen("i\u0307"), strlen(folded) - strlen("i\u0307") + 1);
    g_autofree char *composed = g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
    gsize length = strlen(composed);
    return length <= GROWTH * cluster.length ? mempcpy(out, composed, length)
                                             : mempcpy(out, cluster.data, cluster.length);
}

static Folding learn(gunichar character)
{
    char bytes[6];
    char folded[GROWTH * sizeof bytes];
    gsize length =
        (gsize)(fold_slowly((Text){bytes, (gsize)g_unichar_to_utf8(character, bytes)}, folded) -
                folded);
    gboolean is_hangul_tail = character >= 0x1160 && character <= 0x11FF;
    Folding folding = {.bits = 0};
    folding.flags = IS_KNOWN | (g_unichar_ismark(character) || is_hangul_tail ? JOINS_PREVIOUS : 0);
    if (length <= sizeof folding.bytes)
        folding.length = (guint8)((char *)mempcpy(folding.bytes, folded, length) - folding.bytes);
    if (character < REMEMBERED)
        atomic_store_explicit(&foldings[character], folding.bits, memory_order_relaxed);
    return folding;
}

static inline Folding folding_at(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    Folding known = {character < REMEMBERED
                         ? atomic_load_explicit(&foldings[character], memory_order_relaxed)
                         : 0};
    return known.bits ? known : learn(character);
}

static inline gboolean joins_previous(const char *at, const char *end)
{
    return at < end && (guchar)*at >= 0x80 && folding_at(at).flags & JOINS_PREVIOUS;
}

/* Folds the character at `in` with its marks, and moves past them. May write 6 bytes too many. */
static inline char *fold_cluster(const char **in, const char *end, char *out)
{
    const char *start = *in;
    const char *next = g_utf8_next_char(start);
    int marks = 0;
    for (; *start != '\n' && marks < MAX_MARKS && joins_previous(next, end); marks++)
        next = g_utf8_next_char(next);
    *in = next;
    Folding alone = folding_at(start);
    if (marks || !alone.length)
        return fold_slowly((Text){start, (gsize)(next - start)}, out);
    memcpy(out, alone.bytes, sizeof alone.bytes);
    return out + alone.length;
}

/* Folds ASCII, but for a last letter that a mark may follow. Returns how many bytes that was. */
static inline gsize fold_ascii(const char *in, const char *end, char *out)
{
    gsize length = (gsize)(end - in);
    gsize done = 0;
    for (Lanes bytes; done + sizeof bytes <= length; done += sizeof bytes) {
        bytes = lanes_at(in + done);
        if (lanes_bits(bytes < 0))
            break;
        bytes |= (bytes >= 'A') & (bytes <= 'Z') & ('a' - 'A');
        memcpy(out + done, &bytes, sizeof bytes);
    }
    for (; done < length && (guchar)in[done] < 0x80; done++)
        out[done] = (char)(in[done] >= 'A' && in[done] <= 'Z' ? in[done] + 'a' - 'A' : in[done]);
    return done && done < length ? done - 1 : done;
}

Text fold(Arena *arena, Text text)
{
    char *start = arena_alloc(arena, GROWTH * text.length + sizeof(Lanes));
    char *out = start;
    for (const char *in = text.data, *end = text_skip(text, text.length).data; in < end;) {
        gsize count = (guchar)*in < 0x80 ? fold_ascii(in, end, out) : 0;
        in += count;
        out += count;
        if (in < end)
            out = fold_cluster(&in, end, out);
    }
    arena_shrink(arena, start, (gsize)(out - start));
    return (Text){start, (gsize)(out - start)};
}

gsize fold_source_offset(Text text, gsize offset)
{
    char scratch[GROWTH * MAX_CLUSTER_BYTES + sizeof(Folding)];
    const char *end = text.data + text.length;
    for (const char *in = text.data; in < end;) {
        const char *start = in;
        gsize length = (gsize)(fold_cluster(&in, end, scratch) - scratch);
        if (length > offset)
            return (gsize)(start - text.data);
        offset -= length;
    }
    return text.length;
}
