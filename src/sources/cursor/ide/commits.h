/*
 * Where commits fell, told from keys alone. Cursor writes with INSERT OR REPLACE, so each row that
 * it writes gets a rowid above all others. Rowids mark change here, and are never identities.
 */
#pragma once

#include "state.h"

/* How a database looked last time. All zeroes before the first. */
typedef struct {
    gboolean is_set;
    gint64 top;      /* the highest rowid of cursorDiskKV */
    guint64 top_key; /* a hash of that row's key */
    guint64 items;   /* stands for the rows of ItemTable */
} Marks;

typedef enum {
    COMMIT_NONE,       /* no sign of a write, which may yet have edited or deleted rows */
    COMMIT_WRITTEN,    /* rows were written */
    COMMIT_RENUMBERED, /* the first look, or rowids have been given out afresh */
} Commit;

typedef void (*ChatVisitor)(const char *id, gpointer data);

/* Advances the marks, and visits each chat with a bubble or a chunk of its order written since. */
gboolean commits_since(Marks *marks, Connection *connection, ChatVisitor visit, gpointer data,
                       Commit *change, GError **error);

/* Visits every chat that has bubbles, at the cost of one seek each. */
gboolean commits_visit_all(Connection *connection, ChatVisitor visit, gpointer data,
                           GError **error);

/* A number that stands for a chat's bubbles and chunks as they now are; 0 where it has none. */
gboolean commits_digest(Connection *connection, const char *id, guint64 *digest, GError **error);
