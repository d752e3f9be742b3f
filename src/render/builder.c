/*
 * One pass over a session renders it block by block, keeping each block's sizes and hashes and the
 * checkpoint before it. When the session changes, the pass starts again from the last checkpoint
 * before the first record that differs.
 */
#include "builder.h"

#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/base/timestamp.h"
#include "convofs/sources/stepper.h"

#define BLOCK_BYTES (128 * KIB)
#define BLOCK_RECORDS 256
/* Decoding this much again is too cheap to be worth trusting the stamps. */
#define SMALL_SESSION_BYTES (512 * KIB)
/* Message files past this would only push other sessions, and each other, out of the cache. */
#define CACHED_MESSAGE_BYTES (4 * MIB)
#define MAX_SKIPS_NAMED 20

typedef struct {
    Layout *layout;
    Lru *chunks;
    gboolean caches_messages;
    Renderer renderer;
    Checkpoint at; /* its offsets and bookmark are those of the block's start */
    Checkpoint block_start;
    GHashTable *noted; /* the hashes of the models and files among the facts */
    FactKind path_kind;
} Builder;

static gpointer fact_identity(FactKind kind, Text text)
{
    return GSIZE_TO_POINTER(hash_bytes(kind, text.data, text.length));
}

static Fact *add_fact(Builder *builder, FactKind kind, Text text)
{
    Fact fact = {.kind = kind, .text = g_ref_string_new_len(text.data, (gssize)text.length)};
    GArray *facts = g_array_append_val(builder->layout->facts, fact);
    return &g_array_index(facts, Fact, facts->len - 1);
}

static void note_once(Builder *builder, FactKind kind, Text text)
{
    if (text.length && text.length < PATH_MAX &&
        g_hash_table_add(builder->noted, fact_identity(kind, text)))
        add_fact(builder, kind, text);
}

static void note_path(Text path, gpointer data)
{
    Builder *builder = data;
    note_once(builder, builder->path_kind, path);
}

static void note_tool(Builder *builder, const Tool *tool)
{
    builder->at.totals.tool_calls++;
    ToolKind kind = tool_kind(tool);
    if (tool->state != TOOL_COMPLETED || (kind != TOOL_KIND_READ && kind != TOOL_KIND_EDIT))
        return;
    builder->path_kind = kind == TOOL_KIND_READ ? FACT_FILE_READ : FACT_FILE_EDITED;
    tool_visit_paths(tool, note_path, builder);
}

static void note_attachment(Builder *builder, const Attachment *attachment, guint part)
{
    builder->at.totals.attachments++;
    Fact *fact = add_fact(builder, FACT_ATTACHMENT, text_of_buffer(builder->renderer.file_name));
    fact->record = builder->at.record;
    fact->part = part;
    fact->size = attachment->bytes.length;
    fact->hash = hash_bytes(0, attachment->bytes.data, attachment->bytes.length);
    fact->time = builder->renderer.at.turn.time;
}

static void note_skip(Builder *builder, Text reason)
{
    if (builder->at.totals.skips++ >= MAX_SKIPS_NAMED)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    outline_append_place(builder->layout->outline, builder->at.record, text);
    g_string_append_printf(text, " in message %u: %.*s", builder->renderer.at.turn.number,
                           TEXT_ARGS(reason));
    add_fact(builder, FACT_SKIP, text_of_buffer(text));
}

static guint64 position_in(const Builder *builder, Stream stream)
{
    return builder->at.offset[stream] + builder->renderer.out[stream]->len;
}

static void add_part(Builder *builder, const Part *part, guint index)
{
    guint64 before = position_in(builder, STREAM_TRANSCRIPT);
    renderer_add_part(&builder->renderer, part);
    if (part->unfinished && !builder->at.unsettled &&
        position_in(builder, STREAM_TRANSCRIPT) > before)
        builder->at.unsettled = before;

    if (part->kind == PART_TOOL)
        note_tool(builder, &part->tool);
    else if (part->kind == PART_ATTACHMENT && part->attachment.stored)
        note_attachment(builder, &part->attachment, index);
    else if (part->kind == PART_SKIPPED)
        note_skip(builder, part->text);
}

