#include "chat.h"

#include "convofs/base/error.h"
#include "convofs/base/hex.h"
#include "protobuf.h"

BlobId blob_id_of(Text reference)
{
    BlobId id = {""};
    if (reference.length == BLOB_ID_LENGTH / 2)
        hex_encode(reference, id.hex);
    return id;
}

Chat *chat_open(const char *path, GError **error)
{
    g_autoptr(Chat) chat = g_new0(Chat, 1);
    chat->database = database_new(path);
    chat->snapshot = database_snapshot(chat->database, error);
    return chat->snapshot ? g_steal_pointer(&chat) : NULL;
}

void chat_close(Chat *chat)
{
    g_clear_pointer(&chat->snapshot, snapshot_end);
    database_free(chat->database);
    g_free(chat);
}

gboolean chat_has_schema(const Chat *chat)
{
    return connection_has(chat->snapshot, "blobs", "data") &&
           connection_has(chat->snapshot, "meta", "value");
}

/* Leaves `value` with NULL `data` where there is no such row. */
static gboolean read_value(Chat *chat, const char *sql, const char *key, Arena *arena, Text *value,
                           GError **error)
{
    g_auto(Rows) rows = rows_query(chat->snapshot, sql, "s", key);
    gboolean found = rows_next(&rows) && !rows_is_null(&rows, 0);
    *value = found ? text_copy(arena, rows_bytes(&rows, 0)) : (Text){0};
    return rows_finish(&rows, error);
}

gboolean chat_read_blob(Chat *chat, const char *id, Arena *arena, Text *bytes, GError **error)
{
    if (!read_value(chat, "SELECT data FROM blobs WHERE id = ?", id, arena, bytes, error))
        return FALSE;
    return bytes->data || error_set(error, EBADMSG, "a blob is missing");
}

gboolean chat_read_proto(Chat *chat, const char *id, Arena *arena, Text *message, GError **error)
{
    if (!chat_read_blob(chat, id, arena, message, error))
        return FALSE;
    return proto_is_valid(*message) || error_set(error, EBADMSG, "a blob is not valid protobuf");
}

static gboolean has_tables(Chat *chat)
{
    g_auto(Rows) rows = rows_query(chat->snapshot, "SELECT 1 FROM sqlite_schema", "");
    return rows_next(&rows);
}

gboolean chat_read_head(Chat *chat, Arena *arena, ChatHead *head, GError **error)
{
    *head = (ChatHead){.root_id = ""};
    if (!chat_has_schema(chat))
        return !has_tables(chat) || error_set(error, EBADMSG, "not a Cursor chat database");
    Text stored;
    if (!read_value(chat, "SELECT value FROM meta WHERE key = ?", "0", arena, &stored, error))
        return FALSE;
    if (!stored.length)
        return TRUE;
    Text json;
    head->meta = token_parse(arena, hex_decode(arena, stored, &json) ? json : stored, error);
    head->root_id = token_text(arena, token_get(head->meta, "latestRootBlobId")).data;
    if (head->meta &&
        (!*head->root_id || chat_read_proto(chat, head->root_id, arena, &head->root, error)))
        return TRUE;
    g_prefix_error(error, "cannot find the messages: ");
    return FALSE;
}
