/* One table of a database, as far as the size of its rows goes. */
#pragma once

#include "convofs/base/rows.h"
#include "pages.h"

typedef struct {
    char *name;
    guint indexes; /* that have it */
    sqlite3_blob *blob;
} Column;

typedef struct {
    const char *name; /* interned */
    gboolean has_rowid;
    guint indexes;
    GArray *columns;
} Table;

/* Clear the table even on failure. */
gboolean table_read(Table *table, Connection *connection, const char *name, GError **error);
void table_clear(Table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

/*
 * SQL for sqlite3_free() that gives the rows from the rowid in its parameter on, without their long
 * values. `owner` is an expression, in which the row is called `subject`.
 */
char *table_query(const Table *table, const char *owner);

/* Its first columns. */
enum {
    TABLE_ROWID,
    TABLE_OWNER,
    TABLE_VALUES,
};

typedef struct {
    gint64 record;
    gint64 index_entries;
} RowSize;

/* Of the query's current row. A failure becomes the query's. */
RowSize table_size_row(Table *table, Rows *rows);

/* The same for a query for "rowid, *". */
RowSize table_size_loaded_row(Table *table, Rows *rows);

/* Lets go of what table_size_row() has open, as is needed to end the transaction. */
void table_pause(Table *table);
