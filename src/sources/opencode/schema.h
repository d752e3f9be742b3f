/*
 * What an OpenCode database holds. Its schema changes with most releases and it has no version
 * number, so tables and columns decide. Nothing here reads `event` or a table of credentials.
 */
#pragma once

#include "checkouts.h"
#include "convofs/base/rows.h"
#include "convofs/model/session.h"

/* A Session's variant. Its locator is its id. */
typedef enum {
    GENERATION_1,       /* session, message, part */
    GENERATION_2,       /* session_v2, session_message */
    GENERATION_PREVIEW, /* session, session_message */
} Generation;

/* An SQL condition on `session_message`: the other rows only note a change of settings. */
#define IS_SHOWN "type NOT IN ('agent-switched', 'model-switched', 'location-switched')"

typedef struct {
    gboolean has_session;
    gboolean has_session_v2;
    gboolean has_message;
    gboolean has_session_message;
    gboolean has_sequence;
} Schema;

/* FALSE for a database of some other program. */
gboolean schema_read(Connection *connection, Schema *schema);

const char *schema_session_table(Generation generation);

/* The column's name where the table has it, else "NULL". */
const char *schema_column(Connection *connection, const char *table, const char *column);

/* Selects one column of the session's own row. */
Rows schema_query_session(Connection *connection, const Session *session, const char *column);

/*
 * Steps to the next row and parses its first column in place, so the result lasts no longer than
 * that row. NULL where there is none, or with the query's error set.
 */
const Token *schema_parse_row(Rows *rows, Arena *arena);

Checkouts *schema_read_checkouts(Connection *connection, GError **error);

/* Version 2 copies the sessions of version 1 once, and leaves the originals. */
typedef struct {
    gint64 time; /* G_MAXINT64 where it has not started */
    gboolean is_complete;
} Import;

gboolean schema_read_import(Connection *connection, Import *import, GError **error);

/* Whether this generation has turns in a session that came after the import. */
gboolean schema_has_moved_on(Connection *connection, const Import *import, Generation generation,
                             const char *session_id);