static void add_usage(Usage *total, const Usage *usage)
{
    /* Counts are untrusted: a sum that would overflow is of no use to anyone. */
    const gint64 most = G_MAXINT32;
    total->input += CLAMP(usage->input, 0, most);
    total->output += CLAMP(usage->output, 0, most);
    total->reasoning += CLAMP(usage->reasoning, 0, most);
    total->cache_read += CLAMP(usage->cache_read, 0, most);
    total->cache_write += CLAMP(usage->cache_write, 0, most);
}

static void set_message_time(GArray *messages, gint64 time)
{
    if (messages->len)
        g_array_index(messages, Message, messages->len - 1).turn.time = time;
}

static void add_step(Builder *builder, const Step *step, gboolean undone)
{
    Renderer *renderer = &builder->renderer;
    /* What was shown once its run had lapsed must stay when the session is resumed. */
    if (step->time >= renderer->at.turn.time + LONGEST_PAUSE_MS)
        builder->at.unsettled = 0;
    if (renderer_begin_step(renderer, step, undone)) {
        const MessageStart *start =
            &g_array_index(renderer->starts, MessageStart, renderer->starts->len - 1);
        Message message = {start->turn, builder->at.offset[STREAM_MESSAGES] + start->offset};
        g_array_append_val(builder->layout->messages, message);
        /* A new reply means that the one before will never be finished. */
        if (step->role == ROLE_ASSISTANT && !undone)
            builder->at.unsettled = 0;
    }
    guint index = 0;
    for (const Part *part = step->parts; part; part = part->next)
        add_part(builder, part, index++);
    if (step->is_open && !builder->at.unsettled)
        builder->at.unsettled = position_in(builder, STREAM_TRANSCRIPT);
    if (step->ends_run)
        builder->at.unsettled = 0;
    set_message_time(builder->layout->messages, renderer->at.turn.time);
    note_once(builder, FACT_MODEL, step->model);
    add_usage(&builder->at.totals.usage, &step->usage);
}

static GBytes *cache_chunk(Lru *chunks, guint64 hash, const GString *text)
{
    GBytes *bytes = g_bytes_new(text->str, text->len);
    if (text->len)
        lru_put(chunks, hash, bytes, text->len);
    return bytes;
}

static void hash_settled(Builder *builder)
{
    Checkpoint *at = &builder->at;
    if (at->unsettled > at->offset[STREAM_TRANSCRIPT])
        at->settled_hash = hash_bytes(0, builder->renderer.out[STREAM_TRANSCRIPT]->str,
                                      at->unsettled - at->offset[STREAM_TRANSCRIPT]);
}

static void end_block(Builder *builder, gboolean is_last)
{
    Block block = {.start = builder->block_start};
    hash_settled(builder);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        const GString *text = builder->renderer.out[stream];
        block.hash[stream] = hash_bytes(0, text->str, text->len);
        builder->at.offset[stream] += text->len;
        if ((stream != STREAM_MESSAGES || builder->caches_messages) &&
            (is_last ? text->len : builder->at.offset[stream]) <= CACHED_MESSAGE_BYTES)
            g_bytes_unref(cache_chunk(builder->chunks, block.hash[stream], text));
    }
    g_array_append_val(builder->layout->blocks, block);
    renderer_drain(&builder->renderer);
    builder->at.bookmark = builder->renderer.at;
    builder->at.messages = builder->layout->messages->len;
    builder->at.facts = builder->layout->facts->len;
    builder->block_start = builder->at;
}

static gboolean block_is_full(const Builder *builder)
{
    return builder->renderer.out[STREAM_MESSAGES]->len >= BLOCK_BYTES ||
           builder->at.record - builder->block_start.record >= BLOCK_RECORDS;
}

