/*
 * A root lists the conversation twice: as the JSON messages that the model is given, and as turns
 * for the screen. Only the first names its tools' fields, so it is preferred. A summary moves
 * messages from that list to an archive, and they are put back here, before their summary.
 */
#include "state.h"

#include "convofs/base/error.h"
#include "protobuf.h"

enum {
    ROOT_MESSAGE = 1,
    ROOT_PENDING = 4,
    ROOT_TURN = 8,
    ROOT_WORKSPACE = 9,
    ROOT_ONLY_ARCHIVE = 11,
    ROOT_ARCHIVE = 13,
    ARCHIVE_MESSAGE = 1,
    ARCHIVE_SUMMARY_MESSAGE = 4,
    TURN_OF_AGENT = 1,
    TURN_PROMPT = 1,
    TURN_STEP = 2,
};

typedef struct {
    Chat *chat;
    const ChatHead *head;
    Arena *arena;
    GArray *entries;
    guint limit;
    GHashTable *placed; /* ids of messages that several lists repeat */
    GError *failure;
} Walk;

static gboolean goes_on(const Walk *walk)
{
    return !walk->failure && walk->entries->len < walk->limit;
}

static void add_entry(Walk *walk, EntryKind kind, Text reference)
{
    Entry entry = {.kind = kind, .id = blob_id_of(reference)};
    if (goes_on(walk) && !g_hash_table_contains(walk->placed, entry.id.hex))
        g_array_append_val(walk->entries, entry);
}

static void add_each(Walk *walk, EntryKind kind, Text message, guint32 number)
{
    for (ProtoField field; proto_next(&message, &field);) {
        if (field.number == number)
            add_entry(walk, kind, field.bytes);
    }
}

/* Lasts until the next read. A damaged blob is empty here, and says why when it is decoded. */
static Text follow(Walk *walk, Text reference)
{
    Text message;
    g_autoptr(GError) error = NULL;
    arena_reset(walk->arena);
    if (chat_read_proto(walk->chat, blob_id_of(reference).hex, walk->arena, &message, &error))
        return message;
    if (!error_is_bad_record(error) && !walk->failure)
        walk->failure = g_steal_pointer(&error);
    return (Text){0};
}

static void mark_placed(Walk *walk, Text reference)
{
    if (reference.length)
        g_hash_table_add(walk->placed, g_strdup(blob_id_of(reference).hex));
}

static gboolean same_reference(Text a, Text b)
{
    return a.length && a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* The part of `message` before the field that holds `reference`; NULL `data` if none does. */
static Text fields_before(Text message, guint32 number, Text reference)
{
    Text rest = message;
    ProtoField field;
    for (Text ahead = rest; proto_next(&ahead, &field); rest = ahead) {
        if (field.number == number && same_reference(field.bytes, reference))
            return (Text){message.data, message.length - rest.length};
    }
    return (Text){0};
}

/* The system prompt and the context stay ahead of the summary, and came before all it replaced. */
static void add_preamble(Walk *walk, Text latest_archive)
{
    Text summary = proto_bytes(follow(walk, latest_archive), ARCHIVE_SUMMARY_MESSAGE);
    Text preamble = fields_before(walk->head->root, ROOT_MESSAGE, summary);
    for (ProtoField field; proto_next(&preamble, &field);) {
        if (field.number != ROOT_MESSAGE)
            continue;
        add_entry(walk, ENTRY_MESSAGE, field.bytes);
        mark_placed(walk, field.bytes);
    }
}

static void add_archive(Walk *walk, Text reference)
{
    Text archive = follow(walk, reference);
    Text summary_message = proto_bytes(archive, ARCHIVE_SUMMARY_MESSAGE);
    add_each(walk, ENTRY_MESSAGE, archive, ARCHIVE_MESSAGE);
    if (proto_bytes(archive, ARCHIVE_SUMMARY).length || !summary_message.length)
        add_entry(walk, ENTRY_SUMMARY, reference);
    else
        add_entry(walk, ENTRY_MESSAGE, summary_message);
    mark_placed(walk, summary_message);
}

static void add_pending(Walk *walk)
{
    Text root = walk->head->root;
    Entry entry = {.kind = ENTRY_PENDING};
    g_strlcpy(entry.id.hex, walk->head->root_id, sizeof entry.id.hex);
    Text rest = root;
    for (ProtoField field; goes_on(walk) && proto_next(&rest, &field);) {
        if (field.number != ROOT_PENDING || !field.bytes.length)
            continue;
        entry.span = (Span){field.bytes.data - root.data, (gint64)field.bytes.length};
        g_array_append_val(walk->entries, entry);
    }
}

static void add_messages(Walk *walk)
{
    Text root = walk->head->root;
    Text only = proto_bytes(root, ROOT_ONLY_ARCHIVE);
    Text latest = proto_bytes(root, ROOT_ARCHIVE);
    if (latest.length || only.length)
        add_preamble(walk, latest.length ? latest : only);
    if (only.length && !fields_before(root, ROOT_ARCHIVE, only).data)
        add_archive(walk, only);
    Text rest = root;
    for (ProtoField field; goes_on(walk) && proto_next(&rest, &field);) {
        if (field.number == ROOT_ARCHIVE)
            add_archive(walk, field.bytes);
    }
    add_each(walk, ENTRY_MESSAGE, root, ROOT_MESSAGE);
}

static void add_turns(Walk *walk)
{
    Text rest = walk->head->root;
    for (ProtoField field; goes_on(walk) && proto_next(&rest, &field);) {
        if (field.number != ROOT_TURN)
            continue;
        Text turn = proto_bytes(follow(walk, field.bytes), TURN_OF_AGENT);
        add_each(walk, ENTRY_PROMPT, turn, TURN_PROMPT);
        add_each(walk, ENTRY_STEP, turn, TURN_STEP);
        if (!turn.data || !proto_is_valid(turn))
            add_entry(walk, ENTRY_TURN, field.bytes);
    }
}

/* A single message beside turns is just the system prompt. */
static gboolean has_only_turns(Text root)
{
    guint messages = 0;
    Text rest = root;
    for (ProtoField field; messages < 2 && proto_next(&rest, &field);)
        messages += field.number == ROOT_MESSAGE;
    return messages < 2 && proto_bytes(root, ROOT_TURN).data;
}

GArray *state_entries(Chat *chat, const ChatHead *head, guint limit, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GHashTable) placed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Walk walk = {chat, head, arena, entries, limit, placed, NULL};
    if (has_only_turns(head->root))
        add_turns(&walk);
    else
        add_messages(&walk);
    add_pending(&walk);
    if (!walk.failure)
        return g_steal_pointer(&entries);
    g_propagate_error(error, walk.failure);
    return NULL;
}

char *state_directory(const ChatHead *head)
{
    g_autofree char *uri = text_dup(proto_bytes(head->root, ROOT_WORKSPACE));
    char *path = uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
    if (path && path[1] && path[2] == ':') /* "/c:/shop" */
        memmove(path, path + 1, strlen(path));
    return path;
}
