/*
 * Appends a summary and its acknowledgement, and a patch that takes the earlier messages off the
 * model's list and moves the latest turns behind those two. So those turns need no copies.
 */
#include "convofs/base/error.h"
#include "edit.h"

/* The number of the message that the record shows; past the last for a record past the end. */
static guint first_kept_message(const Replay *replay, const Compacting *compacting)
{
    const Outline *outline = compacting->outline;
    gint64 offset = compacting->first_kept < outline->records->len
                        ? outline_record(outline, compacting->first_kept)->span.offset
                        : -1;
    guint number = 1;
    while (number <= replay->messages->len && message_at(replay, number)->span.offset != offset)
        number++;
    return number;
}

static gboolean sort_ids(const FileEdit *edit, const Replay *replay, guint first_kept,
                         json_t *removed, json_t *kept, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    for (guint number = 1; number <= replay->messages->len; number++, arena_reset(arena)) {
        const Message *message = message_at(replay, number);
        if (!message->position || message->kind == MESSAGE_CONTEXT)
            continue;
        const Token *stored = jsonl_read(edit->fd, message->span, arena, error);
        if (!stored)
            return FALSE;
        json_array_append_new(number < first_kept ? removed : kept,
                              json_string(token_text(arena, token_get(stored, "id")).data));
    }
    return TRUE;
}

static void append_message(FileEdit *edit, const char *type, const char *time, const char *text)
{
    g_autofree char *id = g_uuid_string_random();
    file_edit_append(edit, json_pack("{s:s, s:s, s:s, s:[{s:s}]}", "id", id, "timestamp", time,
                                     "type", type, "content", "text", text));
}

gboolean gemini_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error)
{
    const Replay *replay = (const Replay *)compacting->outline->memo;
    g_auto(GeminiPlace) place = gemini_place(compacting->session);
    g_auto(FileEdit) edit = {0};
    if (!gemini_edit_open(&edit, set, &place, replay, error))
        return FALSE;
    if (g_str_has_suffix(place.path, ".json") || gemini_is_document(edit.fd))
        return error_set(error, EROFS,
                         "it is in Gemini CLI's older form, where a summary would replace the "
                         "history; resume it once with a current release, which converts it");
    json_auto_t *removed = json_array();
    json_auto_t *kept = json_array();
    if (!sort_ids(&edit, replay, first_kept_message(replay, compacting), removed, kept, error))
        return FALSE;
    const char *time = utc_time(set->arena, timestamp_now());
    /* The tags also keep the client from ignoring a summary that starts with "/" or "?". */
    Text snapshot = text_printf(set->arena, "<state_snapshot>\n%.*s\n</state_snapshot>",
                                TEXT_ARGS(compacting->summary));
    append_message(&edit, "user", time, snapshot.data);
    append_message(&edit, "gemini", time, GEMINI_ACKNOWLEDGEMENT);
    file_edit_append(&edit,
                     json_pack("{s:{s:O, s:O}}", "$patch", "removeIds", removed, "orderIds", kept));
    file_edit_finish(&edit);
    return TRUE;
}
