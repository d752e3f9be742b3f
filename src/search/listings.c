/* The files of every hit. Only where each batch ends is kept; its text is written anew when read.
 */
#include "convofs/base/error.h"
#include "convofs/render/describe.h"
#include "convofs/render/tsv.h"
#include "lines.h"

#define MAX_TITLE_BYTES 120

static void append_json(GString *out, const Entry *entry, const GString *session_path,
                        const Hit *hit, Text excerpt)
{
    g_autoptr(GString) path = g_string_new(session_path->str);
    hit_append_file(hit, g_string_append_c(path, '/'));
    json_t *line = json_object();
    json_object_set_new(line, "path", describe_string(path->str));
    json_object_set_new(line, "line", json_integer(hit->line));
    json_object_set_new(line, "column", json_integer(hit->column));
    json_object_set_new(line, "excerpt", json_stringn_nocheck(excerpt.data, excerpt.length));
    json_object_set_new(line, "session", describe_string(entry->id));
    json_object_set_new(line, "agent", describe_string(entry->agent->word));
    json_object_set_new(line, "workspace", describe_string(entry->workspace->name));
    json_object_set_new(line, "message", hit->is_title ? json_null() : json_integer(hit->message));
    json_object_set_new(line, "role",
                        describe_string(hit->is_title ? "title" : role_word(hit->role)));
    json_object_set_new(line, "undone", json_boolean(hit->undone));
    json_object_set_new(line, "time", describe_time(hit->time));
    describe_append(out, line, FALSE);
}

static void append_session(GString *out, const Target *target, const GString *path)
{
    g_string_append_printf(out, "%" G_GUINT64_FORMAT "\t%s\t", target->hits, path->str);
    tsv_append_text(out, text_of(target->seat->entry->title), MAX_TITLE_BYTES);
    g_string_append_c(out, '\n');
}

/* The search is complete, so its batches no longer change. */
static gboolean write_batch(Search *search, ResultListing listing, guint index, GString *out,
                            GError **error)
{
    const Batch *batches = (const Batch *)search->batches->data;
    const Target *target = search_target(search, batches[index].target);
    g_autoptr(GString) path = g_string_new(NULL);
    append_session_path(path, search, target->seat->entry);
    if (listing == LISTING_SESSIONS) {
        if (index == 0 || batches[index - 1].target != batches[index].target)
            append_session(out, target, path);
        return TRUE;
    }
    g_autoptr(Arena) arena = arena_new();
    Batch batch;
    Text hits;
    if (!search_read_batch(search, index, &batch, arena, &hits, error))
        return FALSE;
    Text excerpt;
    for (Hit hit; hits_next(&hits, &hit, &excerpt);) {
        if (listing == LISTING_JSON)
            append_json(out, target->seat->entry, path, &hit, excerpt);
        else
            append_hit_line(out, path, &hit, excerpt);
    }
    return TRUE;
}

/* Where each batch starts, and then the size. */
static const GArray *offsets_of(Search *search, ResultListing listing, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->sizing);
    if (search->offsets[listing])
        return search->offsets[listing];
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_autoptr(GString) text = g_string_new(NULL);
    gint64 offset = 0;
    g_array_append_val(offsets, offset);
    for (guint i = 0; i < search->batches->len; i++) {
        if (!write_batch(search, listing, i, g_string_truncate(text, 0), error))
            return NULL;
        offset += (gint64)text->len;
        g_array_append_val(offsets, offset);
    }
    return search->offsets[listing] = g_steal_pointer(&offsets);
}

gboolean results_listing_size(Search *search, ResultListing listing, guint64 *size, GError **error)
{
    const GArray *offsets = offsets_of(search, listing, error);
    if (offsets)
        *size = (guint64)g_array_index(offsets, gint64, offsets->len - 1);
    return offsets != NULL;
}

gboolean results_listing_read(Search *search, ResultListing listing, Span range, GString *out,
                              GError **error)
{
    const GArray *offsets = offsets_of(search, listing, error);
    if (!offsets)
        return FALSE;
    const gint64 *starts = (const gint64 *)offsets->data;
    guint index = 0;
    for (guint high = offsets->len - 1; index < high;) {
        guint middle = index + (high - index) / 2;
        if (starts[middle + 1] <= range.offset)
            index = middle + 1;
        else
            high = middle;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = index; i < offsets->len - 1 && starts[i] < range.offset + range.length; i++) {
        if (!write_batch(search, listing, i, text, error))
            return FALSE;
    }
    text_append(out, text_within(text_of_buffer(text), range.offset - starts[index], range.length));
    return TRUE;
}
