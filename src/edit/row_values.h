/* Rows and values on their way between SQLite, a change set and the journal. */
#pragma once

#include "convofs/model/changes.h"
#include "journal.h"

/* SQL from a format of sqlite3_mprintf(), where "%w" is a name inside double quotes. */
typedef char SqlText;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SqlText, sqlite3_free)

/* Prepares `text`, and binds the values of `first` and then of `second`, which may be NULL. */
Rows query_with(Connection *connection, const char *text, const Sql *first, const Sql *second);

/* Binds an array of VALUE_TYPE from parameter `index` on. It must outlast the query. */
void bind_stored(Rows *rows, int index, GVariant *values);

/* "rowid", or "NULL" for a table that has none. */
const char *rowid_column(Connection *connection, const char *table);

/* These take a result whose first column is the rowid. Variants are floating. */
GVariant *store_column_names(const Rows *rows);
GVariant *store_row(const Rows *rows);
gsize row_size(const Rows *rows);

GVariant *store_sql_values(const Sql *sql);
