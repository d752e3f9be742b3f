/*
 * Outlines a chat, which is a log of edits to the list of messages that the model is sent. This
 * replay follows that list but forgets nothing: a rewound message is undone, and one that is
 * removed in any other way has merely left the model's context. Messages stay in the order first
 * written.
 *
 * A compaction appends a summary, then the latest messages again under new ids, and then removes
 * all the old ones. Those copies are matched to their originals by what they say, and left out.
 */
#include "replay.h"

#include "convofs/base/error.h"
#include "convofs/base/hash.h"

/* How many removed messages may have no copy, between two that have. */
#define LONGEST_UNCOPIED_RUN 64
/* The client writes a whole compaction at once. */
#define COMPACTION_MS 100

static void replay_free(Memo *memo)
{
    Replay *replay = (Replay *)memo;
    g_array_unref(replay->messages);
    idmap_free(replay->numbers);
    g_free(replay);
}

static Replay *replay_new(void)
{
    Replay *replay = g_new0(Replay, 1);
    replay->memo.free = replay_free;
    replay->messages = g_array_new(FALSE, FALSE, sizeof(Message));
    replay->numbers = idmap_new();
    return replay;
}

static Message *find_live(const Replay *replay, Arena *arena, const Token *id)
{
    Message *message = message_at(replay, idmap_get(replay->numbers, idmap_key(arena, id)));
    return message && message->position ? message : NULL;
}

static void note_call(Message *message, Arena *arena, const Token *call)
{
    message->gist = hash_number(message->gist, idmap_key(arena, token_get(call, "name")));
    message->has_calls = TRUE;
    message->lacks_results |= token_type(token_get(call, "result")) == TOKEN_NULL;
}

static Message summarise(const JsonlEntry *entry, const Token *stored, Text text)
{
    const Token *content = token_get(stored, "content");
    const Token *calls = token_get(stored, "toolCalls");
    Message message = {
        .span = jsonl_span_of(entry, stored),
        .stamp = entry->hash,
        .key = idmap_key(entry->arena, token_get(stored, "id")),
        .gist = hash_bytes(token_is(token_get(stored, "type"), "user"), text.data, text.length),
        .kind = gemini_message_kind(entry->arena, stored),
        .is_silent = !text.length,
        .has_calls_field = token_first(calls) != NULL,
    };
    TOKEN_FOREACH (call, calls)
        note_call(&message, entry->arena, call);
    TOKEN_FOREACH (part, message.has_calls_field ? NULL : content) {
        if (token_get(part, "functionCall"))
            note_call(&message, entry->arena, token_get(part, "functionCall"));
    }
    return message;
}

static void answer_calls(Replay *replay, Message *responses)
{
    Message *caller = message_at(replay, replay->caller);
    responses->caller = replay->caller;
    responses->is_injected = caller && caller->has_calls;
    if (!responses->is_injected || !caller->lacks_results)
        return;
    /* A reply has room for one answer, so any further one is shown by itself. */
    responses->is_injected = !caller->results.length;
    if (responses->is_injected) {
        caller->results = responses->span;
        caller->stamp = hash_number(caller->stamp, responses->stamp);
    }
}

/* Watches the latest message, which is new, for the start or end of a compaction. */
static void follow_compaction(Replay *replay, const Token *stored, Text text)
{
    guint number = replay->messages->len;
    Message *message = message_at(replay, number);
    Message *previous = message_at(replay, number - 1);
    gint64 time = token_time(token_get(stored, "timestamp"));
    gboolean is_generated = token_get(stored, "model") || token_get(stored, "tokens");
    gboolean may_acknowledge = message->kind == MESSAGE_REPLY && !is_generated && previous;
    if (may_acknowledge && previous->kind == MESSAGE_PROMPT &&
        text_is(text, GEMINI_ACKNOWLEDGEMENT)) {
        previous->kind = MESSAGE_SUMMARY;
        replay->summary = number - 1;
        replay->summary_time = time;
    }
    if (message->kind == MESSAGE_SUMMARY) {
        replay->summary = number;
        replay->summary_time = time;
    } else if (is_generated) {
        replay->summary = 0;
    } else if (may_acknowledge && previous->kind == MESSAGE_SUMMARY) {
        message->is_injected = TRUE;
    }
    gboolean is_instant = time && ABS(time - replay->summary_time) < COMPACTION_MS;
    replay->unsettled = replay->summary && is_instant ? number - replay->summary : 0;
}

