#include "pages.h"

#define PAGE_NUMBER_BYTES 4
#define CELL_POINTER_BYTES 2
#define LEAF_HEADER_BYTES 8

typedef struct {
    gint64 cell;     /* in a leaf, which it shares with other rows */
    gint64 overflow; /* in whole pages of its own */
} RowPlace;

gint64 varint_size(gint64 number)
{
    return (g_bit_storage((gulong)number) + 6) / 7;
}

/* The constants are those of "B-tree Pages" in the description of the format. */
static RowPlace row_place(gint64 page_size, gint64 rowid, gint64 record)
{
    gint64 frame = CELL_POINTER_BYTES + varint_size(record) + varint_size(rowid);
    gint64 most = page_size - 35;
    if (record <= most)
        return (RowPlace){frame + record, 0};
    gint64 least = (page_size - 12) * 32 / 255 - 23;
    gint64 per_page = page_size - PAGE_NUMBER_BYTES;
    gint64 local = least + (record - least) % per_page;
    local = local <= most ? local : least;
    return (RowPlace){frame + local + PAGE_NUMBER_BYTES,
                      (record - local + per_page - 1) / per_page * page_size};
}

Packing packing_start(gint64 page_size)
{
    return (Packing){page_size, page_size - LEAF_HEADER_BYTES};
}

gint64 packing_add(Packing *packing, gint64 rowid, gint64 record)
{
    RowPlace place = row_place(packing->page_size, rowid, record);
    gint64 wasted = 0;
    if (place.cell > packing->room) {
        wasted = packing->room + LEAF_HEADER_BYTES;
        *packing = packing_start(packing->page_size);
    }
    packing->room -= place.cell;
    return wasted + place.cell + place.overflow;
}
