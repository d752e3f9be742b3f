/*
 * A row is known by all its values, which needs no knowledge of keys and notices any later change.
 * It gets its old rowid back if that is free, because some readers go by that order.
 */
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "row_changes.h"
#include "row_values.h"

typedef struct {
    Connection *connection;
    gboolean is_shared;
    guint columns;
    char *find; /* SQL, each with a parameter for every column, and perhaps one for the rowid */
    char *delete;
    char *insert;
} Table;

static void table_clear(Table *table)
{
    sqlite3_free(table->find);
    sqlite3_free(table->delete);
    sqlite3_free(table->insert);
}

/* A row of a full-text index has no key but its rowid, so it comes back there or not at all. */
static gboolean is_keyed_by_rowid(Connection *connection, const char *name)
{
    g_auto(Rows) rows = rows_query(
        connection, "SELECT 1 FROM sqlite_master WHERE name = ? AND rootpage = 0", "s", name);
    return rows_next(&rows);
}

static char *insert_sql(const char *name, const char *const *columns, gboolean has_rowid,
                        gboolean rowid_is_key)
{
    int count = (int)g_strv_length((char **)columns);
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "INSERT OR ABORT INTO \"%w\" (%s", name, has_rowid ? "rowid, " : "");
    for (int i = 0; i < count; i++)
        sqlite3_str_appendf(sql, "%s\"%w\"", i ? ", " : "", columns[i]);
    sqlite3_str_appendall(sql, ") VALUES (");
    if (rowid_is_key)
        sqlite3_str_appendf(sql, "?%d, ", count + 1);
    else if (has_rowid)
        sqlite3_str_appendf(
            sql, "(SELECT ?%d WHERE NOT EXISTS (SELECT 1 FROM \"%w\" WHERE rowid = ?%d)), ",
            count + 1, name, count + 1);
    for (int i = 0; i < count; i++)
        sqlite3_str_appendf(sql, "%s?%d", i ? ", " : "", i + 1);
    sqlite3_str_appendchar(sql, 1, ')');
    return sqlite3_str_finish(sql);
}

static Table table_of(Connection *connection, const char *name, const char *const *columns)
{
    /* With the table's name before it, a column that is gone is an error and not a string. */
    sqlite3_str *match = sqlite3_str_new(NULL);
    sqlite3_str_appendf(match, "FROM \"%w\" WHERE TRUE", name);
    for (const char *const *column = columns; *column; column++)
        sqlite3_str_appendf(match, " AND \"%w\".\"%w\" IS ?", name, *column);
    gboolean has_rowid = g_str_equal(rowid_column(connection, name), "rowid");
    gboolean rowid_is_key = has_rowid && is_keyed_by_rowid(connection, name);
    sqlite3_str_appendall(match, rowid_is_key ? " AND rowid = ?" : "");
    g_autoptr(SqlText) from = sqlite3_str_finish(match);
    return (Table){
        .connection = connection,
        .columns = g_strv_length((char **)columns),
        .find = sqlite3_mprintf("SELECT 1 %s", from),
        .delete = sqlite3_mprintf("DELETE %s", from),
        .insert = insert_sql(name, columns, has_rowid, rowid_is_key),
    };
}

/* Runs one of the table's statements on a stored row. `found` says whether it gave a row. */
static gboolean run_on_row(const Table *table, const char *sql, GVariant *row, gboolean *found,
                           GError **error)
{
    gboolean has_rowid = FALSE;
    gint64 rowid = 0;
    g_autoptr(GVariant) values = NULL;
    g_variant_get(row, "(mx@a" VALUE_TYPE ")", &has_rowid, &rowid, &values);
    if (g_variant_n_children(values) != table->columns)
        return error_set(error, EIO, "the entry in the trash is damaged");
    g_auto(Rows) rows = rows_query(table->connection, sql, "");
    bind_stored(&rows, 1, values);
    int rowid_parameter = (int)g_variant_n_children(values) + 1;
    if (sqlite3_bind_parameter_count(rows.statement) == rowid_parameter)
        sqlite3_bind_int64(rows.statement, rowid_parameter, rowid);
    *found = rows_next(&rows);
    return rows_finish(&rows, error);
}

static gboolean run_on_all(const Table *table, const char *sql, GVariant *rows, gboolean *all_found,
                           GError **error)
{
    *all_found = TRUE;
    for (gsize i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        gboolean found = FALSE;
        if (!run_on_row(table, sql, row, &found, error))
            return FALSE;
        *all_found &= found;
    }
    return TRUE;
}

static gboolean moved_on(GError **error)
{
    return error_set(error, ESTALE, "the session has changed since");
}

