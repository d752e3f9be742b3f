/*
 * One directory of workspaceStorage. It tells which folder a window had open and which chats were
 * open there, and it alone holds the chats of the 2024 panel, which are "tabs".
 */
#pragma once

#include "convofs/sources/inventory.h"
#include "head.h"

/* Session.variant. */
enum {
    VARIANT_COMPOSER, /* the locator is the chat's id, as its keys have it */
    VARIANT_TAB,      /* the locator is DATABASE/HASH */
};

typedef struct {
    char *database;
    char *description; /* the path of workspace.json */
    guint64 files_stamp;
    gboolean is_unsettled; /* to be read again, even if its files look the same */

    Place place;
    GHashTable *heads;  /* of the chats that it lists */
    GHashTable *opened; /* a set of the ids of those that it had open */
    GHashTable *tabs;   /* id -> Head */
    GPtrArray *problems;
} Workspace;

/* Reads nothing yet. The database need not exist. */
Workspace *workspace_new(const char *database);
void workspace_free(Workspace *workspace);

/* Reads it if its files have changed, and returns whether it did. Leaves nothing open. */
gboolean workspace_refresh(Workspace *workspace);

/* Lists its tabs, and what could not be read. */
void workspace_list(const Workspace *workspace, Store *store, Inventory *inventory);

/* The path of the database that holds a tab, for g_free(). */
char *tab_database(const Session *session);
