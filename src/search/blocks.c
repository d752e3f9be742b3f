#include "blocks.h"

#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"

#define BLOCK_BYTES (48 * KIB)
#define BLOCK_RECORDS 128

static void skip_clear(gpointer skip)
{
    g_free(((Skip *)skip)->text);
}

GArray *skips_new(void)
{
    GArray *skips = g_array_new(FALSE, FALSE, sizeof(Skip));
    g_array_set_clear_func(skips, skip_clear);
    return skips;
}

BlockStart block_start_of(const Session *session)
{
    BlockStart start = {0};
    start.bookmark.turn.time = session->created;
    return start;
}

Blocks blocks_open(const Session *session)
{
    BlockStart start = block_start_of(session);
    return (Blocks){
        .stepper = stepper_start(session, FALSE),
        .renderer = renderer_start(&(Style){.format = FORMAT_MARKDOWN}, &start.bookmark),
        .skips = skips_new(),
    };
}

void blocks_clear(Blocks *blocks)
{
    if (!blocks->skips)
        return;
    g_clear_pointer(&blocks->skips, g_array_unref);
    g_clear_pointer(&blocks->passages, g_array_unref);
    renderer_clear(&blocks->renderer);
    stepper_clear(&blocks->stepper);
}

static void note_skips(Blocks *blocks, const Outline *outline, guint record)
{
    for (const Part *part = blocks->stepper.step.parts; part; part = part->next) {
        if (part->kind != PART_SKIPPED)
            continue;
        GString *text = g_string_new(NULL);
        outline_append_place(outline, record, text);
        text_append(g_string_append(text, ": "), part->text);
        Skip skip = {blocks->renderer.at.turn.number, g_string_free(text, FALSE)};
        g_array_append_val(blocks->skips, skip);
    }
}

/* Moves `end` past a record whose text starts at `offset`. */
static void pass_record(Blocks *blocks, gsize offset)
{
    const GArray *starts = blocks->renderer.starts;
    const MessageStart *latest =
        starts->len ? &g_array_index(starts, MessageStart, starts->len - 1) : NULL;
    if (latest && latest->offset >= offset) {
        blocks->end.lines = 0;
        offset = latest->offset;
    }
    blocks->end.lines += (guint32)text_count_newlines(text_skip(blocks_text(blocks), offset));
    blocks->end.bookmark = blocks->renderer.at;
    blocks->end.record++;
}

static gboolean has_conversation_from(const Blocks *blocks, guint region)
{
    const GArray *regions = blocks->renderer.regions;
    while (region < regions->len && !g_array_index(regions, Region, region).is_conversation)
        region++;
    return region < regions->len;
}

static gboolean add_record(Blocks *blocks, const Outline *outline, GError **error)
{
    const BlockStart start = blocks->end;
    const Record *record = outline_record(outline, start.record);
    if (!stepper_read(&blocks->stepper, record, error))
        return FALSE;
    gsize offset = blocks_text(blocks).length;
    guint regions = blocks->renderer.regions->len;
    guint skips = blocks->skips->len;
    renderer_add_step(&blocks->renderer, &blocks->stepper.step, record->undone);
    note_skips(blocks, outline, start.record);
    pass_record(blocks, offset);
    if (blocks->passages &&
        (blocks->skips->len > skips || has_conversation_from(blocks, regions))) {
        Text text = text_skip(blocks_text(blocks), offset);
        Stretch passage = {start, hash_bytes(0, text.data, text.length), 1, .is_passage = TRUE};
        g_array_append_val(blocks->passages, passage);
    }
    return TRUE;
}

static gboolean render(Blocks *blocks, const Outline *outline, const BlockStart *start,
                       guint32 most_records, GError **error)
{
    blocks->start = blocks->end = *start;
    blocks->renderer.at = start->bookmark;
    renderer_drain(&blocks->renderer);
    g_array_set_size(blocks->skips, 0);
    guint32 end = MIN(outline->records->len, blocks->start.record + most_records);
    while (blocks->end.record < end && blocks_text(blocks).length < BLOCK_BYTES) {
        if (!add_record(blocks, outline, error))
            return FALSE;
    }
    return TRUE;
}

gboolean blocks_render(Blocks *blocks, const Outline *outline, const BlockStart *start,
                       GError **error)
{
    return render(blocks, outline, start, BLOCK_RECORDS, error);
}

gboolean blocks_render_again(Blocks *blocks, const Outline *outline, const Stretch *stretch,
                             GError **error)
{
    return render(blocks, outline, &stretch->start, stretch->records, error) &&
           (blocks_stretch(blocks).hash == stretch->hash ||
            error_set(error, ESTALE, "the session changed while it was read"));
}

Stretch blocks_stretch(const Blocks *blocks)
{
    Text text = blocks_text(blocks);
    return (Stretch){.start = blocks->start,
                     .hash = hash_bytes(0, text.data, text.length),
                     .records = blocks->end.record - blocks->start.record};
}

Text blocks_text(const Blocks *blocks)
{
    return text_of_buffer(blocks->renderer.out[STREAM_MESSAGES]);
}

Text blocks_region(const Blocks *blocks, const Region *region)
{
    return (Text){blocks_text(blocks).data + region->offset, region->length};
}
