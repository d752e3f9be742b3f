/*
 * A bubble as a record of an outline. `span.length` is the Role that its header gives. One that is
 * part of a reply has a `partner` of length 1, whose offset is the rowid or the index of the
 * prompt.
 */
#pragma once

#include "composer.h"
#include "convofs/sources/outline.h"

typedef enum {
    RECORD_ROW,      /* `key` is the row's */
    RECORD_EMBEDDED, /* `span.offset` is its index in Composer.embedded */
    RECORD_GAP,      /* a header that has no row */
    RECORD_DAMAGE,   /* stands for the part of the order that cannot be read */

    RECORD_OPEN = 0x80, /* added to any of these: the agent may still be writing it */
} RecordKind;

static inline RecordKind record_kind(const Record *record)
{
    return record->kind & ~RECORD_OPEN;
}

/* Rows are parsed into `arena`. Only an embedded record needs `composer`. */

/* `bubble` is NULL where nothing is stored. */
gboolean record_bubble(Connection *connection, const Composer *composer, const Record *record,
                       Arena *arena, const Token **bubble, GError **error);

/* The prompt of a stored bubble that has a partner; NULL if it is damaged. The only error is
 * ESTALE. */
const Token *record_prompt(Connection *connection, const Composer *composer, const Record *record,
                           Arena *arena, GError **error);
