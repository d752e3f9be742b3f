#include "strip_order.h"

#include "convofs/base/error.h"
#include "splicing.h"

#define USUAL_CHUNK_SIZE 256

static const char *chunk_key(const Composer *composer, guint number)
{
    return text_printf(composer->arena, CHUNK_PREFIX "%s:%06u", composer->id, number).data;
}

static gboolean write_chunk(Composer *composer, guint number, const Token *const *headers,
                            guint count, ChangeSet *set, GError **error)
{
    g_autoptr(GString) json = g_string_new("[");
    for (guint i = 0; i < count; i++)
        text_append(g_string_append(json, i ? "," : ""), token_raw(headers[i]));
    g_string_append_c(json, ']');
    StateRow row;
    if (!state_read_row(composer->connection, CHAT_TABLE, chunk_key(composer, number),
                        composer->arena, &row, error))
        return FALSE;
    if (!row.value)
        return error_set(error, EROFS, "its order of messages is not laid out as it says");
    g_auto(Splices) splices = row_splices_start(set, &row);
    if (!text_is(token_raw(row.value), json->str))
        splices_replace(&splices, row.value, text_of_buffer(json));
    row_splices_finish(set, &row, &splices);
    return TRUE;
}

static void set_number(Composer *composer, const Token *value, guint number, Splices *splices)
{
    if (value)
        splices_replace(splices, value, text_printf(composer->arena, "%u", number));
}

/* Cursor finds a header by its position, so every chunk but the last must be full. */
static gboolean repack_chunks(Composer *composer, const GPtrArray *kept, Splices *splices,
                              ChangeSet *set, GError **error)
{
    const Token *log = token_get(composer->document, "headerLog");
    gint64 stated_size = token_integer(token_get(log, "chunkSize"), USUAL_CHUNK_SIZE);
    guint size = (guint)CLAMP(stated_size, 1, G_MAXINT);
    guint chunks = 0;
    for (guint done = 0; done < kept->len; done += size) {
        if (!write_chunk(composer, chunks++, (const Token *const *)kept->pdata + done,
                         MIN(size, kept->len - done), set, error))
            return FALSE;
    }
    changes_delete_rows(set, CHAT_TABLE,
                        changes_sql(set, "key BETWEEN ? AND ? AND length(key) = length(?)", "sss",
                                    chunk_key(composer, chunks), chunk_key(composer, 999999),
                                    chunk_key(composer, 0)));
    set_number(composer, token_get(log, "count"), kept->len, splices);
    set_number(composer, token_get(log, "chunkCount"), chunks, splices);
    return TRUE;
}

gboolean strip_order(Composer *composer, GHashTable *dropped, Splices *splices, ChangeSet *set,
                     GError **error)
{
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    gboolean is_whole = FALSE;
    if (!composer_headers(composer, headers, &is_whole, error))
        return FALSE;
    if (!is_whole)
        return error_set(error, EROFS, "its order of messages is damaged");
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    g_autoptr(GHashTable) unwanted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < headers->len; i++) {
        Text id = token_text(composer->arena, token_get(headers->pdata[i], "bubbleId"));
        if (g_hash_table_contains(dropped, id.data))
            g_hash_table_add(unwanted, headers->pdata[i]);
        else
            g_ptr_array_add(kept, headers->pdata[i]);
    }
    const Token *array = token_get(composer->document, "fullConversationHeadersOnly");
    if (token_first(array))
        splices_remove_items(splices, array, token_is_among, unwanted);
    else if (kept->len < headers->len)
        return repack_chunks(composer, kept, splices, set, error);
    return TRUE;
}
