#include "schema.h"

#include "decoder.h"

gboolean schema_read(Connection *connection, Schema *schema)
{
    *schema = (Schema){
        .has_message = connection_has(connection, "message", "data") &&
                       connection_has(connection, "part", "message_id"),
        .has_session_message = connection_has(connection, "session_message", "seq"),
        .has_sequence = connection_has(connection, "event_sequence", "aggregate_id"),
    };
    schema->has_session = connection_has(connection, "session", "project_id") &&
                          (schema->has_message || schema->has_session_message);
    schema->has_session_v2 =
        connection_has(connection, "session_v2", "project_id") && schema->has_session_message;
    return schema->has_session || schema->has_session_v2;
}

const char *schema_session_table(Generation generation)
{
    return generation == GENERATION_2 ? "session_v2" : "session";
}

const char *schema_column(Connection *connection, const char *table, const char *column)
{
    return connection_has(connection, table, column) ? column : "NULL";
}

Rows schema_query_session(Connection *connection, const Session *session, const char *column)
{
    const char *table = schema_session_table(session->variant);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE id = ?",
                                           schema_column(connection, table, column), table);
    return rows_query(connection, sql, "s", session->locator);
}

const Token *schema_parse_row(Rows *rows, Arena *arena)
{
    return rows_next(rows) ? token_parse_object(arena, rows_bytes(rows, 0), &rows->error) : NULL;
}

/* Outside git, a "project" is one directory or all of them, and has no checkout. */
static gboolean read_projects(Connection *connection, Checkouts *checkouts, gboolean with_sandboxes,
                              GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *sql = g_strdup_printf(
        "SELECT id, worktree, %s FROM project WHERE vcs IS NOT NULL",
        with_sandboxes ? schema_column(connection, "project", "sandboxes") : "NULL");
    g_auto(Rows) rows = rows_query(connection, sql, "");
    while (rows_next(&rows)) {
        const char *project = rows_string(&rows, 0);
        checkouts_add(checkouts, project, rows_string(&rows, 1), FALSE);
        if (!rows_is_null(&rows, 2))
            checkouts_add_sandboxes(checkouts, project, arena,
                                    token_parse(arena, rows_bytes(&rows, 2), NULL));
    }
    return rows_finish(&rows, error);
}

/* A directory with a `strategy` is a linked worktree; one without is a clone. */
static gboolean read_directories(Connection *connection, Checkouts *checkouts, const char *table,
                                 GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT project_id, directory, strategy IS NOT NULL FROM %s"
                        " WHERE project_id IN (SELECT id FROM project WHERE vcs IS NOT NULL)",
                        table);
    g_auto(Rows) rows = rows_query(connection, sql, "");
    while (rows_next(&rows))
        checkouts_add(checkouts, rows_string(&rows, 0), rows_string(&rows, 1),
                      rows_integer(&rows, 2) != 0);
    return rows_finish(&rows, error);
}

Checkouts *schema_read_checkouts(Connection *connection, GError **error)
{
    static const char *const TABLES[] = {"worktree", "project_directory"};
    g_autoptr(Checkouts) checkouts = checkouts_new();
    if (!connection_has(connection, "project", "vcs"))
        return g_steal_pointer(&checkouts);
    /* `sandboxes` may hold clones too, so it is the last resort. */
    gboolean needs_sandboxes = TRUE;
    for (gsize i = 0; i < G_N_ELEMENTS(TABLES); i++) {
        if (!connection_has(connection, TABLES[i], "strategy"))
            continue;
        if (!read_directories(connection, checkouts, TABLES[i], error))
            return NULL;
        needs_sandboxes = FALSE;
    }
    return read_projects(connection, checkouts, needs_sandboxes, error)
               ? g_steal_pointer(&checkouts)
               : NULL;
}

gboolean schema_read_import(Connection *connection, Import *import, GError **error)
{
    *import = (Import){.time = G_MAXINT64};
    if (!connection_has(connection, "kv", "time_created"))
        return TRUE;
    g_autoptr(Arena) arena = arena_new();
    g_auto(Rows) rows = rows_query(
        connection, "SELECT value, time_created FROM kv WHERE key = 'migration.v1-v2'", "");
    if (rows_next(&rows)) {
        const Token *progress = token_parse(arena, rows_bytes(&rows, 0), NULL);
        *import =
            (Import){rows_integer(&rows, 1), token_is(token_get(progress, "phase"), "completed")};
    }
    return rows_finish(&rows, error);
}

gboolean schema_has_moved_on(Connection *connection, const Import *import, Generation generation,
                             const char *session_id)
{
    const char *sql = generation == GENERATION_1
                          ? "SELECT 1 FROM message WHERE session_id = ? AND time_created > ?"
                            " AND id NOT IN (SELECT id FROM session_message)"
                          : "SELECT 1 FROM session_message WHERE session_id = ?"
                            " AND time_created > ? AND id NOT IN (SELECT id FROM message)"
                            " AND type IN ('user', 'assistant', 'shell', 'compaction')";
    g_auto(Rows) rows = rows_query(connection, sql, "si", session_id, import->time);
    return rows_next(&rows);
}
