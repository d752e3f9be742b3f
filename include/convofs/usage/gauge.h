/* How much smaller an edit makes databases, once they are rebuilt. One thread. */
#pragma once

#include "convofs/base/rows.h"

typedef struct Gauge Gauge;

Gauge *gauge_new(void);
void gauge_free(Gauge *gauge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gauge, gauge_free)

/* Each takes the current row of a query for "rowid, *". A failure becomes the query's. */
void gauge_remove(Gauge *gauge, const char *table, Rows *row);
void gauge_add(Gauge *gauge, const char *table, Rows *row, gint64 bytes_fewer);

/* In bytes. */
gint64 gauge_saving(const Gauge *gauge);
