#include "escapes.h"

#define UNICODE_ESCAPE_BYTES 6
#define BEYOND_ASCII 128U

/* The UTF-16 unit of a \uXXXX at the start of `text`, or -1. */
static int unicode_escape(Text text)
{
    if (text.length < UNICODE_ESCAPE_BYTES || !text_has_prefix(text, "\\u"))
        return -1;
    int unit = 0;
    for (gsize i = 2; i < UNICODE_ESCAPE_BYTES && unit >= 0; i++)
        unit = g_ascii_isxdigit(text.data[i]) ? unit * 16 + g_ascii_xdigit_value(text.data[i]) : -1;
    return unit;
}

/* What a backslash and each letter stand for, or 0. */
static const char MEANINGS[G_MAXUINT8 + 1] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

/* Returns how many bytes it takes. A backslash that starts no escape stands for itself. */
static gsize read_escape(Text text, gunichar *character)
{
    gunichar meaning = text.length > 1 ? (gunichar)MEANINGS[(guint8)text.data[1]] : 0;
    int high = meaning ? -1 : unicode_escape(text);
    if (high < 0) {
        *character = meaning ? meaning : '\\';
        return meaning ? 2 : 1;
    }
    int low = high >> 10 == 0x36 ? unicode_escape(text_skip(text, UNICODE_ESCAPE_BYTES)) : -1;
    gboolean is_pair = low >= 0 && low >> 10 == 0x37;
    *character = (gunichar)(is_pair ? 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF) : high);
    return is_pair ? 2 * UNICODE_ESCAPE_BYTES : UNICODE_ESCAPE_BYTES;
}

gsize unescape_into(Text escaped, char *out, guint32 *origins)
{
    gsize length = 0;
    for (gsize at = 0; at < escaped.length;) {
        const char *backslash = memchr(escaped.data + at, '\\', escaped.length - at);
        gsize run = (backslash ? (gsize)(backslash - escaped.data) : escaped.length) - at;
        memmove(out + length, escaped.data + at, run);
        for (gsize i = 0; origins && i < run; i++)
            origins[length + i] = (guint32)(at + i);
        length += run;
        at += run;
        if (!backslash)
            break;
        gunichar character = 0;
        gsize taken = read_escape(text_skip(escaped, at), &character);
        gsize given = (gsize)g_unichar_to_utf8(character, out + length);
        for (gsize i = 0; origins && i < given; i++)
            origins[length + i] = (guint32)(i ? at + taken : at);
        length += given;
        at += taken;
    }
    if (origins)
        origins[length] = (guint32)escaped.length;
    return length;
}

Unescaped unescape(Text escaped, Arena *arena)
{
    char *text = arena_alloc(arena, escaped.length + 1);
    guint32 *origins = arena_alloc(arena, (escaped.length + 1) * sizeof *origins);
    g_assert(origins);
    return (Unescaped){{text, unescape_into(escaped, text, origins)}, origins};
}

void alphabet_add(Alphabet *alphabet, const char *text)
{
    for (; *text; text++)
        alphabet->has[MIN((guint8)*text, BEYOND_ASCII)] = TRUE;
}

/* Every backslash is tried, so the last of a run stands for an escape at any depth. */
gboolean alphabet_may_be_escaped_in(const Alphabet *alphabet, Text bytes)
{
    const char *end = bytes.data + bytes.length;
    for (const char *at = bytes.data; (at = memchr(at, '\\', (gsize)(end - at))); at++) {
        gunichar character = 0;
        gsize taken = read_escape((Text){at, (gsize)(end - at)}, &character);
        /* These can spell another escape. */
        if (taken == UNICODE_ESCAPE_BYTES && character < BEYOND_ASCII &&
            (character == '\\' || g_ascii_isalnum((char)character)))
            return TRUE;
        if (taken > 1 && alphabet->has[MIN(character, BEYOND_ASCII)])
            return TRUE;
    }
    return FALSE;
}
