/*
 * The interface shows a paginated thread from a database, which has a copy of each item and the
 * byte offsets of turns and of how far the file has been read. With those stale it shows no new
 * turn.
 */
#include "projection.h"

#include "convofs/base/error.h"
#include "databases.h"
#include "holdings.h"

#define HISTORY_DATABASES "thread_history_*"
#define PROGRESS_TABLE "thread_history_projection_state"
#define DROPPED_ITEMS "(SELECT value ->> 0, value ->> 1 FROM json_each(?))"

static const char *const OFFSETS[] = {
    "thread_turns.rollout_byte_offset",
    "thread_turns.rollout_end_byte_offset",
    (PROGRESS_TABLE ".next_rollout_byte_offset"),
    NULL,
};

typedef struct {
    ChangeSet *set;
    const char *id;
    const Drops *drops;
    const char *items;
    gboolean is_found;
} Projection;

static gboolean remap_column(const Projection *projection, Snapshot *database, const char *table,
                             const char *column, GError **error)
{
    ChangeSet *set = projection->set;
    g_autofree char *select = g_strdup_printf(
        "SELECT %s FROM %s WHERE thread_id = ? AND %s NOT NULL", column, table, column);
    json_auto_t *moves = json_object();
    g_auto(Rows) rows = rows_query(database, select, "s", projection->id);
    while (rows_next(&rows)) {
        gint64 moved = drops_remap(projection->drops, rows_integer(&rows, 0));
        json_object_set_new(moves, rows_string(&rows, 0), json_integer(moved));
    }
    g_autofree char *assignment =
        g_strdup_printf("%s = coalesce(? ->> ('$.' || %s), %s)", column, column, column);
    changes_update_rows(set, table, changes_sql(set, assignment, "s", databases_json(set, moves)),
                        changes_sql(set, "thread_id = ?", "s", projection->id));
    return rows_finish(&rows, error);
}

static gboolean follow_history(Snapshot *database, gpointer data, GError **error)
{
    Projection *projection = data;
    ChangeSet *set = projection->set;
    projection->is_found = TRUE;
    changes_delete_rows(
        set, "thread_items",
        changes_sql(set, "thread_id = ? AND (rollout_ordinal, item_id) IN " DROPPED_ITEMS, "ss",
                    projection->id, projection->items))
        ->is_gradual = TRUE;
    g_auto(Rows) columns = databases_columns(database);
    while (rows_next(&columns)) {
        const char *table = rows_string(&columns, 0);
        const char *column = rows_string(&columns, 1);
        g_autofree char *name = g_strconcat(table, ".", column, NULL);
        if (!strstr(column, "byte_offset"))
            continue;
        if (!g_strv_contains(OFFSETS, name))
            return error_set(error, EROFS, "convofs does not know how to keep %s right", name);
        if (!remap_column(projection, database, table, column, error))
            return FALSE;
    }
    return rows_finish(&columns, error);
}

static gboolean follow_facts(Snapshot *database G_GNUC_UNUSED, gpointer data,
                             GError **error G_GNUC_UNUSED)
{
    const Projection *projection = data;
    ChangeSet *set = projection->set;
    changes_delete_rows(set, "facts",
                        changes_sql(set,
                                    "turn IN (SELECT id FROM turns WHERE rollout = ?) AND "
                                    "(ordinal, item_id) IN " DROPPED_ITEMS,
                                    "ss", projection->id, projection->items))
        ->is_shared = TRUE;
    return TRUE;
}

gboolean projection_follow(const Store *store, const Rollout *rollout, const Drops *drops,
                           ChangeSet *set, GError **error)
{
    Projection projection = {set, rollout->id, drops, databases_json(set, drops->items), FALSE};
    if (!databases_visit(store, "turn_metadata_*", set, follow_facts, &projection, error) ||
        !databases_visit(store, HISTORY_DATABASES, set, follow_history, &projection, error))
        return FALSE;
    g_autofree char *directory = codex_database_directory(store);
    return projection.is_found ||
           error_set(error, EROFS,
                     "the thread_history database, which must change with it, is not in %s; if it "
                     "was moved, set " DATABASE_VARIABLE " and mount without --home or --source",
                     directory);
}

typedef struct {
    ChangeSet *set;
    const char *id;
    Cut end;
} Rewind;

/* The update changes nothing, and is there for its undo. */
static gboolean add_rewind(Snapshot *database G_GNUC_UNUSED, gpointer data,
                           GError **error G_GNUC_UNUSED)
{
    const Rewind *rewind = data;
    ChangeSet *set = rewind->set;
    Change *guard =
        changes_update_rows(set, PROGRESS_TABLE, changes_sql(set, "thread_id = thread_id", ""),
                            changes_sql(set, "thread_id = ?", "s", rewind->id));
    guard->is_shared = TRUE;
    guard->undo_instead = changes_sql(
        set,
        "UPDATE " PROGRESS_TABLE " SET next_rollout_byte_offset = ?, next_rollout_ordinal = ? "
        "WHERE thread_id = ? AND next_rollout_byte_offset > ?",
        "iisi", rewind->end.offset, rewind->end.ordinal, rewind->id, rewind->end.offset);
    return TRUE;
}

gboolean projection_allow_rewind(const Store *store, const Rollout *rollout, Cut end,
                                 ChangeSet *set, GError **error)
{
    return databases_visit(store, HISTORY_DATABASES, set, add_rewind,
                           &(Rewind){set, rollout->id, end}, error);
}
