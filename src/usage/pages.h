/* How SQLite lays a table's rows out in pages when it rebuilds a file. Sizes are in bytes. */
#pragma once

#include <glib.h>

typedef struct {
    gint64 page_size;
    gint64 room; /* in the leaf that is being filled */
} Packing;

Packing packing_start(gint64 page_size);

/* Returns what the row takes, with the end of a leaf that it was too long for. */
gint64 packing_add(Packing *packing, gint64 rowid, gint64 record);

gint64 varint_size(gint64 number);
