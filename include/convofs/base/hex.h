/* Bytes written as pairs of hexadecimal digits. */
#pragma once

#include "convofs/base/text.h"

/* The bytes live in `arena`. FALSE, leaving `bytes` alone, where `hex` is anything else. */
gboolean hex_decode(Arena *arena, Text hex, Text *bytes);