static void replace_message(Replay *replay, Message *known, Message *message)
{
    message->position = known->position ? known->position : ++replay->positions;
    message->original = known->original;
    message->caller = known->caller;
    message->is_injected = known->is_injected;
    if (known->kind == MESSAGE_SUMMARY)
        message->kind = MESSAGE_SUMMARY;
    if (message->lacks_results)
        message->results = known->results;
    *known = *message;
}

static void put_message(Replay *replay, const JsonlEntry *entry, const Token *stored)
{
    Text text = text_trim(gemini_content_text(entry->arena, token_get(stored, "content")));
    Message message = summarise(entry, stored, text);
    Message *known = message_at(replay, idmap_get(replay->numbers, message.key));
    if (known && !known->is_undone) {
        replace_message(replay, known, &message);
        return;
    }
    if (message.kind == MESSAGE_RESPONSES)
        answer_calls(replay, &message);
    message.position = ++replay->positions;
    g_array_append_val(replay->messages, message);
    idmap_set(replay->numbers, message.key, replay->messages->len);
    if (message.kind == MESSAGE_REPLY || message.kind == MESSAGE_PROMPT)
        replay->caller = replay->messages->len;
    follow_compaction(replay, stored, text);
}

static void put_messages(Replay *replay, const JsonlEntry *entry, const Token *messages)
{
    TOKEN_FOREACH (stored, messages)
        put_message(replay, entry, stored);
}

static void remove_message(const Replay *replay, Message *message)
{
    if (message && message->position) {
        message->position = 0;
        message->removed_by = replay->edits;
    }
}

/* The latest message before `limit` that this edit removed, and that `copy` repeats. */
static guint find_original(const Replay *replay, const Message *copy, guint limit)
{
    guint passed = 0;
    for (guint number = limit - 1; number && passed < LONGEST_UNCOPIED_RUN; number--) {
        const Message *message = message_at(replay, number);
        if (message->removed_by != replay->edits)
            continue;
        if (message->gist == copy->gist)
            return number;
        passed++;
    }
    return 0;
}

/* After a removal, finds which of the messages from `first` on are copies of what it removed. */
static void link_copies(Replay *replay, guint first)
{
    guint limit = first;
    for (guint number = replay->messages->len; number >= first; number--) {
        Message *copy = message_at(replay, number);
        if (copy->kind == MESSAGE_SUMMARY || (copy->is_injected && copy->kind == MESSAGE_REPLY))
            continue;
        guint original = find_original(replay, copy, limit);
        if (original)
            limit = copy->original = original;
    }
    replay->summary = 0;
    replay->unsettled = 0;
}

/* As in the client, an id that is not in the list empties it. */
static void rewind_to(Replay *replay, const Message *target)
{
    guint from = target ? target->position : 1;
    for (guint number = 1; number <= replay->messages->len; number++) {
        Message *message = message_at(replay, number);
        if (message->position < from)
            continue;
        message->position = 0;
        for (; message; message = message_at(replay, message->original))
            message->is_undone = TRUE;
    }
    replay->caller = 0;
}

static void apply_update(const Replay *replay, const JsonlEntry *entry, const Token *update)
{
    Message *message = find_live(replay, entry->arena, token_get(update, "id"));
    if (!message)
        return;
    const Token *content = token_get(update, "content");
    if (content) {
        message->content = jsonl_span_of(entry, update);
        message->is_silent &= !gemini_content_text(entry->arena, content).length;
    }
    if (!message->has_calls && gemini_find_part(content, "functionCall"))
        message->has_calls = message->lacks_results = TRUE;
    if (token_get(update, "toolCalls"))
        message->results = jsonl_span_of(entry, update);
    message->stamp = hash_number(message->stamp, entry->hash);
}

