#include "convofs/base/hex.h"

gboolean hex_decode(Arena *arena, Text hex, Text *bytes)
{
    if (hex.length % 2)
        return FALSE;
    char *out = arena_alloc(arena, hex.length / 2);
    for (gsize i = 0; i < hex.length / 2; i++) {
        int high = g_ascii_xdigit_value(hex.data[2 * i]);
        int low = g_ascii_xdigit_value(hex.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return FALSE;
        out[i] = (char)(high << 4 | low);
    }
    *bytes = (Text){out, hex.length / 2};
    return TRUE;
}

void hex_encode(Text bytes, char *digits)
{
    static const char DIGITS[] = "0123456789abcdef";
    for (gsize i = 0; i < bytes.length; i++) {
        digits[2 * i] = DIGITS[(guchar)bytes.data[i] >> 4];
        digits[2 * i + 1] = DIGITS[bytes.data[i] & 0xF];
    }
}
