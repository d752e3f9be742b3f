/* The text to be redacted, and the spellings in which it can be stored. */
#pragma once

#include "convofs/base/text.h"

/* JSON in a string of JSON in a string... */
#define MAX_ESCAPINGS 6

typedef struct Secret Secret;

/* EINVAL for a text that cannot be one. */
Secret *secret_new(const char *text, GError **error);
void secret_free(Secret *secret);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)

const char *secret_text(const Secret *secret);

/* Whether any bytes hold it: as it is, JSON-escaped any number of times, in base64 or in hex. */
gboolean secret_is_in(const Secret *secret, Text bytes);

/* The same, or half of it as it is: what is left of a copy that was partly written over. */
gboolean secret_has_trace_in(const Secret *secret, Text bytes);

/*
 * A flag in `arena` for each byte: whether it spells part of the text, plainly or with escapes. An
 * escape is flagged whole or not at all, however deeply it is nested.
 */
guint8 *secret_mark(const Secret *secret, Text bytes, Arena *arena);

/* Writes a marker over each run of flagged bytes. Returns how many. */
guint overwrite_marked(char *bytes, const guint8 *marks, gsize length);

/* Bytes with one level of JSON's escapes undone, and nothing else touched. */
typedef struct {
    Text text;
    /* Byte `i` of the text came from origins[i] up to origins[i + 1]. */
    const guint32 *origins;
} Unescaped;

Unescaped unescape(Text escaped, Arena *arena);
