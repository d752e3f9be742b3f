/* What listing keeps about one chat of the global database, and how that becomes a session. */
#pragma once

#include "state.h"
#include "workspaces.h"

typedef struct {
    char *id;
    gint64 rowid;           /* of its own row; 0 where that is missing */
    gboolean was_rewritten; /* while we watched */
    gboolean is_touched;    /* its rows are to be looked at again */
    guint64 rows;           /* stands for all its rows as they were last read; 0 to read afresh */
    gboolean exists;        /* some row has a value */
    gboolean is_empty;      /* it has no bubbles */
    char *problem;

    guint64 entry_digest;    /* stands for its row in the table of heads */
    gboolean entry_suffices; /* that row says all that its own would */

    /* Each is NULL where it is missing, or was not needed. */
    Head *entry; /* from the table of heads */
    Head *own;   /* from its own row */
    Head *ends;  /* from its first and last bubbles */
    GStrv children;
    gint64 running_until;

    guint own_seen; /* the latest survey that found its own row, and its entry */
    guint entry_seen;
} Chat;

/* The lists that may know more of a chat than its rows do. */
typedef struct {
    GHashTable *heads; /* those in the global ItemTable */
    const Workspaces *workspaces;
    GHashTable *chats; /* id -> Chat */
} ChatLists;

Chat *chat_new(const char *id);
void chat_free(Chat *chat);

/* Takes the columns `value`, `workspaceId` and `isArchived` of its row in the table of heads. */
void chat_set_entry(Chat *chat, Text value, const char *workspace_id, gboolean archived);

/* If its rows have changed, reads as much of them as its name needs. */
void chat_refresh(Chat *chat, Connection *connection, const ChatLists *lists);

/* `parent_id` is a chat that lists this one as its child, or NULL. */
void chat_list(const Chat *chat, const ChatLists *lists, const char *parent_id, gint64 now,
               Store *store, Inventory *inventory);
