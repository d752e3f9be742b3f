/* Hits, packed end to end. */
#pragma once

#include "convofs/model/turn.h"

typedef struct {
    gint64 time;
    guint32 message;
    guint32 line; /* these two count from 1, and the column counts bytes */
    guint32 column;
    guint8 role;
    guint8 undone;
    guint8 is_title; /* in session.json rather than in a message */
    guint8 excerpt_length;
} Hit;

/* Adds a hit whose match starts at `offset` in `line`, with an excerpt around that. */
void hits_add(GString *hits, Hit hit, Text line, gsize offset);

/* Takes the first hit off `rest`. FALSE once nothing is left. */
gboolean hits_next(Text *rest, Hit *hit, Text *excerpt);

/* "messages/0007-assistant.md" or "session.json". */
void hit_append_file(const Hit *hit, GString *out);
