/* A row's length says too little: one of just over half a page takes a whole one. */
#include "convofs/usage/gauge.h"

#include "table.h"

#define LONGEST_GAP 16

typedef struct {
    Table table;
    char *query;
    gint64 latest_rowid; /* removed */
    Packing removed;
    Packing added;
} Tally;

struct Gauge {
    GHashTable *tallies; /* by table */
    gint64 saving;
};

static void tally_free(gpointer data)
{
    Tally *tally = data;
    sqlite3_free(tally->query);
    table_clear(&tally->table);
    g_free(tally);
}

Gauge *gauge_new(void)
{
    Gauge *gauge = g_new0(Gauge, 1);
    gauge->tallies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tally_free);
    return gauge;
}

void gauge_free(Gauge *gauge)
{
    g_hash_table_unref(gauge->tallies);
    g_free(gauge);
}

static Tally *tally_of(Gauge *gauge, const char *table, Rows *row)
{
    Tally *tally = g_hash_table_lookup(gauge->tallies, table);
    if (tally)
        return tally;
    g_auto(Rows) size = rows_query(row->connection, "PRAGMA page_size", "");
    if (!rows_next(&size)) {
        rows_finish(&size, &row->error);
        return NULL;
    }
    tally = g_new0(Tally, 1);
    tally->removed = tally->added = packing_start(rows_integer(&size, 0));
    table_read(&tally->table, row->connection, table, &row->error);
    tally->query = table_query(&tally->table, "NULL");
    g_hash_table_insert(gauge->tallies, (gpointer)tally->table.name, tally);
    return tally;
}

static gint64 pack(Tally *tally, Packing *packing, Rows *row, gint64 bytes_fewer)
{
    RowSize size = table_size_loaded_row(&tally->table, row);
    return size.index_entries +
           packing_add(packing, rows_integer(row, TABLE_ROWID), size.record - bytes_fewer);
}

/* Short rows that stay have been filling the ends of pages, and will now need room of their own. */
static void pack_rows_between(Gauge *gauge, Tally *tally, Rows *row)
{
    gint64 end = rows_integer(row, TABLE_ROWID);
    gint64 latest = tally->latest_rowid;
    guint64 gap = (guint64)end - (guint64)latest;
    tally->latest_rowid = end;
    if (end <= latest || gap == 1 || gap > LONGEST_GAP)
        return;
    g_auto(Rows) kept = rows_query(row->connection, tally->query, "i", latest + 1);
    for (gint64 rowid; rows_next(&kept) && (rowid = rows_integer(&kept, TABLE_ROWID)) < end;) {
        gint64 record = table_size_row(&tally->table, &kept).record;
        gauge->saving +=
            packing_add(&tally->removed, rowid, record) - packing_add(&tally->added, rowid, record);
    }
    table_pause(&tally->table);
    rows_finish(&kept, &row->error);
}

void gauge_remove(Gauge *gauge, const char *table, Rows *row)
{
    Tally *tally = tally_of(gauge, table, row);
    if (!tally || row->error)
        return;
    pack_rows_between(gauge, tally, row);
    gauge->saving += pack(tally, &tally->removed, row, 0);
}

void gauge_add(Gauge *gauge, const char *table, Rows *row, gint64 bytes_fewer)
{
    Tally *tally = tally_of(gauge, table, row);
    gauge->saving -= tally ? pack(tally, &tally->added, row, bytes_fewer) : 0;
}

gint64 gauge_saving(const Gauge *gauge)
{
    return gauge->saving;
}
