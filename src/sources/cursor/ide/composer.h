/*
 * One chat, open for reading. Cursor calls a chat a composer. Its bubbles are rows of their own,
 * or, in the older generations, embedded in its document: its own row, or a tab of the chat panel.
 */
#pragma once

#include "state.h"

typedef struct {
    Connection *connection; /* borrowed; NULL for a tab */
    const char *id;         /* borrowed */
    Arena *arena;
    StateRow row;          /* its own; all zeroes for a tab */
    const Token *document; /* NULL where it is absent or damaged */
    GError *damage;        /* why it could not be parsed */
    GPtrArray *embedded;   /* of Token: first those in order, then those of conversationMap */
    guint ordered;         /* how many of them are in order */
    const Token *calls;    /* tool calls that are stored apart from their bubbles, by bubble id */
} Composer;

/* Fail only where the database cannot be read. */
Composer *composer_open(Connection *connection, const char *id, GError **error);
Composer *composer_open_tab(const char *database, const char *id, GError **error);
void composer_free(Composer *composer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Composer, composer_free)

/* The value that holds `calls`: as a rule a string of JSON. */
const Token *composer_stored_calls(const Composer *composer);

/* The ids of the sub-agents and variants that a chat's own row lists, for g_strfreev(). */
GStrv composer_children(Arena *arena, const Token *document);

/* The tool call of an embedded bubble, or NULL. */
const Token *composer_call(const Composer *composer, const Token *bubble);

/*
 * Appends the headers, each with a bubbleId and a type, in the order of the conversation. Clears
 * `is_whole` where some cannot be read.
 */
gboolean composer_headers(Composer *composer, GPtrArray *headers, gboolean *is_whole,
                          GError **error);

/* The time until which the agent counts as working on the chat: 0 for never, or G_MAXINT64. */
gint64 composer_running_until(const Composer *composer);

/* The id of the tab at `index` in a chat panel's `tabs`, in `arena`. */
const char *tab_id(Arena *arena, const Token *tab, guint index);
