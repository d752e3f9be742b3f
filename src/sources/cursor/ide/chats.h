/* The chats of the global database, kept from one listing to the next. One thread at a time. */
#pragma once

#include "state.h"
#include "workspaces.h"

typedef struct Chats Chats;

/* Borrows both, and reads nothing yet. */
Chats *chats_new(Database *database, const Workspaces *workspaces);
void chats_free(Chats *chats);

/* From any thread: has the next update read this chat afresh, whatever the signs say. */
void chats_note_edit(Chats *chats, const char *id);

/* Catches up with the database. Sets `changed` where the listing may differ from the last. */
gboolean chats_update(Chats *chats, gboolean *changed, GError **error);

void chats_list(Chats *chats, Store *store, Inventory *inventory);

/* Ends a listing: notes the write, if there was one that nothing explains. */
void chats_report_doubt(Chats *chats, Inventory *inventory);
