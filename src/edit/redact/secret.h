/* The text to be redacted, and the spellings in which it can be stored. */
#pragma once

#include "convofs/base/text.h"

typedef struct Secret Secret;

/* EINVAL for a text that cannot be one. */
Secret *secret_new(const char *text, GError **error);
void secret_free(Secret *secret);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)

const char *secret_text(const Secret *secret);

/*
 * Its head is its first half, but of 8 to 16 bytes: more than keys of one kind have in common. A
 * copy is the whole text, or its head or more where an ellipsis follows.
 */
typedef enum {
    SECRET_ABSENT,
    SECRET_BEGUN, /* the head, which is a copy only at the end of a title */
    SECRET_PRESENT,
} Presence;

/* In any bytes: as it is, JSON-escaped any number of times or, whole, in base64 or in hex. */
Presence secret_presence(const Secret *secret, Text bytes);
gboolean secret_is_in(const Secret *secret, Text bytes);

/* Whether it is begun, or half of it is there: what is left of a copy partly written over. */
gboolean secret_has_trace_in(const Secret *secret, Text bytes);

/*
 * A flag in `arena` for each byte: whether it spells part of a copy, plainly or with escapes. An
 * escape is flagged whole or not at all, however deeply it is nested. Where the bytes `may_be_cut`,
 * their end counts as an ellipsis.
 */
guint8 *secret_mark(const Secret *secret, Text bytes, gboolean may_be_cut, Arena *arena);

/* Writes a marker over each run of flagged bytes. Returns how many. */
guint overwrite_marked(char *bytes, const guint8 *marks, gsize length);
