#include "blocks.h"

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

static guint32 lines_at_end(const Blocks *blocks)
{
    const GArray *starts = blocks->renderer.starts;
    gsize offset = starts->len ? g_array_index(starts, MessageStart, starts->len - 1).offset : 0;
    return (starts->len ? 0 : blocks->start.lines) +
           (guint32)text_count_newlines(text_skip(blocks_text(blocks), offset));
}

gboolean blocks_render(Blocks *blocks, const Outline *outline, const BlockStart *start,
                       GError **error)
{
    blocks->start = *start;
    blocks->renderer.at = start->bookmark;
    renderer_drain(&blocks->renderer);
    g_array_set_size(blocks->skips, 0);
    guint32 index = start->record;
    for (guint32 end = MIN(outline->records->len, index + BLOCK_RECORDS);
         index < end && blocks_text(blocks).length < BLOCK_BYTES; index++) {
        const Record *record = outline_record(outline, index);
        if (!stepper_read(&blocks->stepper, record, error))
            return FALSE;
        renderer_add_step(&blocks->renderer, &blocks->stepper.step, record->undone);
        note_skips(blocks, outline, index);
    }
    blocks->end = (BlockStart){blocks->renderer.at, index, lines_at_end(blocks)};
    return TRUE;
}

Text blocks_text(const Blocks *blocks)
{
    return text_of_buffer(blocks->renderer.out[STREAM_MESSAGES]);
}

Text blocks_region(const Blocks *blocks, const Region *region)
{
    return (Text){blocks_text(blocks).data + region->offset, region->length};
}

guint64 blocks_hash(const Blocks *blocks)
{
    Text text = blocks_text(blocks);
    return hash_bytes(0, text.data, text.length);
}
