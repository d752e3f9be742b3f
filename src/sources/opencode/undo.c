#include "undo.h"

Undo undo_of(Arena *arena, const Token *revert)
{
    return (Undo){
        .message_id = token_text(arena, token_get(revert, "messageID")),
        .part_id = token_text(arena, token_get(revert, "partID")),
    };
}

static gboolean starts_at(const Undo *undo, const char *message_id)
{
    return undo->message_id.length && message_id && text_is(undo->message_id, message_id);
}

gboolean undo_splits(const Undo *undo, const char *message_id)
{
    return undo->part_id.length && starts_at(undo, message_id);
}

void undo_add_message(Undo *undo, Outline *outline, Record record, gint64 kept_parts)
{
    if (kept_parts > 0) {
        record.partner = (Span){0, kept_parts};
        outline_add(outline, &record);
        record.partner = (Span){kept_parts, 0};
    }
    undo->reached |= starts_at(undo, record.key);
    record.undone = (guint8)undo->reached;
    outline_add(outline, &record);
}

gboolean undo_record_has_part(const Record *record, gint64 position)
{
    Span parts = record->partner;
    return position >= parts.offset && (!parts.length || position < parts.offset + parts.length);
}