static gboolean add_records(Builder *builder, Stepper *stepper, GError **error)
{
    const Outline *outline = builder->layout->outline;
    if (builder->at.record == 0)
        renderer_open(&builder->renderer, builder->layout->session);
    for (; builder->at.record < outline->records->len; builder->at.record++) {
        if (block_is_full(builder))
            end_block(builder, FALSE);
        const Record *record = outline_record(outline, builder->at.record);
        if (!stepper_read(stepper, record, error))
            return FALSE;
        add_step(builder, &stepper->step, record->undone);
    }
    renderer_close(&builder->renderer);
    end_block(builder, TRUE);
    return TRUE;
}

/* Takes over the blocks of `previous` that still hold, and returns the checkpoint after them. */
static Checkpoint reuse(Layout *layout, const Layout *previous, GHashTable *noted)
{
    guint same = outline_common_start(layout->outline, previous->outline);
    guint kept = previous->blocks->len - 1;
    while (kept > 0 && g_array_index(previous->blocks, Block, kept).start.record >= same)
        kept--;
    Checkpoint at = g_array_index(previous->blocks, Block, kept).start;
    g_array_append_vals(layout->blocks, previous->blocks->data, kept);
    g_array_append_vals(layout->messages, previous->messages->data, at.messages);
    set_message_time(layout->messages, at.bookmark.turn.time);
    g_array_append_vals(layout->facts, previous->facts->data, at.facts);
    for (guint i = 0; i < at.facts; i++) {
        Fact *fact = &g_array_index(layout->facts, Fact, i);
        g_hash_table_add(noted,
                         fact_identity(fact->kind, text_of(g_ref_string_acquire(fact->text))));
    }
    return at;
}

gboolean layout_build(Layout *layout, Layout *previous, Lru *chunks, gboolean caches_messages,
                      GError **error)
{
    if (previous && previous->revision.epoch != layout->revision.epoch)
        previous = NULL;
    g_auto(Stepper) stepper = stepper_start(layout->session, layout->format == FORMAT_MARKDOWN);
    layout->outline = stepper_outline(&stepper, previous ? previous->outline : NULL, error);
    if (!layout->outline)
        return FALSE;

    g_autoptr(GHashTable) noted = g_hash_table_new(NULL, NULL);
    Checkpoint at = {.bookmark.turn.time = layout->session->created};
    if (previous && previous->size[STREAM_MESSAGES] > SMALL_SESSION_BYTES &&
        layout_has_style(previous, &layout->preset, layout->directory))
        at = reuse(layout, previous, noted);
    Style style = layout_style(layout);
    Builder builder = {.layout = layout,
                       .chunks = chunks,
                       .caches_messages = caches_messages,
                       .renderer = renderer_start(&style, &at.bookmark),
                       .at = at,
                       .block_start = at,
                       .noted = noted};
    gboolean ok = add_records(&builder, &stepper, error);
    renderer_clear(&builder.renderer);

    layout->end = builder.at;
    memcpy(layout->size, layout->end.offset, sizeof layout->size);
    if (layout->end.unsettled && timestamp_now() < session_run_deadline(layout->session))
        layout->size[STREAM_TRANSCRIPT] = layout->end.unsettled;
    return ok;
}

GBytes *layout_render_block(const Layout *layout, guint index, Stream stream, Lru *chunks,
                            GError **error)
{
    const Block *block = &g_array_index(layout->blocks, Block, index);
    Style style = layout_style(layout);
    if (stream == STREAM_MESSAGES)
        style.preset = NULL;
    g_auto(Renderer) renderer = renderer_start(&style, &block->start.bookmark);
    g_auto(Stepper) stepper = stepper_start(layout->session, FALSE);
    if (index == 0)
        renderer_open(&renderer, layout->session);
    for (guint i = block->start.record; i < layout_block_end(layout, index)->record; i++) {
        const Record *record = outline_record(layout->outline, i);
        if (!stepper_read(&stepper, record, error))
            return NULL;
        renderer_add_step(&renderer, &stepper.step, record->undone);
    }
    if (index + 1 == layout->blocks->len)
        renderer_close(&renderer);

    const GString *text = renderer.out[stream];
    if (hash_bytes(0, text->str, text->len) == block->hash[stream])
        return cache_chunk(chunks, block->hash[stream], text);
    error_set(error, ESTALE, "the session changed while it was read");
    return NULL;
}
