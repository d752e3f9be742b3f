#include "convofs/model/splices.h"

Splices splices_start(Arena *arena)
{
    return (Splices){.arena = arena, .items = g_array_new(FALSE, FALSE, sizeof(Splice))};
}

void splices_clear(Splices *splices)
{
    g_clear_pointer(&splices->items, g_array_unref);
}

void splices_add(Splices *splices, gint64 offset, gint64 length, Text replacement)
{
    Splice splice = {offset, length,
                     replacement.length ? text_copy(splices->arena, replacement) : (Text){0}};
    g_array_append_val(splices->items, splice);
}

void splices_set_origin(Splices *splices, const char *bytes, gint64 offset)
{
    splices->origin = bytes;
    splices->origin_offset = offset;
}

static void add_between(Splices *splices, const char *start, const char *end, Text replacement)
{
    splices_add(splices, splices->origin_offset + (start - splices->origin), end - start,
                replacement);
}

static const char *end_of(const Token *value)
{
    Text raw = token_raw(value);
    return raw.data + raw.length;
}

void splices_replace(Splices *splices, const Token *value, Text json)
{
    add_between(splices, token_raw(value).data, end_of(value), json);
}

static const char *start_of(const Token *container, const Token *item)
{
    return token_raw(token_type(container) == TOKEN_OBJECT ? token_key(item) : item).data;
}

guint splices_remove_items(Splices *splices, const Token *container, TokenTest unwanted,
                           gpointer data)
{
    guint count = 0;
    gboolean any_kept = FALSE;
    const Token *previous = NULL;
    TOKEN_FOREACH (item, container) {
        const Token *next = token_next(container, item);
        if (!unwanted(item, data)) {
            any_kept = TRUE;
        } else {
            /* An item takes the comma before it with it; the one after, while nothing is kept. */
            const char *start = any_kept ? end_of(previous) : start_of(container, item);
            add_between(splices, start,
                        any_kept || !next ? end_of(item) : start_of(container, next), (Text){0});
            count++;
        }
        previous = item;
    }
    return count;
}

static int compare_offsets(gconstpointer left, gconstpointer right)
{
    const Splice *a = left;
    const Splice *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

gboolean splices_sort(const Splices *splices, gint64 size)
{
    g_array_sort(splices->items, compare_offsets);
    gint64 end = 0;
    for (guint i = 0; i < splices->items->len; i++) {
        const Splice *splice = &g_array_index(splices->items, Splice, i);
        if (splice->offset < end || splice->length < 0)
            return FALSE;
        end = splice->offset + splice->length;
    }
    return end <= size;
}

void splices_apply(const Splices *splices, Text original, GString *out)
{
    gint64 done = 0;
    for (guint i = 0; i < splices->items->len; i++) {
        const Splice *splice = &g_array_index(splices->items, Splice, i);
        g_string_append_len(out, original.data + done, splice->offset - done);
        text_append(out, splice->replacement);
        done = splice->offset + splice->length;
    }
    text_append(out, text_skip(original, (gsize)done));
}

gint64 splices_saving(const Splices *splices)
{
    gint64 saving = 0;
    for (guint i = 0; i < splices->items->len; i++) {
        const Splice *splice = &g_array_index(splices->items, Splice, i);
        saving += splice->length - (gint64)splice->replacement.length;
    }
    return saving;
}
