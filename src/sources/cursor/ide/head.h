/*
 * What one place says about a chat as a whole. There are several such places, none of them
 * complete: three lists, the chat's own row, and its first and last bubbles.
 */
#pragma once

#include "convofs/model/session.h"
#include "place.h"

/* Strings are NULL and times 0 where this place does not say. */
typedef struct {
    char *title;
    char *parent_id;
    char *workspace_id; /* a directory in workspaceStorage */
    char *slug;
    Place place;
    gint64 created;
    gint64 updated;
    gboolean archived;
    guint64 digest; /* differs when any of the above does */
} Head;

/* From an entry in a list of chats, or from a chat's own row, which has the same members. */
Head *head_new(Arena *arena, const Token *object);

/* From the two ends of a conversation. Either may be NULL. */
Head *head_from_bubbles(Arena *arena, const Token *first, const Token *last);

/* Its digest covers the whole tab. */
Head *head_from_tab(Arena *arena, const Token *tab);

void head_free(Head *head);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Head, head_free)

/* An empty table of chat id -> Head. */
GHashTable *head_table_new(void);

/* Adds the heads in a value that has `allComposers`. */
void head_table_add(GHashTable *heads, Arena *arena, const Token *list);

/* Gives the session whatever it still lacks. `head` and `place` may be NULL. */
void head_apply(const Head *head, const Place *place, Session *session);
