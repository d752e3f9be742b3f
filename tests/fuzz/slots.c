/* The places in the scratch stores where an input can be put. */
#include <fcntl.h>
#include <ftw.h>

#include "convofs/base/file.h"
#include "fuzz.h"

static GArray *slots;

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
    g_autoptr(Connection) connection = connection_open(path, "mode=rw", NULL);
    g_assert_true(connection_run(connection, "PRAGMA synchronous = OFF", NULL));
    guint before = slots->len;
    Rows columns = rows_query(connection,
                              "SELECT t.name, c.name FROM pragma_table_list t, "
                              "pragma_table_info(t.name) c WHERE t.type = 'table' AND NOT t.wr "
                              "AND t.name NOT LIKE 'sqlite%' ORDER BY 1, 2",
                              "");
    while (rows_next(&columns))
        add_column(connection, rows_string(&columns, 0), rows_string(&columns, 1));
    g_assert_true(rows_finish(&columns, NULL));
    if (slots->len > before)
        connection = NULL; /* the slots have it */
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
        g_assert_no_errno(nftw(scratch_home(), add_path, 8, FTW_PHYS));
    }
    return slots;
}

void slot_write(const Slot *slot, Text value)
{
    if (slot->connection) {
        /* A constraint may refuse the value, as it would the agent's. */
        rows_run(rows_query(slot->connection, slot->update, slot->is_blob ? "bi" : "ti", value,
                            slot->rowid),
                 NULL);
        return;
    }
    g_auto(Fd) fd = open(slot->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    g_assert_true(file_write_at(fd, value, 0, NULL));
}
