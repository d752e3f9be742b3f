/* The blobs are in this machine's byte order and this build's layout; the cache checks both. */
#include "segment.h"

#include "convofs/base/hash.h"
#include "fold.h"
#include "grams.h"

/* How full a filter may be. Conversation text is scarce and searched most, so it gets more room. */
#define CONVERSATION_PERCENT 40
#define REST_PERCENT 55

/* A blob of filters starts with where each of them ends. */
typedef guint32 FilterEnds[SEGMENT_BLOCKS];

/* Followed by its key and a NUL, if it has one. */
typedef struct {
    Span span;
    Span partner;
    guint64 stamp;
    guint32 key_size;
    guint16 kind;
    guint16 undone;
} StoredRecord;

static StoredRecord stored_form(const Record *record)
{
    guint32 key_size = record->key ? (guint32)strlen(record->key) + 1 : 0;
    return (StoredRecord){record->span, record->partner, record->stamp,
                          key_size,     record->kind,    record->undone};
}

static guint64 hash_records(const Outline *outline, guint first, guint count)
{
    guint64 hash = 0;
    for (guint i = first; i < first + count; i++) {
        StoredRecord stored = stored_form(outline_record(outline, i));
        hash =
            hash_string(hash_bytes(hash, &stored, sizeof stored), outline_record(outline, i)->key);
    }
    return hash;
}

gboolean segment_matches(const Segment *segment, const Outline *outline)
{
    return segment->start.record + segment->records <= outline->records->len &&
           hash_records(outline, segment->start.record, segment->records) == segment->records_hash;
}

static void add_filter(GString *blob, const Blocks *blocks, gboolean of_conversation, Arena *arena)
{
    const GArray *regions = blocks->renderer.regions;
    gsize bytes = 0;
    for (guint i = 0; i < regions->len; i++) {
        const Region *region = &g_array_index(regions, Region, i);
        bytes += region->is_conversation == of_conversation ? region->length : 0;
    }
    FilterBuilder filter = filter_begin(blob, bytes);
    for (guint i = 0; i < regions->len; i++, arena_reset(arena)) {
        const Region *region = &g_array_index(regions, Region, i);
        if (region->is_conversation == of_conversation)
            filter_add(&filter, fold(arena, blocks_region(blocks, region)));
    }
    filter_end(&filter, of_conversation ? CONVERSATION_PERCENT : REST_PERCENT);
}

static void prepend_ends(GString *blob, const guint32 *ends, guint32 count)
{
    g_string_prepend_len(blob, (const char *)ends, (gssize)(count * sizeof *ends));
    g_string_prepend_len(blob, (const char *)&count, sizeof count);
}

static void append_records(GString *blob, const Outline *outline, const Segment *segment)
{
    for (guint i = 0; i < segment->records; i++) {
        const Record *record = outline_record(outline, segment->start.record + i);
        StoredRecord stored = stored_form(record);
        g_string_append_len(blob, (const char *)&stored, sizeof stored);
        g_string_append_len(blob, record->key, stored.key_size);
    }
}

static void append_stretches(GString *blob, Segment *segment, const Blocks *blocks)
{
    Stretch whole = blocks_stretch(blocks);
    GArray *stretches = g_array_append_val(blocks->passages, whole);
    for (guint i = 0; i < stretches->len; i++) {
        Stretch stretch = g_array_index(stretches, Stretch, i);
        stretch.start.record -= segment->start.record;
        stretch.block = (guint16)segment->blocks;
        g_string_append_len(blob, (const char *)&stretch, sizeof stretch);
    }
    segment->stretches += stretches->len;
    g_array_set_size(stretches, 0);
}

gboolean segment_build(Segment *segment, GString *const blobs[BLOB_COUNT], Blocks *blocks,
                       const Outline *outline, const BlockStart *start, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    FilterEnds ends[BLOB_MAP];
    *segment = (Segment){.start = *start};
    if (!blocks->passages)
        blocks->passages = g_array_new(FALSE, FALSE, sizeof(Stretch));
    for (BlobKind kind = 0; kind < BLOB_COUNT; kind++)
        g_string_truncate(blobs[kind], 0);
    for (BlockStart at = *start;
         segment->blocks < SEGMENT_BLOCKS && at.record < outline->records->len;
         at = blocks->end, segment->blocks++) {
        if (!blocks_render(blocks, outline, &at, error))
            return FALSE;
        for (BlobKind kind = 0; kind < BLOB_MAP; kind++) {
            add_filter(blobs[kind], blocks, kind == BLOB_CONVERSATION, arena);
            ends[kind][segment->blocks] = (guint32)blobs[kind]->len;
        }
        append_stretches(blobs[BLOB_MAP], segment, blocks);
        segment->with_skips |= (BlockSet)(blocks->skips->len > 0) << segment->blocks;
    }
    segment->records = blocks->end.record - segment->start.record;
    segment->records_hash = hash_records(outline, segment->start.record, segment->records);
    segment->last_message = blocks->end.bookmark.turn.number;
    prepend_ends(blobs[BLOB_CONVERSATION], ends[BLOB_CONVERSATION], segment->blocks);
    prepend_ends(blobs[BLOB_REST], ends[BLOB_REST], segment->blocks);
    append_records(blobs[BLOB_MAP], outline, segment);
    for (BlobKind kind = 0; kind < BLOB_COUNT; kind++)
        segment->checksums[kind] = hash_bytes(0, blobs[kind]->str, blobs[kind]->len);
    return TRUE;
}

/* Moves `size` bytes off the front of `rest`. */
static gboolean take(Text *rest, void *out, gsize size)
{
    if (rest->length < size)
        return FALSE;
    memcpy(out, rest->data, size);
    *rest = text_skip(*rest, size);
    return TRUE;
}

Text segment_filter(Text blob, guint block)
{
    guint32 count = 0;
    FilterEnds ends;
    if (!take(&blob, &count, sizeof count) || count > SEGMENT_BLOCKS || block >= count ||
        !take(&blob, ends, count * sizeof *ends))
        return (Text){0};
    guint32 start = block ? ends[block - 1] : 0;
    guint32 length = ends[block] - start;
    return start <= ends[block] && ends[block] <= blob.length && !(length & (length - 1))
               ? (Text){blob.data + start, length}
               : (Text){0};
}

void block_map_clear(BlockMap *map)
{
    g_clear_pointer(&map->outline, outline_free);
    g_clear_pointer(&map->stretches, g_array_unref);
}

gboolean segment_read_map(const Segment *segment, Text blob, BlockMap *map)
{
    map->outline = outline_new();
    map->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    if (segment->stretches > blob.length / sizeof(Stretch))
        return FALSE;
    g_array_append_vals(map->stretches, blob.data, (guint)segment->stretches);
    blob = text_skip(blob, segment->stretches * sizeof(Stretch));
    for (StoredRecord stored; take(&blob, &stored, sizeof stored);
         blob = text_skip(blob, stored.key_size)) {
        if (stored.key_size > blob.length || (stored.key_size && blob.data[stored.key_size - 1]))
            return FALSE;
        outline_add(map->outline, &(Record){.key = stored.key_size ? blob.data : NULL,
                                            .span = stored.span,
                                            .partner = stored.partner,
                                            .stamp = stored.stamp,
                                            .kind = (guint8)stored.kind,
                                            .undone = (guint8)stored.undone});
    }
    return map->outline->records->len == segment->records;
}
