/* A staged undo: its message and all later ones stay stored until the next prompt. */
#pragma once

#include "convofs/base/token.h"
#include "convofs/sources/outline.h"

typedef struct {
    Text message_id;
    Text part_id; /* set where the parts of that message before this one are kept */
    gboolean reached;
} Undo;

/* From a session's `revert`, which may be NULL. It lasts as long as the arena. */
Undo undo_of(Arena *arena, const Token *revert);

/* Whether the undo starts inside this message. */
gboolean undo_splits(const Undo *undo, const char *message_id);

/*
 * Adds each message in turn, whose key is its id. One that the undo splits after `kept_parts`
 * becomes two records, each with its range of parts as its `partner`.
 */
void undo_add_message(Undo *undo, Outline *outline, Record record, gint64 kept_parts);

/* Whether the part at this position in its message belongs to the record. */
gboolean undo_record_has_part(const Record *record, gint64 position);
