/* JSON's escapes, in bytes that need not be JSON. */
#pragma once

#include "convofs/base/text.h"

/* JSON in a string of JSON in a string... */
#define MAX_ESCAPINGS 6

/* Bytes with one level of escapes undone, and nothing else touched. */
typedef struct {
    Text text;
    /* Byte `i` of the text came from origins[i] up to origins[i + 1]. */
    const guint32 *origins;
} Unescaped;

Unescaped unescape(Text escaped, Arena *arena);

/* Returns the length, which is never greater, so `out` may be the input. `origins` may be NULL. */
gsize unescape_into(Text escaped, char *out, guint32 *origins);

/* A flag for each ASCII character, and one for all others. */
typedef struct {
    guint8 has[128 + 1];
} Alphabet;

void alphabet_add(Alphabet *alphabet, const char *text);

/* FALSE only where no number of unescapings would turn an escape into one of its characters. */
gboolean alphabet_may_be_escaped_in(const Alphabet *alphabet, Text bytes);
