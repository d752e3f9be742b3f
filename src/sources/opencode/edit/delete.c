/*
 * The client deletes a session's own rows and lets foreign keys take the rest. The same keys are
 * followed here, so a table that a later release adds is covered, but a little at a time.
 */
#include "convofs/base/error.h"
#include "database.h"
#include "files.h"

#define MAX_OWNED 256

/* With these rows gone, the client neither lists the session nor has cause to wake it. */
static const struct {
    const char *table;
    const char *column;
} HEADS[] = {
    {"session", "id"},          {"session_v2", "id"},  {"event_sequence", "aggregate_id"},
    {"schedule", "session_id"}, {"job", "session_id"}, {"job", "child_session_id"},
};

/* The rows of a table that belong to a session. */
typedef struct {
    const char *table;
    const char *condition; /* its one parameter is the session's id */
    const char *id_column; /* set for a head */
} Owned;

/* Takes SQL from sqlite3_mprintf(). */
static const char *keep(const Draft *draft, char *sql)
{
    const char *kept = text_copy(draft->set->arena, text_of(sql)).data;
    sqlite3_free(sql);
    return kept;
}

/* A head's row is gone by the time that its dependents go, so they must hold the id themselves. */
static const char *condition_below(const Draft *draft, const Owned *parent, const char *from,
                                   const char *to)
{
    if (!parent->id_column)
        return keep(draft, sqlite3_mprintf("\"%w\" IN (SELECT \"%w\" FROM \"%w\" WHERE %s)", from,
                                           to, parent->table, parent->condition));
    return g_strcmp0(to, parent->id_column) == 0 ? keep(draft, sqlite3_mprintf("\"%w\" = ?", from))
                                                 : NULL;
}

static gboolean add_dependents(const Draft *draft, Owned parent, GArray *owned, GError **error)
{
    g_auto(Rows) keys = rows_query(
        draft->snapshot,
        "SELECT t.name, k.\"from\", coalesce(k.\"to\", (SELECT name FROM pragma_table_info(?1)"
        " WHERE pk)), k.on_delete = 'CASCADE' AND k.seq = 0"
        " FROM sqlite_schema t, pragma_foreign_key_list(t.name) k"
        " WHERE t.type = 'table' AND k.\"table\" = ?1 COLLATE NOCASE",
        "s", parent.table);
    while (rows_next(&keys)) {
        Owned child = {
            .table = text_copy(draft->set->arena, rows_bytes(&keys, 0)).data,
            .condition =
                condition_below(draft, &parent, rows_string(&keys, 1), rows_string(&keys, 2)),
        };
        if (!rows_integer(&keys, 3) || !child.condition || owned->len == MAX_OWNED)
            return error_set(error, EROFS, "convofs does not know how the table %s depends on %s",
                             child.table, parent.table);
        g_array_append_val(owned, child);
    }
    return rows_finish(&keys, error);
}

/* The heads come first, and each of the others after the rows by which it is found. */
static GArray *find_owned(const Draft *draft, GError **error)
{
    g_autoptr(GArray) owned = g_array_new(FALSE, FALSE, sizeof(Owned));
    for (gsize i = 0; i < G_N_ELEMENTS(HEADS); i++) {
        Owned head = {HEADS[i].table, keep(draft, sqlite3_mprintf("%s = ?", HEADS[i].column)),
                      HEADS[i].column};
        if (connection_has(draft->snapshot, head.table, head.id_column))
            g_array_append_val(owned, head);
    }
    for (guint i = 0; i < owned->len; i++) {
        if (!add_dependents(draft, g_array_index(owned, Owned, i), owned, error))
            return NULL;
    }
    return g_steal_pointer(&owned);
}

/* Sub-sessions that version 2 has deleted are still in the tables of version 1, but not listed. */
static gboolean add_leftover_children(const Draft *draft, GPtrArray *ids, GError **error)
{
    Import import;
    if (!schema_read_import(draft->snapshot, &import, error))
        return FALSE;
    for (guint i = 0; import.is_complete && i < ids->len; i++) {
        g_auto(Rows) rows =
            rows_query(draft->snapshot,
                       "SELECT id FROM session WHERE parent_id = ? AND"
                       " time_created <= ? AND id NOT IN (SELECT id FROM session_v2)",
                       "si", ids->pdata[i], import.time);
        while (rows_next(&rows)) {
            const char *id = rows_string(&rows, 0);
            if (id && !g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL))
                g_ptr_array_add(ids, g_strdup(id));
        }
        if (!rows_finish(&rows, error))
            return FALSE;
    }
    return TRUE;
}

