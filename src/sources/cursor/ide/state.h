/*
 * A state.vscdb holds two tables of keys and values: ItemTable, which also has the sign-in tokens
 * and so is only ever read by key, and cursorDiskKV, where a chat's keys are FAMILY:CHAT[:TAIL].
 */
#pragma once

#include "../files.h"
#include "convofs/base/database.h"
#include "convofs/base/token.h"

#define CHAT_TABLE "cursorDiskKV"
#define ITEM_TABLE "ItemTable"

#define COMPOSER_PREFIX "composerData:"     /* a chat's own row */
#define BUBBLE_PREFIX "bubbleId:"           /* one prompt, thought, tool call or run of text */
#define CHUNK_PREFIX "composerConvHeaders:" /* part of the order of a chat's bubbles */

/* In ItemTable: the first in the global database, the others in a workspace's. */
#define GLOBAL_HEADS_KEY "composer.composerHeaders"
#define WORKSPACE_HEADS_KEY "composer.composerData"
#define TABS_KEY "workbench.panel.aichat.view.aichat.chatdata"
#define PANE_PREFIX "workbench.panel.composerChatViewPane."
#define VIEW_PREFIX "workbench.panel.aichat.view." /* and a chat's id: a member of a pane */

/* Matches, through the index, the keys that start with parameter 1, which ends in a colon. */
#define KEY_HAS_PREFIX "key >= ?1 AND key < substr(?1, 1, length(?1) - 1) || ';'"

/*
 * Parse the value at `key` of cursorDiskKV and of ItemTable, into `arena`. A row that is missing,
 * NULL or empty succeeds with a NULL value.
 */
gboolean state_read(Connection *connection, const char *key, Arena *arena, const Token **value,
                    GError **error);
gboolean state_read_item(Connection *connection, const char *key, Arena *arena, const Token **value,
                         GError **error);

typedef struct {
    const char *table;
    const char *key;
    Text bytes;
    const Token *value;
} StateRow;

/* The same, with all that an edit of the value needs. Borrows `table` and `key`. */
gboolean state_read_row(Connection *connection, const char *table, const char *key, Arena *arena,
                        StateRow *row, GError **error);

/* Whether this row of cursorDiskKV has a value, which is not loaded. */
gboolean state_has_value(Connection *connection, gint64 rowid);
