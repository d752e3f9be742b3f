/* The places in the scratch stores where an input can be put. */
#include <fcntl.h>
#include <ftw.h>

#include "convofs/base/file.h"
#include "edit/row_changes.h"
#include "fuzz.h"

typedef struct {
    char *path;
    Connection *connection;
    sqlite3 *original; /* in memory */
    gboolean is_edited;
} SavedDatabase;

static GArray *slots;
static GArray *databases;

static void copy_database(sqlite3 *from, sqlite3 *to)
{
    sqlite3_backup *copy = sqlite3_backup_init(to, "main", from, "main");
    g_assert_cmpint(sqlite3_backup_step(copy, -1), ==, SQLITE_DONE);
    sqlite3_backup_finish(copy);
}

static void add_column(Connection *connection, const char *table, const char *column)
{
    g_autofree char *select = g_strdup_printf(
        "SELECT rowid, value, typeof(value) = 'blob' FROM (SELECT rowid, \"%s\" AS value "
        "FROM \"%s\") WHERE typeof(value) IN ('text', 'blob')",
        column, table);
    g_auto(Rows) rows = rows_query(connection, select, "");
    while (rows_next(&rows)) {
        Text value = rows_bytes(&rows, 1);
        Slot slot = {
            .connection = connection,
            .update =
                g_strdup_printf("UPDATE \"%s\" SET \"%s\" = ? WHERE rowid = ?", table, column),
            .rowid = rows_integer(&rows, 0),
            .is_blob = rows_integer(&rows, 2) != 0,
            .original = g_bytes_new(value.data, value.length),
        };
        g_array_append_val(slots, slot);
    }
    g_assert_true(rows_finish(&rows, NULL));
}

static void add_database(const char *path)
{
    Connection *connection = connection_open(path, "mode=rw", NULL);
    g_assert_true(connection_run(connection, "PRAGMA synchronous = OFF", NULL));
    Rows columns = rows_query(connection,
                              "SELECT t.name, c.name FROM pragma_table_list t, "
                              "pragma_table_info(t.name) c WHERE t.type = 'table' AND NOT t.wr "
                              "AND t.name NOT LIKE 'sqlite%' ORDER BY 1, 2",
                              "");
    while (rows_next(&columns))
        add_column(connection, rows_string(&columns, 0), rows_string(&columns, 1));
    g_assert_true(rows_finish(&columns, NULL));
    SavedDatabase database = {.path = g_strdup(path), .connection = connection};
    g_assert_cmpint(sqlite3_open(":memory:", &database.original), ==, SQLITE_OK);
    copy_database(connection->handle, database.original);
    g_array_append_val(databases, database);
}

static int add_path(const char *path, const struct stat *status G_GNUC_UNUSED, int type,
                    struct FTW *place G_GNUC_UNUSED)
{
    char *bytes = NULL;
    gsize length = 0;
    if (type != FTW_F || g_str_has_suffix(path, "-wal") || g_str_has_suffix(path, "-shm"))
        return 0;
    g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    g_autoptr(GBytes) content = g_bytes_new_take(bytes, length);
    if (g_str_has_prefix(bytes, "SQLite format 3")) {
        add_database(path);
    } else {
        Slot slot = {.path = g_strdup(path), .original = g_steal_pointer(&content)};
        g_array_append_val(slots, slot);
    }
    return 0;
}

const GArray *scratch_slots(void)
{
    if (!slots) {
        slots = g_array_new(FALSE, FALSE, sizeof(Slot));
        databases = g_array_new(FALSE, FALSE, sizeof(SavedDatabase));
        g_assert_no_errno(nftw(scratch_home(), add_path, 8, FTW_PHYS));
    }
    return slots;
}

void slot_write(Slot *slot, Text value)
{
    slot->is_changed = TRUE;
    if (slot->connection) {
        /* A constraint may refuse the value, as it would the agent's. */
        rows_run(rows_query(slot->connection, slot->update, slot->is_blob ? "bi" : "ti", value,
                            slot->rowid),
                 NULL);
        return;
    }
    g_auto(Fd) fd = open(slot->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_assert_true(file_write_at(fd, value, 0, NULL));
}

static gboolean apply_to_rows(const Change *change)
{
    SavedDatabase *database = &g_array_index(databases, SavedDatabase, 0);
    while (!g_str_equal(database->path, change->place))
        database++;
    database->is_edited = TRUE;
    g_auto(RowBatch) batch = {0};
    gboolean is_done = FALSE;
    return row_batch_begin(&batch, database->connection, FALSE, NULL) &&
           row_batch_apply(&batch, change, &is_done, NULL) && row_batch_commit(&batch, NULL, NULL);
}

static void apply_to_file(const Change *change, Slot *slot)
{
    slot->is_changed = TRUE;
    if (change->kind == CHANGE_REMOVE_PATH) {
        unlink(slot->path);
        return;
    }
    g_autofree char *bytes = NULL;
    gsize length = 0;
    g_autoptr(GString) spliced = g_string_new(NULL);
    g_assert_true(g_file_get_contents(slot->path, &bytes, &length, NULL));
    g_assert_true(splices_sort(&change->splices, (gint64)length));
    splices_apply(&change->splices, (Text){bytes, length}, spliced);
    slot_write(slot, text_of_buffer(spliced));
}

gboolean slots_apply(const ChangeSet *set)
{
    for (guint i = 0; i < set->changes->len; i++) {
        const Change *change = set->changes->pdata[i];
        if (change_is_on_rows(change) && !apply_to_rows(change))
            return FALSE;
        g_autofree char *path = g_build_filename(change->place, change->path, NULL);
        for (guint k = 0; k < slots->len; k++) {
            if (path_below(g_array_index(slots, Slot, k).path, path))
                apply_to_file(change, &g_array_index(slots, Slot, k));
        }
    }
    return TRUE;
}

void slots_restore(void)
{
    for (guint i = 0; i < slots->len; i++) {
        Slot *slot = &g_array_index(slots, Slot, i);
        if (slot->is_changed)
            slot_write(slot, text_of_bytes(slot->original));
        slot->is_changed = FALSE;
    }
    for (guint i = 0; i < databases->len; i++) {
        SavedDatabase *database = &g_array_index(databases, SavedDatabase, i);
        if (database->is_edited)
            copy_database(database->original, database->connection->handle);
        database->is_edited = FALSE;
    }
}
