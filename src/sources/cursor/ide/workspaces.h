/* All of workspaceStorage, where there can be hundreds of workspaces. One thread at a time. */
#pragma once

#include "workspace.h"

typedef struct Workspaces Workspaces;

/* Read nothing yet. The second is for a database that is out of its place, and so may be either. */
Workspaces *workspaces_new(const char *storage);
Workspaces *workspaces_new_lone(const char *database);
void workspaces_free(Workspaces *workspaces);

/* Catches up with the disk. Returns whether any answer below may have changed. */
gboolean workspaces_update(Workspaces *workspaces);

/* Answers are NULL where unknown, and last until the next update. */

/* The folder of the workspace that a head names. `head` may be NULL. */
const Place *workspaces_place(const Workspaces *workspaces, const Head *head);

/* The workspace that lists a chat, or else had it open. */
const Workspace *workspaces_of_chat(const Workspaces *workspaces, const char *id);

/* Lists the tabs, and what could not be read. */
void workspaces_list(const Workspaces *workspaces, Store *store, Inventory *inventory);

/* As database_seal(), for all that is read under `storage`. Any thread. */
guint64 workspaces_seal(const char *storage);