static void apply_patch(Replay *replay, const JsonlEntry *entry, const Token *patch)
{
    apply_update(replay, entry, patch);
    TOKEN_FOREACH (update, token_get(patch, "updates"))
        apply_update(replay, entry, update);
    TOKEN_FOREACH (id, token_get(patch, "removeIds"))
        remove_message(replay, find_live(replay, entry->arena, id));
    if (replay->summary && token_get(patch, "removeIds"))
        link_copies(replay, replay->summary);
    TOKEN_FOREACH (id, token_get(patch, "orderIds")) {
        Message *message = find_live(replay, entry->arena, id);
        if (message)
            message->position = ++replay->positions;
    }
}

static void replace_list(Replay *replay, const JsonlEntry *entry, const Token *messages)
{
    guint count = replay->messages->len;
    for (guint number = 1; number <= count; number++)
        remove_message(replay, message_at(replay, number));
    guint first = replay->summary ? replay->summary : count + 1;
    put_messages(replay, entry, messages);
    link_copies(replay, first);
}

static void add_unreadable(Replay *replay, const JsonlEntry *entry)
{
    Message message = {.span = entry->span, .stamp = entry->hash};
    g_array_append_val(replay->messages, message);
    replay->unsettled = 0;
}

static gboolean apply_line(const JsonlEntry *entry, gpointer data)
{
    Replay *replay = data;
    const Token *line = entry->root;
    replay->edits++;
    if (token_type(token_get(line, "$rewindTo")) == TOKEN_STRING)
        rewind_to(replay, find_live(replay, entry->arena, token_get(line, "$rewindTo")));
    else if (token_type(token_get(line, "$patch")) == TOKEN_OBJECT)
        apply_patch(replay, entry, token_get(line, "$patch"));
    else if (token_get(line, "id") || token_get(line, "content"))
        put_message(replay, entry, line);
    else if (token_type(token_get(line, "$set.messages")) == TOKEN_ARRAY)
        replace_list(replay, entry, token_get(line, "$set.messages"));
    else if (gemini_is_header(line))
        put_messages(replay, entry, token_get(line, "messages"));
    else if (!token_get(line, "$set"))
        add_unreadable(replay, entry);
    return outline_check_count(replay->messages->len, NULL);
}

static GeminiRecordKind record_kind(const Message *message)
{
    if (message->is_injected)
        return GEMINI_RECORD_INJECTED;
    return message->kind == MESSAGE_SUMMARY ? GEMINI_RECORD_SUMMARY : GEMINI_RECORD_MESSAGE;
}

static void add_records(Outline *outline, const Message *message)
{
    if (message->original ||
        (message->is_silent && (message->is_injected || message->kind == MESSAGE_INFO)))
        return;
    Record record = {
        .kind = record_kind(message),
        .span = message->span,
        .partner = message->content.length ? message->content : message->results,
        .stamp = message->stamp,
        .undone = message->is_undone,
    };
    if (message->results.length && message->results.offset != record.partner.offset) {
        record.kind = GEMINI_RECORD_WORDS;
        outline_add(outline, &record);
        record.kind = GEMINI_RECORD_CALLS;
        record.span = message->has_calls_field ? message->span : message->content;
        record.partner = message->results;
    }
    outline_add(outline, &record);
}

gboolean gemini_outline(Reader *reader, Outline *outline, GError **error)
{
    Fd fd = ((FileReader *)reader)->fd;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read");
    gboolean is_document = gemini_is_document(fd);
    const Replay *last = (Replay *)outline->memo;
    if (is_document || !last || !jsonl_can_resume(fd, &last->progress))
        outline_set_memo(outline, &replay_new()->memo);
    Replay *replay = (Replay *)outline->memo;
    replay->file_stamp = file_stamp(&status);
    if (is_document ? !gemini_document_scan(fd, apply_line, replay, error)
                    : !jsonl_scan(fd, &replay->progress, apply_line, replay, error))
        return FALSE;
    if (!outline_check_count(replay->messages->len, error))
        return FALSE;
    replay->memo.cost =
        replay->messages->len * sizeof(Message) * 3 / 2 + idmap_cost(replay->numbers);

    /* What follows a summary waits for the removal, which tells whether it is a copy. */
    for (guint number = 1; number <= replay->messages->len - replay->unsettled; number++)
        add_records(outline, message_at(replay, number));
    return TRUE;
}
