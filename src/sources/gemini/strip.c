/*
 * Strips every stored version of a message, and every update of it, where it lies. No message is
 * dropped, because a rewind to an id that is not there would empty the whole list. One that held
 * only results becomes a notice with no text, which the client neither sends nor shows.
 */
#include "edit.h"

/* What a message loses. */
enum {
    THOUGHTS = 1 << 0,
    CALLS = 1 << 1,
    ANSWERS = 1 << 2,      /* it holds the results of calls that go */
    LONE_ANSWERS = 1 << 3, /* it holds results that are shown by themselves, as a reply */
};

typedef struct {
    FileEdit *edit;
    SavedOutputs *outputs;
    IdMap *losses; /* by a message's id */
    guint loss;    /* of the message at hand */
} Strip;

static guint loss_of_record(const Record *record)
{
    if (record->kind == GEMINI_RECORD_WORDS)
        return THOUGHTS;
    return record->kind == GEMINI_RECORD_CALLS ? CALLS : THOUGHTS | CALLS;
}

static guint known_loss(const Strip *strip, const Message *message)
{
    return message ? idmap_get(strip->losses, message->key) : 0;
}

/* `asked` is what the records at each place in the file are to lose. */
static guint loss_of_message(const Strip *strip, const Replay *replay, const Message *message,
                             const IdMap *asked)
{
    if (message->kind == MESSAGE_RESPONSES && message->is_injected)
        return known_loss(strip, message_at(replay, message->caller)) & CALLS ? ANSWERS : 0;
    if (message->original)
        return known_loss(strip, message_at(replay, message->original));
    guint loss = idmap_get(asked, (guint64)message->span.offset + 1);
    if (message->content.length)
        loss |= idmap_get(asked, (guint64)message->content.offset + 1);
    return loss && message->kind == MESSAGE_RESPONSES ? LONE_ANSWERS : loss;
}

static void find_losses(const Strip *strip, const Replay *replay, const Stripping *stripping)
{
    g_autoptr(IdMap) asked = idmap_new();
    for (guint i = 0; i < stripping->records->len; i++) {
        const Record *record = stripping_record(stripping, i);
        guint64 place = (guint64)record->span.offset + 1;
        idmap_set(asked, place, idmap_get(asked, place) | loss_of_record(record));
    }
    for (guint number = 1; number <= replay->messages->len; number++) {
        const Message *message = message_at(replay, number);
        guint loss = loss_of_message(strip, replay, message, asked);
        if (loss)
            idmap_set(strip->losses, message->key, loss);
    }
}

static gboolean is_unwanted_part(const Token *part, gpointer data)
{
    guint loss = ((const Strip *)data)->loss;
    if (loss & (ANSWERS | LONE_ANSWERS))
        return loss & LONE_ANSWERS || !gemini_part_text(part);
    if (token_is_true(token_get(part, "thought")))
        return (loss & THOUGHTS) != 0;
    return loss & CALLS && !gemini_part_text(part) &&
           (token_get(part, "functionCall") || token_get(part, "functionResponse"));
}

static gboolean is_unwanted_member(const Token *member, gpointer data)
{
    guint loss = ((const Strip *)data)->loss;
    return (loss & THOUGHTS && token_is(token_key(member), "thoughts")) ||
           (loss & CALLS && token_is(token_key(member), "toolCalls"));
}

/* `stored` is a message, or an update of one. */
static void strip_message(Strip *strip, Arena *arena, const Token *stored)
{
    strip->loss = idmap_get(strip->losses, idmap_key(arena, token_get(stored, "id")));
    /* After a rewind, its id may be that of another message altogether. */
    if (token_get(stored, "type") && gemini_message_kind(arena, stored) != MESSAGE_RESPONSES)
        strip->loss &= ~(guint)(ANSWERS | LONE_ANSWERS);
    if (strip->loss & ~(guint)THOUGHTS)
        saved_outputs_doom_named(strip->outputs, token_raw(stored));
    else if (token_get(stored, "id"))
        saved_outputs_need_named(strip->outputs, token_raw(stored));
    if (!strip->loss)
        return;
    Splices *splices = &strip->edit->splices;
    const Token *content = token_get(stored, "content");
    const Token *type = token_get(stored, "type");

    splices_remove_items(splices, stored, is_unwanted_member, strip);
    if (token_type(content) == TOKEN_ARRAY)
        splices_remove_items(splices, content, is_unwanted_part, strip);
    else if (content && is_unwanted_part(content, strip))
        splices_replace(splices, content, TEXT("\"\""));
    if (type && strip->loss & (ANSWERS | LONE_ANSWERS))
        splices_replace(splices, type,
                        strip->loss & ANSWERS ? TEXT("\"info\"") : TEXT("\"gemini\""));
}

static gboolean strip_line(const JsonlEntry *entry, gpointer data)
{
    static const char *const LISTS[] = {"messages", "$set.messages", "$patch.updates"};
    Strip *strip = data;
    if (!entry->root) {
        g_array_append_val(strip->edit->skipped, entry->span);
        return TRUE;
    }
    file_edit_at(strip->edit, entry->root, entry->span);
    const Token *patch = token_get(entry->root, "$patch");
    strip_message(strip, entry->arena, patch ? patch : entry->root);
    for (gsize i = 0; i < G_N_ELEMENTS(LISTS); i++) {
        TOKEN_FOREACH (stored, token_get(entry->root, LISTS[i]))
            strip_message(strip, entry->arena, stored);
    }
    return TRUE;
}

gboolean gemini_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error)
{
    const Session *session = stripping->session;
    const Replay *replay = (const Replay *)stripping->outline->memo;
    g_auto(GeminiPlace) place = gemini_place(session);
    g_auto(FileEdit) edit = {0};
    if (!gemini_edit_open(&edit, set, &place, replay, error))
        return FALSE;
    g_auto(SavedOutputs) outputs = gemini_outputs(session, &place);
    g_autoptr(IdMap) losses = idmap_new();
    Strip strip = {&edit, &outputs, losses, 0};
    find_losses(&strip, replay, stripping);
    if (gemini_is_document(edit.fd) ? !gemini_document_scan(edit.fd, strip_line, &strip, error)
                                    : !file_edit_scan(&edit, strip_line, &strip, error))
        return FALSE;
    file_edit_finish(&edit);
    return saved_outputs_need_skipped(&outputs, &edit, error) &&
           saved_outputs_remove(&outputs, &session, 1, set, error);
}
