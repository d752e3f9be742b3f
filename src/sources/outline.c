#include "convofs/sources/outline.h"

#include "convofs/base/error.h"
#include "convofs/base/limits.h"
#include "convofs/base/text.h"

Outline *outline_new(void)
{
    Outline *outline = g_new0(Outline, 1);
    outline->records = g_array_new(FALSE, FALSE, sizeof(Record));
    outline->keys = g_string_chunk_new(512);
    return outline;
}

void outline_free(Outline *outline)
{
    outline_set_memo(outline, NULL);
    g_string_chunk_free(outline->keys);
    g_array_unref(outline->records);
    g_free(outline);
}

gboolean outline_check_count(gsize count, GError **error)
{
    return count <= LIMIT_SESSION_RECORDS ||
           error_set(error, EFBIG, "more than %zu records", LIMIT_SESSION_RECORDS);
}

void outline_add(Outline *outline, const Record *record)
{
    if (!outline_check_count(outline->records->len, NULL))
        return;
    Record copy = *record;
    if (record->key) {
        copy.key = g_string_chunk_insert(outline->keys, record->key);
        outline->key_bytes += strlen(record->key) + 1;
    }
    g_array_append_val(outline->records, copy);
}

void outline_set_memo(Outline *outline, Memo *memo)
{
    if (outline->memo)
        outline->memo->free(outline->memo);
    outline->memo = memo;
}

static gboolean spans_equal(Span a, Span b)
{
    return a.offset == b.offset && a.length == b.length;
}

static gboolean records_equal(const Record *a, const Record *b)
{
    return a->stamp == b->stamp && a->kind == b->kind && a->undone == b->undone &&
           spans_equal(a->span, b->span) && spans_equal(a->partner, b->partner) &&
           g_strcmp0(a->key, b->key) == 0;
}

guint outline_common_start(const Outline *a, const Outline *b)
{
    guint count = 0;
    while (count < MIN(a->records->len, b->records->len) &&
           records_equal(outline_record(a, count), outline_record(b, count)))
        count++;
    return count;
}

gsize outline_cost(const Outline *outline)
{
    /* Arrays grow by doubling, so on average a third of one is spare. */
    return outline->records->len * sizeof(Record) * 3 / 2 + outline->key_bytes +
           (outline->memo ? outline->memo->cost : 0);
}

void outline_append_place(const Outline *outline, guint index, GString *out)
{
    const Record *record = outline_record(outline, index);
    if (record->key) {
        g_autofree char *key = text_printable(record->key);
        text_append_excerpt(g_string_append(out, "record "), text_of(key), NAME_MAX);
    } else if (record->span.length) {
        g_string_append_printf(out, "the record at byte %" G_GINT64_FORMAT, record->span.offset);
    } else {
        g_string_append_printf(out, "record %u", index + 1);
    }
}
