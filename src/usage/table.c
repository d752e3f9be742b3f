/*
 * SQL's length() loads a text to count its characters. A blob handle reads only the row's header,
 * so it sizes every value but the keys, which are short and come with the query.
 */
#include "table.h"

/* The lengths of cell and header, the rowid with its type, and the cell's pointer. */
#define INDEX_ENTRY_BYTES 8

static void column_clear(gpointer column)
{
    g_free(((Column *)column)->name);
}

static gboolean is_selected(const Table *table, const Column *column)
{
    return column->indexes || !table->has_rowid;
}

char *table_query(const Table *table, const char *owner)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "SELECT %s, %s", table->has_rowid ? "_rowid_" : "?1", owner);
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = &g_array_index(table->columns, Column, i);
        if (is_selected(table, column))
            sqlite3_str_appendf(sql, ", \"%w\"", column->name);
        else
            sqlite3_str_appendf(sql, ", iif(typeof(\"%w\") IN ('text', 'blob'), '', \"%w\")",
                                column->name, column->name);
    }
    sqlite3_str_appendf(sql, " FROM \"%w\" subject %s", table->name,
                        table->has_rowid ? "WHERE _rowid_ >= ?1 ORDER BY _rowid_" : "");
    return sqlite3_str_finish(sql);
}

gboolean table_read(Table *table, Connection *connection, const char *name, GError **error)
{
    *table = (Table){.name = g_intern_string(name),
                     .has_rowid = connection_has(connection, name, "_rowid_"),
                     .columns = g_array_new(FALSE, FALSE, sizeof(Column))};
    g_array_set_clear_func(table->columns, column_clear);
    g_auto(Rows) rows =
        rows_query(connection,
                   "WITH own AS (SELECT name FROM pragma_index_list(?1) WHERE ?2 OR origin != 'pk')"
                   " SELECT name, (SELECT count(*) FROM own, pragma_index_info(own.name) k"
                   " WHERE k.cid = c.cid), (SELECT count(*) FROM own) FROM pragma_table_info(?1) c",
                   "si", name, (gint64)table->has_rowid);
    while (rows_next(&rows)) {
        Column column = {g_strdup(rows_string(&rows, 0)), (guint)rows_integer(&rows, 1), NULL};
        g_array_append_val(table->columns, column);
        table->indexes = (guint)rows_integer(&rows, 2);
    }
    return rows_finish(&rows, error);
}

void table_pause(Table *table)
{
    for (guint i = 0; i < table->columns->len; i++)
        sqlite3_blob_close(g_steal_pointer(&g_array_index(table->columns, Column, i).blob));
}

void table_clear(Table *table)
{
    g_clear_pointer(&table->columns, g_array_unref);
}

static gint64 size_unloaded(const Table *table, Column *column, Rows *rows)
{
    gint64 rowid = rows_integer(rows, TABLE_ROWID);
    int result = column->blob ? sqlite3_blob_reopen(column->blob, rowid)
                              : sqlite3_blob_open(rows->connection->handle, "main", table->name,
                                                  column->name, rowid, 0, &column->blob);
    if (result == SQLITE_OK)
        return sqlite3_blob_bytes(column->blob);
    /* A column that was added since the row was written has its default, which is not stored. */
    if (result != SQLITE_ERROR && !rows->error)
        connection_fail(rows->connection, &rows->error);
    sqlite3_blob_close(g_steal_pointer(&column->blob));
    return 0;
}

static gint64 size_of_integer(gint64 number)
{
    guint bytes = (g_bit_storage((gulong)(number < 0 ? ~number : number)) + 8) / 8;
    return number == 0 || number == 1 ? 0 : bytes + (bytes > 4 && bytes % 2);
}

/* With its entry in the record's header. */
static gint64 size_of_value(const Table *table, Column *column, Rows *rows, int index,
                            gboolean is_loaded)
{
    int type = sqlite3_column_type(rows->statement, index);
    if (type == SQLITE_NULL)
        return 1;
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return 1 + size_of_integer(rows_integer(rows, index));
    gint64 size = is_loaded || is_selected(table, column)
                      ? sqlite3_column_bytes(rows->statement, index)
                      : size_unloaded(table, column, rows);
    return size + varint_size(2 * size + 13);
}

static RowSize size_row(Table *table, Rows *rows, int first, gboolean is_loaded)
{
    RowSize size = {1, (gint64)table->indexes * INDEX_ENTRY_BYTES};
    for (guint i = 0; i < table->columns->len; i++) {
        Column *column = &g_array_index(table->columns, Column, i);
        gint64 value = size_of_value(table, column, rows, first + (int)i, is_loaded);
        size.record += value;
        size.index_entries += value * column->indexes;
    }
    return size;
}

RowSize table_size_row(Table *table, Rows *rows)
{
    return size_row(table, rows, TABLE_VALUES, FALSE);
}

RowSize table_size_loaded_row(Table *table, Rows *rows)
{
    return size_row(table, rows, TABLE_ROWID + 1, TRUE);
}
