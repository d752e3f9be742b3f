#include "state.h"

static gboolean state_parse(Arena *arena, Text bytes, const Token **value, GError **error)
{
    *value = NULL;
    if (!bytes.length || text_is(bytes, "null"))
        return TRUE;
    *value = token_parse(arena, bytes, error);
    return *value != NULL;
}

gboolean state_read_row(Connection *connection, const char *table, const char *key, Arena *arena,
                        StateRow *row, GError **error)
{
    *row = (StateRow){.table = table, .key = key};
    if (!connection_has(connection, table, NULL))
        return TRUE;
    const char *sql = g_str_equal(table, ITEM_TABLE)
                          ? "SELECT value FROM ItemTable WHERE key = ?"
                          : "SELECT value FROM cursorDiskKV WHERE key = ?";
    g_auto(Rows) rows = rows_query(connection, sql, "s", key);
    if (rows_next(&rows))
        row->bytes = text_copy(arena, rows_bytes(&rows, 0));
    return rows_finish(&rows, error) && state_parse(arena, row->bytes, &row->value, error);
}

gboolean state_read(Connection *connection, const char *key, Arena *arena, const Token **value,
                    GError **error)
{
    StateRow row;
    gboolean ok = state_read_row(connection, CHAT_TABLE, key, arena, &row, error);
    *value = row.value;
    return ok;
}

gboolean state_read_item(Connection *connection, const char *key, Arena *arena, const Token **value,
                         GError **error)
{
    StateRow row;
    gboolean ok = state_read_row(connection, ITEM_TABLE, key, arena, &row, error);
    *value = row.value;
    return ok;
}

gboolean state_has_value(Connection *connection, gint64 rowid)
{
    /* SQL's length() would load a text to count its characters. */
    sqlite3_blob *blob = NULL;
    int result =
        sqlite3_blob_open(connection->handle, "main", "cursorDiskKV", "value", rowid, 0, &blob);
    int size = sqlite3_blob_bytes(blob);
    sqlite3_blob_close(blob);
    /* SQLITE_ERROR stands for NULL. Any other failure is for whoever reads the row to report. */
    return result == SQLITE_OK ? size > 0 : result != SQLITE_ERROR;
}
