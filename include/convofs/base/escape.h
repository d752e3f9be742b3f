/* The escapes in a JSON string. Inline, because decoding history meets one every few words. */
#pragma once

#include "convofs/base/text.h"

#define UNICODE_ESCAPE_BYTES 6

/* The UTF-16 unit of a \uXXXX at the start of `text`, or -1. */
static inline int escape_unit(Text text)
{
    if (text.length < UNICODE_ESCAPE_BYTES || !text_has_prefix(text, "\\u"))
        return -1;
    int unit = 0;
    for (gsize i = 2; i < UNICODE_ESCAPE_BYTES && unit >= 0; i++)
        unit = g_ascii_isxdigit(text.data[i]) ? unit * 16 + g_ascii_xdigit_value(text.data[i]) : -1;
    return unit;
}

/*
 * Reads the escape that `text` starts with, and returns its length. A backslash that starts none
 * stands for itself, and so does half of a surrogate pair.
 */
static inline gsize escape_read(Text text, gunichar *character)
{
    static const char MEANINGS[G_MAXUINT8 + 1] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    gunichar meaning = text.length > 1 ? (gunichar)MEANINGS[(guint8)text.data[1]] : 0;
    int high = meaning ? -1 : escape_unit(text);
    if (high < 0) {
        *character = meaning ? meaning : '\\';
        return meaning ? 2 : 1;
    }
    int low = high >> 10 == 0x36 ? escape_unit(text_skip(text, UNICODE_ESCAPE_BYTES)) : -1;
    gboolean is_pair = low >= 0 && low >> 10 == 0x37;
    *character = (gunichar)(is_pair ? 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF) : high);
    return is_pair ? 2 * UNICODE_ESCAPE_BYTES : UNICODE_ESCAPE_BYTES;
}
