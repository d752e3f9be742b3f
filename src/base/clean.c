/*
 * Makes history clean (see text.h). Nearly every byte that is shown or searched passes through
 * here, so JSON escapes are decoded in the same pass, and ordinary bytes move many at a time.
 */
#include "convofs/base/escape.h"
#include "convofs/base/lanes.h"
#include "convofs/base/text.h"

#define REPLACEMENT 0xFFFD
#define REPLACEMENT_BYTES 3
#define ESC 0x1B

typedef struct {
    const char *in;
    const char *end;
    char *out;
    gboolean escaped;
} Cleaner;

static inline gboolean is_ordinary(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '\\';
}

static inline Lanes needs_thought(const char *at)
{
    Lanes bytes = lanes_at(at);
    /* Adding one makes DEL negative, like the bytes above it. */
    return ((Lanes)((guchar __attribute__((vector_size(16))))bytes + 1) <= ' ') | (bytes == '\\');
}

/*
 * Copies one stride, with the escapes that code and prose are full of. Their places are all found
 * at once, so none waits for the one before. FALSE where it has stopped at anything else.
 */
static inline gboolean copy_stride(Cleaner *cleaner)
{
    static const char COMMON[256] = {['n'] = '\n', ['t'] = '\t', ['"'] = '"', ['\\'] = '\\'};
    const char *in = cleaner->in;
    char *out = cleaner->out; /* where in[0] would go, had it moved as the latest byte has */
    gsize done = STRIDE;
    memcpy(out, in, STRIDE);
    for (guint64 places = stride_bits(in, needs_thought); places;) {
        gsize at = (gsize)__builtin_ctzll(places);
        char meaning = COMMON[(guchar)in[at + 1]];
        if (in[at] != '\\' || !meaning || !cleaner->escaped) {
            cleaner->in += at;
            cleaner->out = out + at;
            return FALSE;
        }
        out[at] = meaning;
        memcpy(out + at + 1, in + at + 2, STRIDE);
        out--;
        done = MAX(done, at + 2);
        places &= ~(G_GUINT64_CONSTANT(3) << at);
    }
    cleaner->in += done;
    cleaner->out = out + done;
    return TRUE;
}

/* Copies up to the next byte that needs more thought. May write as far ahead as it reads. */
static inline void copy_ordinary(Cleaner *cleaner)
{
    while (cleaner->end - cleaner->in > (gssize)(2 * STRIDE)) {
        if (!copy_stride(cleaner))
            return;
    }
    while (cleaner->end - cleaner->in >= (gssize)sizeof(Lanes)) {
        memcpy(cleaner->out, cleaner->in, sizeof(Lanes));
        int count = __builtin_ctzll(lanes_bits(needs_thought(cleaner->in)) | 1U << sizeof(Lanes));
        cleaner->in += count;
        cleaner->out += count;
        if (count < (int)sizeof(Lanes))
            return;
    }
    while (cleaner->in < cleaner->end && is_ordinary(*cleaner->in))
        *cleaner->out++ = *cleaner->in++;
}

/* Copies valid non-ASCII characters. Stops at the lead byte that the C1 controls share. */
static inline gboolean copy_multibyte(Cleaner *cleaner)
{
    /* Bounded, so that a long run of invalid bytes is not measured again for each of them. */
    const char *limit = cleaner->in + MIN(cleaner->end - cleaner->in, 240);
    const char *run_end = cleaner->in;
    while (run_end < limit && (guchar)*run_end >= 0x80 && (guchar)*run_end != 0xC2)
        run_end++;
    if (run_end == cleaner->in)
        return FALSE;
    const char *valid_end = NULL;
    g_utf8_validate_len(cleaner->in, (gsize)(run_end - cleaner->in), &valid_end);
    gsize length = (gsize)(valid_end - cleaner->in);
    cleaner->out = mempcpy(cleaner->out, cleaner->in, length);
    cleaner->in += length;
    return length > 0;
}

static inline gunichar take_escape(Cleaner *cleaner, gsize left)
{
    gunichar character = 0;
    gsize length = escape_read((Text){cleaner->in, left}, &character);
    cleaner->in += MAX(length, 2);
    return length > 1 && (character < 0x80 || g_unichar_validate(character)) ? character
                                                                             : REPLACEMENT;
}

static inline gunichar take_character(Cleaner *cleaner)
{
    gssize left = cleaner->end - cleaner->in;
    if (cleaner->escaped && *cleaner->in == '\\' && left >= 2)
        return take_escape(cleaner, (gsize)left);
    if ((guchar)*cleaner->in < 0x80)
        return (gunichar)*cleaner->in++;
    gunichar character = g_utf8_get_char_validated(cleaner->in, left);
    gboolean valid = g_unichar_validate(character);
    cleaner->in = valid ? g_utf8_next_char(cleaner->in) : cleaner->in + 1;
    return valid ? character : REPLACEMENT;
}

static inline void pass_newline(Cleaner *cleaner)
{
    Cleaner ahead = *cleaner;
    if (ahead.in < ahead.end && take_character(&ahead) == '\n')
        *cleaner = ahead;
}

/* The end of the colour or cursor code whose ESC came just before `at`, or NULL. */
static const char *terminal_code_end(const char *at, const char *end)
{
    if (at == end || *at++ != '[')
        return NULL;
    while (at < end && *at >= '0' && *at <= '?')
        at++;
    return at < end && g_ascii_isalpha(*at) ? at + 1 : NULL;
}

static Text clean(Arena *arena, Text raw, gboolean escaped)
{
    if (!raw.length)
        return TEXT("");
    char *start = arena_alloc(arena, raw.length * REPLACEMENT_BYTES + 1);
    Cleaner cleaner = {raw.data, raw.data + raw.length, start, escaped};
    for (copy_ordinary(&cleaner); cleaner.in < cleaner.end; copy_ordinary(&cleaner)) {
        if (copy_multibyte(&cleaner))
            continue;
        gunichar character = take_character(&cleaner);
        const char *code_end = character == ESC ? terminal_code_end(cleaner.in, cleaner.end) : NULL;
        if (character == '\n' || character == '\t' || (character >= ' ' && character <= '~')) {
            *cleaner.out++ = (char)character;
        } else if (character == '\r') {
            *cleaner.out++ = '\n';
            pass_newline(&cleaner);
        } else if (code_end) {
            cleaner.in = code_end;
        } else {
            cleaner.out +=
                g_unichar_to_utf8(character < 0xA0 ? REPLACEMENT : character, cleaner.out);
        }
    }
    *cleaner.out = '\0';
    gsize length = (gsize)(cleaner.out - start);
    arena_shrink(arena, start, length + 1);
    return (Text){start, length};
}

Text text_clean(Arena *arena, Text raw)
{
    return clean(arena, raw, FALSE);
}

Text text_unescape(Arena *arena, Text escaped)
{
    return clean(arena, escaped, TRUE);
}
