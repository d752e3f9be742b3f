#include "convofs/render/rendition.h"

#include "builder.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"

static gint64 end_of(Span span)
{
    return span.offset + span.length;
}

/* Its length is not positive if they have nothing in common. */
static Span overlap(Span a, Span b)
{
    gint64 offset = MAX(a.offset, b.offset);
    return (Span){offset, MIN(end_of(a), end_of(b)) - offset};
}

static Piece piece_of(const Layout *layout, Stream stream, guint index)
{
    const Block *block = &g_array_index(layout->blocks, Block, index);
    guint64 start = block->start.offset[stream];
    guint64 end = layout_block_end(layout, index)->offset[stream];
    return (Piece){
        .span = {(gint64)start, (gint64)(MIN(end, layout->size[stream]) - start)},
        .hash = end <= layout->size[stream] ? block->hash[stream] : layout->end.settled_hash,
        .block_hash = block->hash[stream],
    };
}

static Rendition *rendition_new(const Layout *layout, Stream stream, Span span, gint64 time)
{
    guint first = layout_block_at(layout, stream, (guint64)span.offset);
    guint count =
        span.length ? layout_block_at(layout, stream, (guint64)end_of(span) - 1) - first + 1 : 0;
    Rendition *rendition = g_atomic_rc_box_alloc(sizeof *rendition + count * sizeof(Piece));
    *rendition = (Rendition){layout->format, stream, span, time, .count = count};
    for (guint i = 0; i < count; i++)
        rendition->pieces[i] = piece_of(layout, stream, first + i);
    rendition->edition =
        hash_bytes(hash_bytes(0, &span, sizeof span), rendition->pieces, count * sizeof(Piece));
    return rendition;
}

Rendition *rendition_of_stream(const Layout *layout, Stream stream)
{
    return rendition_new(layout, stream, (Span){0, (gint64)layout->size[stream]},
                         layout->session->updated);
}

Rendition *rendition_of_message(const Layout *layout, const Message *message)
{
    Span span = {(gint64)message->start, (gint64)layout_message_size(layout, message)};
    return rendition_new(layout, STREAM_MESSAGES, span, message->turn.time);
}

Rendition *rendition_ref(Rendition *rendition)
{
    return g_atomic_rc_box_acquire(rendition);
}

void rendition_unref(Rendition *rendition)
{
    g_atomic_rc_box_release(rendition);
}

static GBytes *render_piece(const Rendition *rendition, const Piece *piece, Library *library,
                            const Entry *entry, GError **error)
{
    g_autoptr(Layout) layout = library_layout(library, entry, rendition->format, error);
    if (!layout)
        return NULL;
    if ((guint64)end_of(piece->span) <= layout->size[rendition->stream]) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (!library_read(library, entry, layout, rendition->stream, piece->span, text, error))
            return NULL;
        if (hash_bytes(0, text->str, text->len) == piece->hash)
            return g_string_free_to_bytes(g_steal_pointer(&text));
    }
    error_set(error, ESTALE, "the file has been replaced");
    return NULL;
}

gboolean rendition_read(const Rendition *rendition, Library *library, const Entry *entry,
                        Span range, GString *out, GError **error)
{
    range = overlap(range, (Span){0, rendition->span.length});
    range.offset += rendition->span.offset;
    for (const Piece *piece = rendition->pieces; piece < rendition->pieces + rendition->count;
         piece++) {
        Span part = overlap(range, piece->span);
        if (part.length <= 0)
            continue;
        g_autoptr(GBytes) bytes =
            library_cached_block(library, rendition->stream, piece->block_hash);
        if (!bytes && !(bytes = render_piece(rendition, piece, library, entry, error)))
            return FALSE;
        text_append(
            out, text_within(text_of_bytes(bytes), part.offset - piece->span.offset, part.length));
    }
    return TRUE;
}

static gboolean share_piece(const Rendition *a, const Rendition *b, guint index)
{
    return a->span.offset == b->span.offset && index < MIN(a->count, b->count) &&
           memcmp(&a->pieces[index], &b->pieces[index], sizeof(Piece)) == 0;
}

gboolean rendition_extends(const Rendition *later, const Rendition *earlier, Library *library,
                           const Entry *entry)
{
    if (later->span.length < earlier->span.length)
        return FALSE;
    for (guint i = 0; i < earlier->count; i++) {
        if (share_piece(earlier, later, i))
            continue;
        Span range = overlap(earlier->pieces[i].span, earlier->span);
        range.offset -= earlier->span.offset;
        g_autoptr(GString) before = g_string_new(NULL);
        g_autoptr(GString) after = g_string_new(NULL);
        if (!rendition_read(earlier, library, entry, range, before, NULL) ||
            !rendition_read(later, library, entry, range, after, NULL) ||
            !g_string_equal(before, after))
            return FALSE;
    }
    return TRUE;
}
