/* Every value of every table, read by key in short transactions. */
#include <unistd.h>

#include "../row_changes.h"
#include "../row_values.h"
#include "convofs/base/database.h"
#include "site.h"

#define BATCH_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    char *name;
    gboolean is_key;
} Column;

/* Each row of `select` is the key, a reason why the row is fixed or NULL, and the columns. */
typedef struct {
    Site *site;
    Connection *connection;
    const char *name;
    GArray *columns;
    GString *key;   /* the SQL of its columns */
    GString *slots; /* a "?" for each */
    int key_count;
    GString *select;
    GPtrArray *latest; /* of sqlite3_value: the key of the last row read */
    Arena *arena;
} Table;

static void column_clear(gpointer column)
{
    g_free(((Column *)column)->name);
}

static void table_clear(Table *table)
{
    g_array_unref(table->columns);
    g_string_free(table->key, TRUE);
    g_string_free(table->slots, TRUE);
    g_string_free(table->select, TRUE);
    g_ptr_array_unref(table->latest);
    arena_free(table->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

static void append_name(GString *list, const char *name)
{
    g_autoptr(SqlText) quoted = sqlite3_mprintf("%s\"%w\"", list->len ? ", " : "", name);
    g_string_append(list, quoted);
}

static void add_to_key(Table *table, const char *name)
{
    append_name(table->key, name);
    g_string_append(table->slots, table->key_count++ ? ", ?" : "?");
}

static void append_reason(const Table *table, const RowSet *rows, const char *why)
{
    for (; rows && rows->table; rows++) {
        if (g_str_equal(rows->table, table->name))
            g_string_append_printf(table->select, " WHEN %s THEN '%s'",
                                   rows->where ? rows->where : "1", why);
    }
}

static gboolean describe_table(Table *table, gboolean has_rowid, GError **error)
{
    g_auto(Rows) rows = rows_query(table->connection, "SELECT name, pk FROM pragma_table_info(?)",
                                   "s", table->name);
    while (rows_next(&rows)) {
        Column column = {g_strdup(rows_string(&rows, 0)), rows_integer(&rows, 1) > 0};
        g_array_append_val(table->columns, column);
        if (column.is_key && !has_rowid)
            add_to_key(table, column.name);
    }
    if (has_rowid)
        add_to_key(table, "_rowid_");
    g_string_printf(table->select, "SELECT %s, CASE WHEN 0 THEN NULL", table->key->str);
    append_reason(table, table->site->conventions->credentials, "it is a sign-in of the agent");
    append_reason(table, table->site->conventions->addressed,
                  "it is in a blob that is named by its content");
    g_string_append(table->select, " END");
    for (guint i = 0; i < table->columns->len; i++)
        append_name(table->select, g_array_index(table->columns, Column, i).name);
    g_autoptr(SqlText) from = sqlite3_mprintf(" FROM \"%w\"", table->name);
    g_string_append(table->select, from);
    return rows_finish(&rows, error);
}

static void bind_latest(const Table *table, const Rows *rows, int first)
{
    for (guint i = 0; rows->statement && i < table->latest->len; i++)
        sqlite3_bind_value(rows->statement, first + (int)i, table->latest->pdata[i]);
}

static Rows select_rest(const Table *table)
{
    g_autofree char *after =
        g_strdup_printf("WHERE (%s) > (%s)", table->key->str, table->slots->str);
    g_autofree char *sql = g_strdup_printf("%s %s ORDER BY %s", table->select->str,
                                           table->latest->len ? after : "", table->key->str);
    Rows rows = rows_query(table->connection, sql, "");
    bind_latest(table, &rows, 1);
    return rows;
}

static void remember_key(Table *table, const Rows *rows)
{
    g_ptr_array_set_size(table->latest, 0);
    for (int i = 0; i < table->key_count; i++)
        g_ptr_array_add(table->latest, sqlite3_value_dup(sqlite3_column_value(rows->statement, i)));
}

static int type_of_cell(const Table *table, const Rows *rows, guint column)
{
    return sqlite3_column_type(rows->statement, table->key_count + 1 + (int)column);
}

/* The empty text for a number. */
static Text cell(const Table *table, const Rows *rows, guint column)
{
    int type = type_of_cell(table, rows, column);
    return type == SQLITE_TEXT || type == SQLITE_BLOB
               ? rows_bytes(rows, table->key_count + 1 + (int)column)
               : (Text){0};
}

static Setting setting_of_cell(const Table *table, const Rows *rows, guint index)
{
    const Site *site = table->site;
    Setting setting = {.why_fixed =
                           site->why_fixed ? site->why_fixed : rows_string(rows, table->key_count),
                       .owner = g_hash_table_lookup(site->redaction->by_locator, site->file->path)};
    for (const char *const *name = site->conventions->owners; *name; name++) {
        for (guint i = 0; !setting.owner && i < table->columns->len; i++) {
            if (g_str_equal(*name, g_array_index(table->columns, Column, i).name))
                setting.owner = owners_find(site->ids, cell(table, rows, i));
        }
    }
    setting.owner =
        setting.owner ? setting.owner : owners_find_in_path(site->ids, site->file->place);
    Text value = cell(table, rows, index);
    if (!setting.why_fixed && type_of_cell(table, rows, index) == SQLITE_BLOB &&
        !g_utf8_validate_len(value.data, value.length, NULL))
        setting.why_fixed = "it is in binary data, which overwriting might break";
    const Column *column = &g_array_index(table->columns, Column, index);
    setting = setting_within(site, setting, text_of(column->name));
    setting.is_structure |= column->is_key;
    return setting;
}

typedef struct {
    const char *column;
    gboolean is_blob;
    Text value;
} Update;

static void scrub_row(const Table *table, const Rows *rows, GArray *updates)
{
    for (guint i = 0; i < table->columns->len; i++) {
        Text value = cell(table, rows, i);
        if (secret_presence(table->site->redaction->secret, value) == SECRET_ABSENT)
            continue;
        Update update = {g_array_index(table->columns, Column, i).name,
                         type_of_cell(table, rows, i) == SQLITE_BLOB,
                         scrub(table->site, setting_of_cell(table, rows, i), value, table->arena)};
        if (update.value.length && table->site->writes)
            g_array_append_val(updates, update);
    }
}

static gboolean update_latest(const Table *table, const Update *update, GError **error)
{
    g_autoptr(SqlText) sql =
        sqlite3_mprintf("UPDATE OR ABORT \"%w\" SET \"%w\" = ? WHERE (%s) = (%s)", table->name,
                        update->column, table->key->str, table->slots->str);
    g_auto(Rows) rows =
        rows_query(table->connection, sql, update->is_blob ? "b" : "t", update->value);
    bind_latest(table, &rows, 2);
    rows_next(&rows);
    return rows_finish(&rows, error);
}

/* Reads on until the deadline, or a row that must change, and changes that. */
static gboolean visit_rows(Table *table, gint64 deadline, gboolean *is_done, GError **error)
{
    g_autoptr(GArray) updates = g_array_new(FALSE, FALSE, sizeof(Update));
    g_auto(Rows) rows = select_rest(table);
    while (!(*is_done = !rows_next(&rows))) {
        arena_reset(table->arena);
        scrub_row(table, &rows, updates);
        if (updates->len || g_get_monotonic_time() > deadline) {
            remember_key(table, &rows);
            break;
        }
    }
    gboolean ok = rows_finish(&rows, error);
    for (guint i = 0; ok && i < updates->len; i++)
        ok = update_latest(table, &g_array_index(updates, Update, i), error);
    return ok;
}

static gboolean visit_batch(Table *table, gboolean *is_done, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + BATCH_US;
    gboolean ok = interrupt_check(&table->site->redaction->job->interrupt, error) &&
                  connection_run(table->connection, "BEGIN", error);
    while (ok && !*is_done && g_get_monotonic_time() <= deadline)
        ok = visit_rows(table, deadline, is_done, error);
    if (ok && connection_run(table->connection, "COMMIT", error))
        return TRUE;
    connection_run(table->connection, "ROLLBACK", NULL);
    return FALSE;
}

static gboolean visit_table(Site *site, Connection *connection, const char *name,
                            gboolean has_rowid, GError **error)
{
    g_auto(Table) table = {
        .site = site,
        .connection = connection,
        .name = name,
        .columns = g_array_new(FALSE, FALSE, sizeof(Column)),
        .key = g_string_new(NULL),
        .slots = g_string_new(NULL),
        .select = g_string_new(NULL),
        .latest = g_ptr_array_new_with_free_func((GDestroyNotify)sqlite3_value_free),
        .arena = arena_new(),
    };
    g_array_set_clear_func(table.columns, column_clear);
    gboolean ok = describe_table(&table, has_rowid, error);
    for (gboolean is_done = FALSE; ok && !is_done;)
        ok = visit_batch(&table, &is_done, error);
    return ok;
}

/* An index keeps the words of deleted and changed rows until it is built anew. */
static gboolean visit_index(Site *site, Connection *connection, const char *name, GError **error)
{
    if (site->writes) {
        g_autoptr(SqlText) command =
            sqlite3_mprintf("INSERT INTO \"%w\"(\"%w\") VALUES (?)", name, name);
        /* One that keeps no text can only be tidied. */
        return rows_run(rows_query(connection, command, "s", "rebuild"), NULL) ||
               rows_run(rows_query(connection, command, "s", "optimize"), error);
    }
    g_autoptr(SqlText) phrase = sqlite3_mprintf("\"%w\"", secret_text(site->redaction->secret));
    g_autoptr(SqlText) match =
        sqlite3_mprintf("SELECT 1 FROM \"%w\" WHERE \"%w\" MATCH ?", name, name);
    g_auto(Rows) rows = rows_query(connection, match, "s", phrase);
    if (!site->copies && !site->left->len && rows_next(&rows))
        site_leave(site, "its words are in a full-text index; have the agent rebuild that");
    return TRUE;
}

typedef struct {
    const char *condition;
    gboolean has_rowid;
    gboolean is_index;
} TableKind;

/* Indexes come last, since one may take its text from another table. */
static const TableKind KINDS[] = {
    {"list.type = 'table' AND NOT wr", TRUE, FALSE},
    {"list.type = 'table' AND wr", FALSE, FALSE},
    {"list.type = 'virtual' AND sql LIKE '%USING fts%' AND sql NOT LIKE '%vocab%'", TRUE, TRUE},
};

static gboolean visit_kind(Site *site, Connection *connection, const TableKind *kind,
                           GError **error)
{
    g_autofree char *sql = g_strconcat(
        "SELECT name FROM pragma_table_list AS list JOIN sqlite_schema USING (name) WHERE name NOT "
        "GLOB 'sqlite_*' AND ",
        kind->condition, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_auto(Rows) rows = rows_query(connection, sql, "");
    while (rows_next(&rows))
        g_ptr_array_add(names, g_strdup(rows_string(&rows, 0)));
    gboolean ok = rows_finish(&rows, error);
    for (guint i = 0; ok && i < names->len; i++)
        ok = visit_table(site, connection, names->pdata[i], kind->has_rowid, error) &&
             (!kind->is_index || visit_index(site, connection, names->pdata[i], error));
    return ok;
}

gboolean visit_database(Site *site, GError **error)
{
    const char *path = site->file->path;
    if (!site->why_fixed && access(path, W_OK) < 0)
        site->why_fixed = g_strdup("the database is read-only");
    g_autoptr(Connection) connection =
        site->writes ? row_writer_open(path, TRUE, error) : database_connect(path, error);
    if (!connection)
        return FALSE;
    connection_allow_large_rows(connection);
    for (gsize i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        if (!visit_kind(site, connection, &KINDS[i], error))
            return FALSE;
    }
    return site->writes ? pages_wipe(site, connection, error)
                        : pages_search(site, connection, error);
}
