/*
 * A reply and each of its tools' answers are separate blobs, and make one record. Only a blob's
 * content says which it is, so the outline reads each once and remembers.
 */
#include "records.h"

#include "../common/message.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "protobuf.h"
#include "state.h"
#include "turns.h"

/* Lists can repeat one another, so a small damaged file could otherwise describe a vast chat. */
#define MAX_ENTRIES 1000000

typedef struct {
    BlobId id;
    Speaker speaker;
    gsize length;
    guint64 hash;
} BlobFacts;

typedef struct {
    Memo memo;
    char *root_id;
    GHashTable *facts; /* id -> BlobFacts */
} ChatMemo;

static void free_memo(Memo *memo)
{
    g_hash_table_unref(((ChatMemo *)memo)->facts);
    g_free(((ChatMemo *)memo)->root_id);
    g_free(memo);
}

/* A new root is the agent going on. Any other change may be an edit of a blob. */
static ChatMemo *prepare_memo(Outline *outline, const char *root_id)
{
    ChatMemo *memo = (ChatMemo *)outline->memo;
    if (!memo || g_str_equal(memo->root_id, root_id)) {
        memo = g_new0(ChatMemo, 1);
        memo->memo.free = free_memo;
        memo->facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        outline_set_memo(outline, &memo->memo);
    }
    g_free(memo->root_id);
    memo->root_id = g_strdup(root_id);
    return memo;
}

/* The two long kinds nearly always start with their role, which saves parsing them twice. */
static Speaker speaker_of(Arena *arena, Text json)
{
    if (text_has_prefix(json, "{\"role\":\"tool\""))
        return SPEAKER_TOOL;
    if (text_has_prefix(json, "{\"role\":\"assistant\""))
        return SPEAKER_ASSISTANT;
    return message_speaker(token_parse(arena, json, NULL));
}

/* A blob that is missing or too large has no facts, and says why when it is decoded. */
static gboolean learn(Chat *chat, ChatMemo *memo, const Entry *entry, Arena *arena, GError **error)
{
    Text bytes;
    g_autoptr(GError) failure = NULL;
    if (g_hash_table_contains(memo->facts, entry->id.hex))
        return TRUE;
    arena_reset(arena);
    if (chat_read_blob(chat, entry->id.hex, arena, &bytes, &failure)) {
        BlobFacts *facts = g_new(BlobFacts, 1);
        *facts = (BlobFacts){entry->id, SPEAKER_NONE, bytes.length,
                             hash_bytes(0, bytes.data, bytes.length)};
        if (entry->kind == ENTRY_MESSAGE)
            facts->speaker = speaker_of(arena, bytes);
        g_hash_table_insert(memo->facts, facts->id.hex, facts);
    } else if (!error_is_bad_record(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return TRUE;
}

static const BlobFacts *facts_at(const ChatMemo *memo, const GArray *entries, guint index)
{
    static const BlobFacts UNKNOWN = {0};
    const char *id = index < entries->len ? g_array_index(entries, Entry, index).id.hex : "";
    const BlobFacts *facts = g_hash_table_lookup(memo->facts, id);
    return facts ? facts : &UNKNOWN;
}

/* Adds the entry at `index` with any answers to it, and returns the index after them. */
static guint add_record(Outline *outline, const ChatMemo *memo, const GArray *entries, guint index)
{
    const Entry *entry = &g_array_index(entries, Entry, index);
    const BlobFacts *facts = facts_at(memo, entries, index++);
    g_autoptr(GString) key = g_string_new(entry->id.hex);
    Record record = {.span = entry->span, .stamp = facts->hash, .kind = entry->kind};
    for (gsize size = 0; facts->speaker == SPEAKER_ASSISTANT; index++) {
        const BlobFacts *answer = facts_at(memo, entries, index);
        size += answer->length;
        if (answer->speaker != SPEAKER_TOOL || size > LIMIT_RECORD_BYTES)
            break;
        g_string_append_printf(key, " %s", answer->id.hex);
        record.stamp = hash_number(record.stamp, answer->hash);
    }
    record.key = key->str;
    if (facts->speaker != SPEAKER_SYSTEM)
        outline_add(outline, &record);
    return index;
}

gboolean records_outline(Chat *chat, Outline *outline, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    ChatHead head;
    if (!chat_read_head(chat, arena, &head, error))
        return FALSE;
    g_autoptr(GArray) entries = state_entries(chat, &head, MAX_ENTRIES, error);
    if (!entries)
        return FALSE;
    if (entries->len == MAX_ENTRIES)
        return error_set(error, EFBIG, "%d messages or more", MAX_ENTRIES);
    ChatMemo *memo = prepare_memo(outline, head.root_id);
    for (guint i = 0; i < entries->len; i++) {
        if (!learn(chat, memo, &g_array_index(entries, Entry, i), arena, error))
            return FALSE;
    }
    for (guint i = 0; i < entries->len;)
        i = add_record(outline, memo, entries, i);
    memo->memo.cost = (gsize)g_hash_table_size(memo->facts) * 3 / 2 * sizeof(BlobFacts);
    return TRUE;
}

static gboolean decode_messages(Chat *chat, const char *key, Step *step, GError **error)
{
    g_auto(GStrv) ids = g_strsplit(key, " ", -1);
    g_autoptr(GPtrArray) answers = g_ptr_array_new();
    Text json;
    if (!chat_read_blob(chat, ids[0] ? ids[0] : "", step->arena, &json, error))
        return FALSE;
    const Token *message = token_parse(step->arena, json, error);
    if (!message)
        return FALSE;
    for (char **id = ids + 1; *id; id++) {
        if (!chat_read_blob(chat, *id, step->arena, &json, error))
            return FALSE;
        const Token *answer = token_parse(step->arena, json, NULL);
        if (answer)
            g_ptr_array_add(answers, (gpointer)answer);
        else
            step_skip(step, "a tool's result is not valid JSON");
    }
    message_decode(step, MESSAGE_WHOLE, message, answers);
    return TRUE;
}

static gboolean decode_pending(Text root, Span span, Step *step, GError **error)
{
    if (span.offset + span.length > (gint64)root.length)
        return error_set(error, ESTALE, "the chat changed while it was read");
    Text json = {root.data + span.offset, (gsize)span.length};
    const Token *message = token_parse(step->arena, json, error);
    if (message)
        message_decode(step, MESSAGE_WHOLE, message, NULL);
    return message != NULL;
}

gboolean records_decode(Chat *chat, const Record *record, Step *step, GError **error)
{
    if (record->kind == ENTRY_MESSAGE)
        return decode_messages(chat, record->key, step, error);
    Text blob;
    if (!chat_read_proto(chat, record->key, step->arena, &blob, error))
        return FALSE;
    switch (record->kind) {
    case ENTRY_PENDING:
        return decode_pending(blob, record->span, step, error);
    case ENTRY_SUMMARY:
        step->role = ROLE_COMPACTION;
        step_add_text(step, PART_TEXT, text_clean(step->arena, proto_bytes(blob, ARCHIVE_SUMMARY)));
        return TRUE;
    case ENTRY_PROMPT:
        return turns_decode_prompt(chat, blob, step, error);
    case ENTRY_STEP:
        turns_decode_step(blob, step);
        return TRUE;
    default:
        return turns_decode_shell(chat, blob, step, error);
    }
}
