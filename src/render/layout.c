#include "convofs/render/layout.h"

#include "builder.h"

static void fact_clear(gpointer fact)
{
    g_ref_string_release(((Fact *)fact)->text);
}

Layout *layout_new(const Entry *entry, Format format, const Preset *preset)
{
    Layout *layout = g_atomic_rc_box_new0(Layout);
    layout->session = conversation_session(entry->conversation, &layout->revision);
    layout->key = entry->key;
    layout->format = format;
    layout->preset = *preset;
    layout->directory = g_strdup(entry->directory);
    layout->blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    layout->messages = g_array_new(FALSE, FALSE, sizeof(Message));
    layout->facts = g_array_new(FALSE, FALSE, sizeof(Fact));
    g_array_set_clear_func(layout->facts, fact_clear);
    return layout;
}

Layout *layout_ref(const Layout *layout)
{
    return g_atomic_rc_box_acquire((Layout *)layout);
}

static void layout_clear(gpointer data)
{
    Layout *layout = data;
    g_array_unref(layout->facts);
    g_array_unref(layout->messages);
    g_array_unref(layout->blocks);
    g_clear_pointer(&layout->outline, outline_free);
    g_free(layout->directory);
    session_unref(layout->session);
}

void layout_unref(Layout *layout)
{
    g_atomic_rc_box_release_full(layout, layout_clear);
}

const Message *layout_message(const Layout *layout, guint number)
{
    if (!layout->messages->len)
        return NULL;
    const Message *first = &g_array_index(layout->messages, Message, 0);
    guint index = number - first->turn.number;
    return index < layout->messages->len ? first + index : NULL;
}

guint64 layout_message_size(const Layout *layout, const Message *message)
{
    const Message *next = layout_message(layout, message->turn.number + 1);
    return (next ? next->start : layout->size[STREAM_MESSAGES]) - message->start;
}

const Fact *layout_attachment(const Layout *layout, const char *file_name)
{
    for (guint i = 0; i < layout->facts->len; i++) {
        const Fact *fact = &g_array_index(layout->facts, Fact, i);
        if (fact->kind == FACT_ATTACHMENT && g_str_equal(fact->text, file_name))
            return fact;
    }
    return NULL;
}

Style layout_style(const Layout *layout)
{
    gboolean has_transcript = layout->format == FORMAT_MARKDOWN;
    return (Style){layout->format, has_transcript ? &layout->preset : NULL, layout->directory};
}

gboolean layout_has_style(const Layout *layout, const Preset *preset, const char *directory)
{
    return preset_hash(&layout->preset) == preset_hash(preset) &&
           g_strcmp0(layout->directory, directory) == 0;
}

const Checkpoint *layout_block_end(const Layout *layout, guint block)
{
    return block + 1 < layout->blocks->len ? &g_array_index(layout->blocks, Block, block + 1).start
                                           : &layout->end;
}

guint layout_block_at(const Layout *layout, Stream stream, guint64 offset)
{
    guint low = 0;
    guint high = layout->blocks->len - 1;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (layout_block_end(layout, middle)->offset[stream] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

gsize layout_cost(const Layout *layout)
{
    enum {
        FACT_TEXT_BYTES = 100,
        FIXED_BYTES = 1500
    };
    return FIXED_BYTES + outline_cost(layout->outline) + layout->blocks->len * sizeof(Block) +
           layout->messages->len * sizeof(Message) +
           layout->facts->len * (sizeof(Fact) + FACT_TEXT_BYTES);
}
