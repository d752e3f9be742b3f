#include "database.h"

#include "../opencode.h"
#include "convofs/base/error.h"

/* Where messages have their content, and the column that names the message. */
static const struct {
    const char *table;
    const char *message;
} CONTENT[] = {{"part", "message_id"}, {"session_message", "id"}, {"session_part", "message_id"}};

/* Edits run with triggers off, so whatever one keeps up to date would fall behind. */
static gboolean check_no_triggers(Connection *connection, GError **error)
{
    g_auto(Rows) rows =
        rows_query(connection, "SELECT name FROM sqlite_schema WHERE type = 'trigger'", "");
    if (rows_next(&rows))
        return error_set(error, EROFS, "the database has a trigger, %s, that convofs does not know",
                         rows_string(&rows, 0));
    return rows_finish(&rows, error);
}

gboolean draft_start(Draft *draft, const Store *store, ChangeSet *set, GError **error)
{
    *draft = (Draft){
        .set = set,
        .snapshot = database_snapshot(((const DatabaseStore *)store)->database, error),
        .outputs = outputs_start(store),
        .going = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (!draft->snapshot)
        return FALSE;
    if (!schema_read(draft->snapshot, &draft->schema))
        return error_set(error, EROFS, "the database has no tables of OpenCode's sessions");
    changes_use_database(set, store->path);
    return check_no_triggers(draft->snapshot, error);
}

void draft_clear(Draft *draft)
{
    g_clear_pointer(&draft->going, g_hash_table_unref);
    outputs_clear(&draft->outputs);
    g_clear_pointer(&draft->snapshot, snapshot_end);
}

/* `json` is NULL for a value past the size limit. */
typedef void (*ContentVisit)(Draft *draft, const char *message_id, const Text *json,
                             gint64 created);

/* Values are fetched singly, so that one past the size limit can be passed over. */
static gboolean visit_table(Draft *draft, gsize table, const char *session_id, ContentVisit visit,
                            GError **error)
{
    g_autofree char *list = g_strdup_printf("SELECT rowid, %s FROM %s WHERE session_id = ?",
                                            CONTENT[table].message, CONTENT[table].table);
    g_autofree char *fetch =
        g_strdup_printf("SELECT data, time_created FROM %s WHERE rowid = ?", CONTENT[table].table);
    g_auto(Rows) rows = rows_query(draft->snapshot, list, "s", session_id);
    while (rows_next(&rows)) {
        g_auto(Rows) row = rows_query(draft->snapshot, fetch, "i", rows_integer(&rows, 0));
        if (rows_next(&row))
            visit(draft, rows_string(&rows, 1), (Text[]){rows_bytes(&row, 0)},
                  rows_integer(&row, 1));
        else if (error_is_bad_record(row.error))
            visit(draft, rows_string(&rows, 1), NULL, 0);
        else if (!rows_finish(&row, error))
            return FALSE;
    }
    return rows_finish(&rows, error);
}

static gboolean visit_content(Draft *draft, const char *session_id, ContentVisit visit,
                              GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(CONTENT); i++) {
        if (connection_has(draft->snapshot, CONTENT[i].table, "data") &&
            !visit_table(draft, i, session_id, visit, error))
            return FALSE;
    }
    return TRUE;
}

static void claim(Draft *draft, const char *message_id G_GNUC_UNUSED, const Text *json,
                  gint64 created)
{
    if (json)
        outputs_claim(&draft->outputs, *json, created);
}

gboolean draft_claim_outputs(Draft *draft, const char *session_id, GError **error)
{
    g_hash_table_add(draft->going, g_strdup(session_id));
    return visit_content(draft, session_id, claim, error);
}

static void spare(Draft *draft, const char *message_id, const Text *json,
                  gint64 created G_GNUC_UNUSED)
{
    if (!json)
        outputs_spare_all(&draft->outputs, draft->set);
    else if (!message_id || !g_hash_table_contains(draft->going, message_id))
        outputs_spare(&draft->outputs, *json, draft->set);
}

/* Outputs last for a week, so this seldom reads more than that week's sessions. */
static gboolean spare_named_in(Draft *draft, Generation generation, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT id FROM %s WHERE time_updated >= ? AND id IS NOT NULL",
                        schema_session_table(generation));
    g_auto(Rows) rows = rows_query(draft->snapshot, sql, "i", draft->outputs.since);
    while (!outputs_are_empty(&draft->outputs) && rows_next(&rows)) {
        const char *id = rows_string(&rows, 0);
        if (!g_hash_table_contains(draft->going, id) && !visit_content(draft, id, spare, error))
            return FALSE;
    }
    return rows_finish(&rows, error);
}

gboolean draft_remove_outputs(Draft *draft, GError **error)
{
    if ((draft->schema.has_session && !spare_named_in(draft, GENERATION_1, error)) ||
        (draft->schema.has_session_v2 && !spare_named_in(draft, GENERATION_2, error)))
        return FALSE;
    outputs_describe_removal(&draft->outputs, draft->set);
    return TRUE;
}

/* Version 1 keeps no link, but a copied message keeps its time, which is before its session's. */
gboolean draft_leave_forks(const Draft *draft, const Session *session, GError **error)
{
    if (!draft->set->is_erasing)
        return TRUE;
    const char *messages = session->variant == GENERATION_1 ? "message" : "session_message";
    g_autofree char *sql = g_strdup_printf(
        "SELECT s.id FROM (SELECT min(time_created) AS first FROM %s WHERE session_id = ?1), %s s"
        " WHERE s.id <> ?1 AND max(s.time_created, ?2) > first"
        " AND EXISTS (SELECT 1 FROM %s WHERE session_id = s.id AND time_created = first)",
        messages, schema_session_table(session->variant), messages);
    g_auto(Rows) rows = rows_query(draft->snapshot, sql, "si", session->locator, session->created);
    while (rows_next(&rows))
        changes_leave(draft->set, "the messages that %s shares with %s through a fork",
                      rows_string(&rows, 0), session->id);
    return rows_finish(&rows, error);
}

void draft_release_blob(Draft *draft, const char *session_id, const char *message_id,
                        const char *hash)
{
    ChangeSet *set = draft->set;
    changes_delete_rows(set, "blob_ref",
                        changes_sql(set, "session_id = ? AND message_id = ? AND hash = ?", "sss",
                                    session_id, message_id, hash));
    Sql unused =
        changes_sql(set,
                    "hash = ? AND NOT EXISTS (SELECT 1 FROM blob_ref WHERE hash = blob.hash"
                    " AND (session_id, message_id) <> (?, ?))",
                    "sss", hash, session_id, message_id);
    changes_delete_rows(set, "blob", unused)->is_shared = TRUE;
    /* A blob that stays now may go with its other users before this edit is undone. */
    changes_save_rows(set, "blob", changes_sql(set, "hash = ?", "s", hash))->is_shared = TRUE;
}

static void note_edit(Store *store, const char *id)
{
    edited_add(((DatabaseStore *)store)->edited, id);
}

const Editing opencode_database_editing = {
    .check_idle = tables_check_idle,
    .describe_delete = tables_describe_delete,
    .describe_strip = tables_describe_strip,
    .describe_compact = tables_describe_compact,
    .note_edit = note_edit,
    .has_waiting_input = tables_has_waiting_input,
    .check_native_compact = service_check,
    .native_compact = service_compact,
};