static gboolean put_back(const Table *table, GVariant *rows, GError **error)
{
    for (gsize i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        g_autoptr(GError) failure = NULL;
        gboolean is_there = FALSE;
        if (!run_on_row(table, table->find, row, &is_there, error))
            return FALSE;
        if (is_there || run_on_row(table, table->insert, row, &is_there, &failure))
            continue;
        if (error_code(failure) != EEXIST)
            return error_pass(error, failure);
        if (!table->is_shared)
            return moved_on(error);
    }
    return TRUE;
}

/* A TABLE_EDIT_TYPE. */
typedef struct {
    const char *name;
    Table table;
    const char *instead;
    GVariant *instead_values;
    GVariant *removed;
    GVariant *added;
} SavedEdit;

static SavedEdit saved_edit_at(Connection *connection, GVariant *edits, gsize index)
{
    SavedEdit edit = {0};
    gboolean is_shared = FALSE;
    g_autofree const char **columns = NULL;
    g_variant_get_child(edits, index, "(&s^a&sb&s@a" VALUE_TYPE "@a" ROW_TYPE "@a" ROW_TYPE ")",
                        &edit.name, &columns, &is_shared, &edit.instead, &edit.instead_values,
                        &edit.removed, &edit.added);
    edit.table = table_of(connection, edit.name, columns);
    edit.table.is_shared = is_shared;
    return edit;
}

static void saved_edit_clear(SavedEdit *edit)
{
    table_clear(&edit->table);
    g_variant_unref(edit->instead_values);
    g_variant_unref(edit->removed);
    g_variant_unref(edit->added);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedEdit, saved_edit_clear)

static gboolean undo_edit(const SavedEdit *edit, GError **error)
{
    const Table *table = &edit->table;
    gboolean found = FALSE;
    if (!run_on_all(table, table->find, edit->added, &found, error))
        return FALSE;
    if (found)
        return run_on_all(table, table->delete, edit->added, &found, error) &&
               put_back(table, edit->removed, error);
    /* What was added is not there: it was never committed, or is undone already, or has changed. */
    if (!run_on_all(table, table->find, edit->removed, &found, error))
        return FALSE;
    if (found || (table->is_shared && !*edit->instead))
        return TRUE;
    if (!table->is_shared)
        return moved_on(error);
    Rows rows = rows_query(table->connection, edit->instead, "");
    bind_stored(&rows, 1, edit->instead_values);
    return rows_run(rows, error);
}

static gboolean undo_edits(Connection *connection, GVariant *edits, GError **error)
{
    for (gsize i = g_variant_n_children(edits); i-- > 0;) {
        g_auto(SavedEdit) edit = saved_edit_at(connection, edits, i);
        if (!undo_edit(&edit, error))
            return FALSE;
    }
    return TRUE;
}

static gpointer row_key(const SavedEdit *edit, GVariant *row)
{
    return GSIZE_TO_POINTER(
        hash_bytes(hash_string(0, edit->name), g_variant_get_data(row), g_variant_get_size(row)));
}

/*
 * Whether every row is as it was before the first edit. Where edits built on each other, the later
 * ones cannot tell that from a change by someone else.
 */
static gboolean is_as_before(Connection *connection, GVariant *edits)
{
    g_autoptr(GHashTable) made = g_hash_table_new(NULL, NULL);
    for (gsize i = 0; i < g_variant_n_children(edits); i++) {
        g_auto(SavedEdit) edit = saved_edit_at(connection, edits, i);
        for (gsize k = 0; !edit.table.is_shared && k < g_variant_n_children(edit.removed); k++) {
            g_autoptr(GVariant) row = g_variant_get_child_value(edit.removed, k);
            gboolean found = g_hash_table_contains(made, row_key(&edit, row));
            if (!found && !(run_on_row(&edit.table, edit.table.find, row, &found, NULL) && found))
                return FALSE;
        }
        for (gsize k = 0; k < g_variant_n_children(edit.added); k++) {
            g_autoptr(GVariant) row = g_variant_get_child_value(edit.added, k);
            g_hash_table_add(made, row_key(&edit, row));
        }
    }
    return TRUE;
}

static gboolean rewrite_header(Connection *connection, GError **error)
{
    g_auto(Rows) rows = rows_query(connection, "PRAGMA user_version", "");
    g_autoptr(SqlText) same = sqlite3_mprintf("PRAGMA user_version = %d",
                                              rows_next(&rows) ? (int)rows_integer(&rows, 0) : 0);
    return rows_finish(&rows, error) && connection_run(connection, same, error);
}

gboolean row_undo(Connection *connection, GVariant *edits, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (!connection_run(connection, "SAVEPOINT undo", error))
        return FALSE;
    if (undo_edits(connection, edits, &failure) ||
        (error_code(failure) == ESTALE && connection_run(connection, "ROLLBACK TO undo", NULL) &&
         is_as_before(connection, edits)))
        return rewrite_header(connection, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
