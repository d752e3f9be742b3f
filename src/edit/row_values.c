#include "row_values.h"

/* A cell's header and pointer, and its entries in an index or two. */
#define ROW_OVERHEAD_BYTES 24

static void bind_bytes(Rows *rows, int index, int type, Text bytes)
{
    const char *data = bytes.data ? bytes.data : "";
    if (type == SQLITE_TEXT)
        sqlite3_bind_text64(rows->statement, index, data, bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    else
        sqlite3_bind_blob64(rows->statement, index, data, bytes.length, SQLITE_STATIC);
}

static int sqlite_type(const SqlValue *value)
{
    switch (value->type) {
    case 'i':
        return SQLITE_INTEGER;
    case 't':
        return SQLITE_TEXT;
    case 'b':
        return SQLITE_BLOB;
    default:
        return SQLITE_NULL;
    }
}

static int bind_sql(Rows *rows, int index, const Sql *sql)
{
    for (guint i = 0; sql && rows->statement && i < sql->count; i++, index++) {
        int type = sqlite_type(&sql->values[i]);
        if (type == SQLITE_INTEGER)
            sqlite3_bind_int64(rows->statement, index, sql->values[i].integer);
        else if (type == SQLITE_NULL)
            sqlite3_bind_null(rows->statement, index);
        else
            bind_bytes(rows, index, type, sql->values[i].bytes);
    }
    return index;
}

Rows query_with(Connection *connection, const char *text, const Sql *first, const Sql *second)
{
    Rows rows = rows_query(connection, text, "");
    bind_sql(&rows, bind_sql(&rows, 1, first), second);
    return rows;
}

/* A number's eight bytes, which are stored little-endian. */
typedef union {
    guint64 bits;
    gint64 integer;
    double real;
} Number;

static void bind_value(Rows *rows, int index, int type, Text bytes)
{
    Number number = {0};
    if (bytes.length == sizeof number)
        memcpy(&number, bytes.data, sizeof number);
    number.bits = GUINT64_FROM_LE(number.bits);
    if (type == SQLITE_INTEGER)
        sqlite3_bind_int64(rows->statement, index, number.integer);
    else if (type == SQLITE_FLOAT)
        sqlite3_bind_double(rows->statement, index, number.real);
    else if (type == SQLITE_NULL)
        sqlite3_bind_null(rows->statement, index);
    else
        bind_bytes(rows, index, type, bytes);
}

void bind_stored(Rows *rows, int index, GVariant *values)
{
    GVariantIter iterator;
    g_variant_iter_init(&iterator, values);
    guint8 type = 0;
    GVariant *bytes = NULL;
    /* A damaged entry may have too few values, and those of the last use are freed. */
    if (rows->statement)
        sqlite3_clear_bindings(rows->statement);
    while (rows->statement && g_variant_iter_loop(&iterator, "(y@ay)", &type, &bytes))
        bind_value(rows, index++, type, text_of_variant(bytes));
}

const char *rowid_column(Connection *connection, const char *table)
{
    return connection_has(connection, table, "rowid") ? "rowid" : "NULL";
}

GVariant *store_column_names(const Rows *rows)
{
    GVariantBuilder names;
    g_variant_builder_init(&names, G_VARIANT_TYPE_STRING_ARRAY);
    for (int column = 1; column < sqlite3_column_count(rows->statement); column++)
        g_variant_builder_add_value(&names, g_variant_new_take_string(g_utf8_make_valid(
                                                sqlite3_column_name(rows->statement, column), -1)));
    return g_variant_builder_end(&names);
}

static GVariant *store_value(int type, Number number, Text bytes)
{
    number.bits = GUINT64_TO_LE(number.bits);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        bytes = (Text){(const char *)&number, sizeof number};
    /* Serialised, the pair is one member after the other: a third of the work of building it. */
    char *pair = g_malloc(1 + bytes.length);
    pair[0] = (char)type;
    if (bytes.length)
        memcpy(pair + 1, bytes.data, bytes.length);
    return g_variant_new_from_data(G_VARIANT_TYPE(VALUE_TYPE), pair, 1 + bytes.length, TRUE, g_free,
                                   pair);
}

static GVariant *store_column(const Rows *rows, int column)
{
    int type = sqlite3_column_type(rows->statement, column);
    if (type == SQLITE_INTEGER)
        return store_value(type, (Number){.integer = rows_integer(rows, column)}, (Text){0});
    if (type == SQLITE_FLOAT)
        return store_value(type, (Number){.real = sqlite3_column_double(rows->statement, column)},
                           (Text){0});
    return store_value(type, (Number){0}, rows_bytes(rows, column));
}

GVariant *store_row(const Rows *rows)
{
    GVariantBuilder values;
    g_variant_builder_init(&values, G_VARIANT_TYPE("a" VALUE_TYPE));
    for (int column = 1; column < sqlite3_column_count(rows->statement); column++)
        g_variant_builder_add_value(&values, store_column(rows, column));
    return g_variant_new("(mx@a" VALUE_TYPE ")", !rows_is_null(rows, 0), rows_integer(rows, 0),
                         g_variant_builder_end(&values));
}

gsize row_size(const Rows *rows)
{
    gsize size = ROW_OVERHEAD_BYTES;
    for (int column = 1; column < sqlite3_column_count(rows->statement); column++) {
        int type = sqlite3_column_type(rows->statement, column);
        size += type == SQLITE_TEXT || type == SQLITE_BLOB ? rows_bytes(rows, column).length
                                                           : sizeof(guint32);
    }
    return size;
}

GVariant *store_sql_values(const Sql *sql)
{
    GVariantBuilder values;
    g_variant_builder_init(&values, G_VARIANT_TYPE("a" VALUE_TYPE));
    for (guint i = 0; i < sql->count; i++) {
        const SqlValue *value = &sql->values[i];
        g_variant_builder_add_value(
            &values,
            store_value(sqlite_type(value), (Number){.integer = value->integer}, value->bytes));
    }
    return g_variant_builder_end(&values);
}
