#include "matrix.h"

#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "fold.h"
#include "spool.h"

#define SLAB_BYTES (512 * KIB)
#define LENGTH_CLASSES 32 /* a filter's length is a power of two */
/* More grams would rule out little more, and what passes is tested again in full. */
#define MAX_GRAMS 24

/* Filters of one length, stored as the first byte of each, then the second of each, and so on. */
typedef struct {
    gint64 offset; /* in the spool */
    gsize length;
    GArray *owners; /* of guint: the member whose each filter is */
} Slab;

/* Those that are to be a slab, end to end. */
typedef struct {
    GString *filters;
    GArray *owners;
} Pile;

struct Matrix {
    GHashTable *members; /* &key -> Member */
    GArray *slabs;
    Spool spool;
    Pile piles[LENGTH_CLASSES];
    gboolean has_failed;
};

static void slab_clear(gpointer slab)
{
    g_array_unref(((Slab *)slab)->owners);
}

Matrix *matrix_new(void)
{
    Matrix *matrix = g_atomic_rc_box_new0(Matrix);
    matrix->members = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    matrix->slabs = g_array_new(FALSE, FALSE, sizeof(Slab));
    g_array_set_clear_func(matrix->slabs, slab_clear);
    matrix->spool = spool_start();
    return matrix;
}

Matrix *matrix_ref(const Matrix *matrix)
{
    return g_atomic_rc_box_acquire((Matrix *)matrix);
}

static void matrix_clear(gpointer data)
{
    Matrix *matrix = data;
    spool_clear(&matrix->spool);
    g_array_unref(matrix->slabs);
    g_hash_table_unref(matrix->members);
}

void matrix_unref(Matrix *matrix)
{
    g_atomic_rc_box_release_full(matrix, matrix_clear);
}

static void store_pile(Matrix *matrix, Pile *pile)
{
    g_autoptr(GString) filters = g_steal_pointer(&pile->filters);
    const gsize count = pile->owners->len;
    const gsize length = filters->len / count;
    g_autofree char *turned = g_malloc(filters->len);
    for (gsize filter = 0; filter < count; filter++) {
        for (gsize byte = 0; byte < length; byte++)
            turned[byte * count + filter] = filters->str[filter * length + byte];
    }
    Span span = {0};
    matrix->has_failed |= !spool_add(&matrix->spool, (Text){turned, filters->len}, &span, NULL);
    g_array_append_vals(matrix->slabs, &(Slab){span.offset, length, pile->owners}, 1);
}

static void add_filter(Matrix *matrix, Text filter, guint member)
{
    if (!filter.length)
        return;
    Pile *pile = &matrix->piles[g_bit_nth_lsf(filter.length, -1)];
    if (!pile->filters)
        *pile = (Pile){g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof member)};
    text_append(pile->filters, filter);
    g_array_append_val(pile->owners, member);
    /* Short of a power of two, which would have every column fight for one line of the cache. */
    if (pile->filters->len + filter.length >= SLAB_BYTES)
        store_pile(matrix, pile);
}

static void add_title(Matrix *matrix, Text title, guint member)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) bits = g_string_new(NULL);
    FilterBuilder filter = filter_begin(bits, 2 * title.length);
    filter_add(&filter, fold(arena, title));
    add_filter(matrix, text_of_buffer(bits), member);
}

static gboolean add_segment(Matrix *matrix, const Indexed *indexed, const Segment *segment,
                            CacheReader *reader, guint member)
{
    Text blob = cache_read_blob(reader, indexed->place, segment->checksums[BLOB_CONVERSATION]);
    for (guint block = 0; block < segment->blocks; block++)
        add_filter(matrix, segment_filter(blob, block), member);
    return blob.length && !segment->with_skips;
}

static guint64 version_of(const Entry *entry, Revision revision)
{
    return hash_string(revision.number, entry->title);
}

void matrix_add(Matrix *matrix, const Entry *entry, const Indexed *indexed, CacheReader *reader)
{
    Member *member = g_new(Member, 1);
    *member = (Member){entry->key, version_of(entry, indexed->revision),
                       g_hash_table_size(matrix->members), indexed_messages(indexed)};
    g_hash_table_add(matrix->members, member);
    add_title(matrix, text_of(entry->title), member->number);
    for (guint i = 0; i < indexed->segments->len; i++) {
        if (!add_segment(matrix, indexed, &g_array_index(indexed->segments, Segment, i), reader,
                         member->number))
            member->version = 0;
    }
}

gboolean matrix_finish(Matrix *matrix)
{
    for (guint i = 0; i < LENGTH_CLASSES; i++) {
        if (matrix->piles[i].filters)
            store_pile(matrix, &matrix->piles[i]);
    }
    return !matrix->has_failed;
}

const Member *matrix_member(const Matrix *matrix, const Entry *entry, Revision revision)
{
    const Member *member = g_hash_table_lookup(matrix->members, &entry->key);
    return member && member->version == version_of(entry, revision) ? member : NULL;
}

/* Keeps those of the first `count` filters in `passing` that have the bit, and counts them. */
static guint narrow(guint *passing, guint count, Text row, guchar mask)
{
    guint kept = 0;
    for (guint i = 0; i < count; i++) {
        passing[kept] = passing[i];
        kept += ((guchar)row.data[passing[i]] & mask) != 0;
    }
    return kept;
}

static gboolean test_slab(const Matrix *matrix, const Slab *slab, const Terms *terms, guint term,
                          TermSet *possible, Arena *arena)
{
    const Grams grams = terms->grams[term];
    const gint64 width = slab->owners->len;
    guint count = slab->owners->len;
    guint *passing = arena_alloc(arena, count * sizeof *passing);
    for (guint i = 0; i < count; i++)
        passing[i] = i;
    for (gsize i = 0; count && i < MIN(grams.count, MAX_GRAMS); i++) {
        FilterBit bit = filter_bit(grams.hashes[i], slab->length);
        Text row;
        if (!spool_read(&matrix->spool, (Span){slab->offset + (gint64)bit.byte * width, width},
                        arena, &row, NULL))
            return FALSE;
        count = narrow(passing, count, row, bit.mask);
    }
    for (guint i = 0; i < count; i++)
        possible[g_array_index(slab->owners, guint, passing[i])] |= (TermSet)1 << term;
    return TRUE;
}

TermSet *matrix_test(const Matrix *matrix, const Terms *terms)
{
    g_autofree TermSet *possible = g_new0(TermSet, g_hash_table_size(matrix->members));
    g_autoptr(Arena) arena = arena_new();
    for (guint i = 0; i < matrix->slabs->len; i++) {
        for (guint term = 0; term < terms->count; term++, arena_reset(arena)) {
            if (!test_slab(matrix, &g_array_index(matrix->slabs, Slab, i), terms, term, possible,
                           arena))
                return NULL;
        }
    }
    return g_steal_pointer(&possible);
}
