/* Bytes written as pairs of hexadecimal digits. */
#pragma once

#include "convofs/base/text.h"

/* The bytes live in `arena`. FALSE, leaving `bytes` alone, where `hex` is anything else. */
gboolean hex_decode(Arena *arena, Text hex, Text *bytes);

/* Writes twice as many digits, in lower case, and no NUL. */
void hex_encode(Text bytes, char *digits);
