/*
 * No foreign key ties `event` to a session, so a deletion by any other program leaves the whole
 * log. Messages that have lost their session are the only copy of a conversation, and stay.
 */
#include "convofs/base/error.h"
#include "convofs/sources/row_rules.h"
#include "tables.h"

static const RowClass EVENTS = {"event logs of deleted sessions", .is_orphan = TRUE};
static const RowClass UNUSED_BLOBS = {"attachments that no message has", .is_orphan = TRUE,
                                      .may_be_restored_to = TRUE};
static const RowClass SHARED_BLOBS = {.what = "attachments of several sessions"};
static const RowClass UNLISTED = {.what = "messages of sessions that are no longer listed"};

/* Asks every table that could know the session, and so also those of a later release. */
static char *is_forgotten(Connection *connection, GError **error)
{
    g_auto(Rows) rows = rows_query(
        connection,
        "SELECT group_concat(printf(' AND NOT EXISTS (SELECT 1 FROM \"%w\" o"
        " WHERE o.%s = subject.aggregate_id)', t.name, c.name), '')"
        " FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.rootpage AND"
        " t.type = 'table' AND (c.name = 'session_id' OR c.name = 'id' AND t.name GLOB 'session*'"
        " OR c.name = 'aggregate_id' AND t.name NOT IN ('event', 'event_sequence'))",
        "");
    char *where = rows_next(&rows)
                      ? g_strconcat("aggregate_id GLOB 'ses_*'", rows_string(&rows, 0), NULL)
                      : NULL;
    rows_finish(&rows, error);
    return where;
}

static void add_blobs(Connection *connection, GArray *rules)
{
    static const char OWNER[] = "(SELECT min(session_id) FROM blob_ref r WHERE r.hash = "
                                "subject.hash HAVING min(session_id) = max(session_id))";
    if (!connection_has(connection, "blob_ref", "hash"))
        return;
    char *is_unused = g_strconcat(
        "NOT EXISTS (SELECT 1 FROM blob_ref r WHERE r.hash = subject.hash)",
        connection_has(connection, "session_inbox", "payload")
            ? " AND NOT EXISTS (SELECT 1 FROM session_inbox WHERE instr(payload, subject.hash))"
            : "",
        NULL);
    row_rules_add(rules, (RowRule){"blob", is_unused, &UNUSED_BLOBS, OWNER});
    row_rules_add(rules, (RowRule){"blob", g_strdup("TRUE"), &SHARED_BLOBS, NULL});
}

gboolean tables_classify_rows(Connection *connection, GArray *rules, GError **error)
{
    static const char *const HISTORY[] = {"event", "message", "part", "session_message",
                                          "session_part"};
    Schema schema;
    if (!schema_read(connection, &schema))
        return error_set(error, EROFS, "its tables are not those of any known OpenCode");
    g_autofree char *where = is_forgotten(connection, error);
    if (!where)
        return FALSE;
    if (connection_has(connection, "event", "aggregate_id") &&
        connection_has(connection, "event_sequence", "aggregate_id")) {
        row_rules_add(rules, (RowRule){"event", g_strdup(where), &EVENTS, NULL});
        row_rules_add(rules, (RowRule){"event_sequence", g_strdup(where), &EVENTS, NULL});
    }
    add_blobs(connection, rules);
    for (gsize i = 0; i < G_N_ELEMENTS(HISTORY); i++)
        row_rules_add(rules, (RowRule){HISTORY[i], g_strdup("TRUE"), &UNLISTED, NULL});
    return TRUE;
}
