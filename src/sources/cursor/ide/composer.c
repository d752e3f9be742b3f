#include "composer.h"

#include "bubble.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "head.h"

#define ABORTED_SETTLES_MS ((gint64)3 * 60 * 1000)

static Composer *composer_new(Connection *connection, const char *id)
{
    Composer *composer = g_new0(Composer, 1);
    composer->connection = connection;
    composer->id = id;
    composer->arena = arena_new();
    composer->embedded = g_ptr_array_new();
    return composer;
}

void composer_free(Composer *composer)
{
    g_ptr_array_unref(composer->embedded);
    g_clear_error(&composer->damage);
    arena_free(composer->arena);
    g_free(composer);
}

static void add_embedded(Composer *composer, const char *member)
{
    TOKEN_FOREACH (bubble, token_get(composer->document, member))
        g_ptr_array_add(composer->embedded, (gpointer)bubble);
}

Composer *composer_open(Connection *connection, const char *id, GError **error)
{
    g_autoptr(Composer) composer = composer_new(connection, id);
    const char *key = text_printf(composer->arena, COMPOSER_PREFIX "%s", id).data;
    if (!state_read_row(connection, CHAT_TABLE, key, composer->arena, &composer->row,
                        &composer->damage) &&
        !error_is_bad_record(composer->damage)) {
        g_propagate_error(error, g_steal_pointer(&composer->damage));
        return NULL;
    }
    composer->document = composer->row.value;
    add_embedded(composer, "conversation");
    composer->ordered = composer->embedded->len;
    add_embedded(composer, "conversationMap");
    composer->calls = token_parse_nested(composer->arena, composer_stored_calls(composer));
    return g_steal_pointer(&composer);
}

const char *tab_id(Arena *arena, const Token *tab, guint index)
{
    Text id = token_text(arena, token_get(tab, "tabId"));
    if (id.length)
        return id.data;
    Text opening = token_raw(token_first(token_get(tab, "bubbles")));
    guint64 hash = hash_bytes(index, opening.data, opening.length);
    return text_printf(arena, "tab-%016" G_GINT64_MODIFIER "x", hash).data;
}

Composer *composer_open_tab(const char *database, const char *id, GError **error)
{
    g_autoptr(Database) workspace = database_new(database);
    g_autoptr(Snapshot) snapshot = database_snapshot(workspace, error);
    Composer *composer = composer_new(NULL, id);
    const Token *panel = NULL;
    if (!snapshot || !state_read_item(snapshot, TABS_KEY, composer->arena, &panel, error)) {
        composer_free(composer);
        return NULL;
    }
    guint index = 0;
    TOKEN_FOREACH (tab, token_get(panel, "tabs")) {
        if (g_str_equal(tab_id(composer->arena, tab, index++), id))
            composer->document = tab;
    }
    add_embedded(composer, "bubbles");
    composer->ordered = composer->embedded->len;
    return composer;
}

const Token *composer_stored_calls(const Composer *composer)
{
    TOKEN_FOREACH (capability, token_get(composer->document, "capabilities")) {
        if (token_integer(token_get(capability, "type"), 0) == TOOL_CAPABILITY)
            return token_get(capability, "data.bubbleDataMap");
    }
    return NULL;
}

GStrv composer_children(Arena *arena, const Token *document)
{
    static const char *const MEMBERS[] = {"subagentComposerIds", "subComposerIds"};
    g_autoptr(GStrvBuilder) children = g_strv_builder_new();
    for (gsize i = 0; i < G_N_ELEMENTS(MEMBERS); i++) {
        TOKEN_FOREACH (child, token_get(document, MEMBERS[i]))
            g_strv_builder_add(children, token_text(arena, child).data);
    }
    return g_strv_builder_end(children);
}

const Token *composer_call(const Composer *composer, const Token *bubble)
{
    Text id = token_text(composer->arena, token_get(bubble, "bubbleId"));
    return token_member(composer->calls, id);
}

/* Chunks and entries past the counts in `log` are left over from a longer conversation. */
static gboolean read_chunks(Composer *composer, const Token *log, GPtrArray *headers,
                            gboolean *is_whole, GError **error)
{
    gint64 chunk_count = token_integer(token_get(log, "chunkCount"), 0);
    gint64 count = token_integer(token_get(log, "count"), G_MAXINT64);
    for (int number = 0; number < chunk_count && headers->len < count && *is_whole; number++) {
        Text key = text_printf(composer->arena, CHUNK_PREFIX "%s:%06d", composer->id, number);
        const Token *chunk = NULL;
        g_autoptr(GError) failure = NULL;
        if (!state_read(composer->connection, key.data, composer->arena, &chunk, &failure) &&
            !error_is_bad_record(failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        *is_whole = token_type(chunk) == TOKEN_ARRAY;
        TOKEN_FOREACH (header, *is_whole ? chunk : NULL) {
            if (headers->len < count)
                g_ptr_array_add(headers, (gpointer)header);
        }
    }
    return TRUE;
}

gboolean composer_headers(Composer *composer, GPtrArray *headers, gboolean *is_whole,
                          GError **error)
{
    *is_whole = !composer->damage;
    TOKEN_FOREACH (header, token_get(composer->document, "fullConversationHeadersOnly"))
        g_ptr_array_add(headers, (gpointer)header);
    if (headers->len || !composer->connection)
        return TRUE;
    return read_chunks(composer, token_get(composer->document, "headerLog"), headers, is_whole,
                       error);
}

gint64 composer_running_until(const Composer *composer)
{
    const Token *status = token_get(composer->document, "status");
    if (token_is(status, "generating") ||
        token_first(token_get(composer->document, "generatingBubbleIds")))
        return G_MAXINT64;
    if (!token_is(status, "aborted"))
        return 0;
    /* Cursor also saves a chat that is under way as aborted, which it would be after a crash. */
    g_autoptr(Head) head = head_new(composer->arena, composer->document);
    return head->updated + ABORTED_SETTLES_MS;
}
