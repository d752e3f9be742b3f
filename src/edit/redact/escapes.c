#include "escapes.h"

#include "convofs/base/escape.h"

#define BEYOND_ASCII 128U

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
        gsize taken = escape_read(text_skip(escaped, at), &character);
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
        gsize taken = escape_read((Text){at, (gsize)(end - at)}, &character);
        /* These can spell another escape. */
        if (taken == UNICODE_ESCAPE_BYTES && character < BEYOND_ASCII &&
            (character == '\\' || g_ascii_isalnum((char)character)))
            return TRUE;
        if (taken > 1 && alphabet->has[MIN(character, BEYOND_ASCII)])
            return TRUE;
    }
    return FALSE;
}
