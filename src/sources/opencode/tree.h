/*
 * The JSON tree that OpenCode kept before it had a database, with a file for everything:
 *
 *     project/PROJECT.json  session/PROJECT/SESSION.json  message/SESSION/MESSAGE.json
 *     part/MESSAGE/PART.json
 *
 * Ids are taken from the files' names and never from their content, so none can lead elsewhere. A
 * Session's locator is the path of its file below the root.
 */
#pragma once

#include "convofs/base/fileset.h"
#include "decoder.h"
#include "edited.h"

typedef struct {
    Store store;
    SideFiles *side_files;
    Edited *edited;
    gboolean had_database;  /* when it was opened, so the user asked for the tree by name */
    gboolean is_superseded; /* a database has appeared since */
    gboolean is_stale;      /* changed since its sessions were listed */
    FileSet *files;         /* projects and sessions only */
    GHashTable *live;       /* for the listing: session id -> what is being watched in it */
} TreeStore;

/* tree_files.c */

typedef struct {
    char *id;
    guint64 stamp;
    gint64 time; /* its mtime, until the caller knows better */
} TreeFile;

/* The files of `kind`/`owner`, in the order of their ids. A missing directory has none. */
GArray *tree_list_files(const Store *store, const char *kind, const char *owner, GError **error);

/* Puts such files in the order of their times, and then of their ids. */
void tree_sort_by_time(GArray *files);

/* Differs when a file is added to or taken from the session's messages. */
guint64 tree_messages_stamp(const Store *store, const char *session_id);

/* Differs when any part of the message does. */
guint64 tree_parts_stamp(const Store *store, const char *message_id);

/* Parses the file at this path below the root. ESTALE where it is gone. */
const Token *tree_read(const Store *store, Arena *arena, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* tree_listing.c */

void tree_listing_start(TreeStore *store, const char *path);
gboolean tree_list(Store *base, Inventory *inventory, GError **error);

/* tree.c */

gboolean tree_has_database_beside(const char *path);
gboolean tree_decode(const Session *session, const Record *record, Step *step, GError **error);

/* Of TreeFile, in the client's order. It reads each one. */
GArray *tree_list_messages(const Session *session, GError **error);