static void delete_heads(const Draft *draft, const GArray *owned, const char *id)
{
    for (guint i = 0; i < owned->len && g_array_index(owned, Owned, i).id_column; i++) {
        const Owned *head = &g_array_index(owned, Owned, i);
        changes_delete_rows(draft->set, head->table,
                            changes_sql(draft->set, head->condition, "s", id));
    }
}

/* A child that was made meanwhile would be left with no parent. */
static void require_no_children(const Draft *draft, Generation generation, const char *id)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM %s WHERE parent_id = ?)",
                        schema_session_table(generation));
    changes_require(draft->set, changes_sql(draft->set, sql, "s", id));
}

static void hide_sessions(const Draft *draft, const GArray *owned, const GPtrArray *ids)
{
    for (guint i = 0; i < ids->len; i++)
        delete_heads(draft, owned, ids->pdata[i]);
    for (guint i = 0; i < ids->len; i++) {
        if (draft->schema.has_session)
            require_no_children(draft, GENERATION_1, ids->pdata[i]);
        if (draft->schema.has_session_v2)
            require_no_children(draft, GENERATION_2, ids->pdata[i]);
    }
}

static gboolean release_blobs(Draft *draft, const char *id, GError **error)
{
    if (!connection_has(draft->snapshot, "blob_ref", "hash"))
        return TRUE;
    g_auto(Rows) rows = rows_query(
        draft->snapshot, "SELECT message_id, hash FROM blob_ref WHERE session_id = ?", "s", id);
    while (rows_next(&rows)) {
        changes_allow_commit(draft->set);
        draft_release_blob(draft, id, rows_string(&rows, 0), rows_string(&rows, 1));
    }
    return rows_finish(&rows, error);
}

static void delete_dependents(const Draft *draft, const GArray *owned, const char *id)
{
    for (guint i = owned->len; i-- > 0 && !g_array_index(owned, Owned, i).id_column;) {
        const Owned *rows = &g_array_index(owned, Owned, i);
        changes_allow_commit(draft->set);
        changes_delete_rows(draft->set, rows->table,
                            changes_sql(draft->set, rows->condition, "s", id))
            ->is_gradual = TRUE;
    }
}

static gboolean leave_share(const Draft *draft, const Session *session, GError **error)
{
    g_auto(Rows) rows = schema_query_session(draft->snapshot, session, "share_url");
    if (rows_next(&rows) && rows_bytes(&rows, 0).length)
        changes_leave(draft->set, "the copy that was shared at %s", rows_string(&rows, 0));
    return rows_finish(&rows, error);
}

static GPtrArray *collect_ids(const Draft *draft, const GPtrArray *sessions, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < sessions->len; i++) {
        const Session *session = sessions->pdata[i];
        g_ptr_array_add(ids, g_strdup(session->locator));
        if (!leave_share(draft, session, error) || !draft_leave_forks(draft, session, error))
            return NULL;
    }
    gboolean has_both = draft->schema.has_session && draft->schema.has_session_v2;
    return !has_both || add_leftover_children(draft, ids, error) ? g_steal_pointer(&ids) : NULL;
}

gboolean tables_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error)
{
    const Session *head = sessions->pdata[0];
    g_auto(Draft) draft = {0};
    if (!draft_start(&draft, head->store, set, error))
        return FALSE;
    g_autoptr(GArray) owned = find_owned(&draft, error);
    g_autoptr(GPtrArray) ids = owned ? collect_ids(&draft, sessions, error) : NULL;
    if (!ids)
        return FALSE;
    hide_sessions(&draft, owned, ids);
    for (guint i = 0; i < ids->len; i++) {
        if (!release_blobs(&draft, ids->pdata[i], error) ||
            !draft_claim_outputs(&draft, ids->pdata[i], error))
            return FALSE;
        delete_dependents(&draft, owned, ids->pdata[i]);
    }
    g_auto(TreeEdit) leftover = tree_edit_beside(head->store, set);
    for (guint i = 0; i < ids->len; i++)
        tree_edit_delete(&leftover, ids->pdata[i]);
    if (head->parent_id)
        changes_leave(set, "the request and answer in its parent, %s", head->parent_id);
    return draft_remove_outputs(&draft, error);
}
