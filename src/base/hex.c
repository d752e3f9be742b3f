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
