#include "fileedit.h"

#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/lines.h"

/* How far blanks around a record are followed, in search of the ends of its line. */
#define MAX_MARGIN 64

typedef struct {
    FileEdit *edit;
    JsonlVisitor visit;
    gpointer data;
} Scan;

gboolean file_edit_open(FileEdit *edit, ChangeSet *set, const char *root, const char *path,
                        GError **error)
{
    *edit = (FileEdit){.set = set, .root = root, .path = path};
    edit->splices = splices_start(set->arena);
    edit->skipped = g_array_new(FALSE, FALSE, sizeof(Span));
    edit->fd = file_open_beneath(root, path, error);
    return edit->fd >= 0 &&
           (fstat(edit->fd, &edit->status) == 0 || error_from_errno(error, "cannot read %s", path));
}

void file_edit_clear(FileEdit *edit)
{
    if (edit->set)
        fd_close(&edit->fd);
    g_clear_pointer(&edit->skipped, g_array_unref);
    splices_clear(&edit->splices);
}

gboolean file_edit_expect(const FileEdit *edit, guint64 stamp, GError **error)
{
    return file_stamp(&edit->status) == stamp ||
           error_set(error, ESTALE, "%s changed while it was being edited", path_name(edit->path));
}

Splices *file_edit_at(FileEdit *edit, const Token *root, Span span)
{
    /* Measured from the end, because a byte order mark may come before the root. */
    Text raw = token_raw(root);
    splices_set_origin(&edit->splices, raw.data, span.offset + span.length - (gint64)raw.length);
    return &edit->splices;
}

static gboolean visit_parsed(const JsonlEntry *entry, gpointer data)
{
    const Scan *scan = data;
    if (!entry->root) {
        g_array_append_val(scan->edit->skipped, entry->span);
        return TRUE;
    }
    file_edit_at(scan->edit, entry->root, entry->span);
    return scan->visit(entry, scan->data);
}

gboolean file_edit_scan(FileEdit *edit, JsonlVisitor visit, gpointer data, GError **error)
{
    Scan scan = {edit, visit, data};
    g_array_set_size(edit->skipped, 0);
    return jsonl_scan_all(readable_of_file(edit->fd), visit_parsed, &scan, error);
}

static Text read_margin(const FileEdit *edit, gint64 start, gint64 end, char buffer[MAX_MARGIN])
{
    gssize count = TEMP_FAILURE_RETRY(pread(edit->fd, buffer, (gsize)(end - start), start));
    return (Text){buffer, (gsize)MAX(count, 0)};
}

static gboolean starts_line(const FileEdit *edit, gint64 offset)
{
    char buffer[MAX_MARGIN];
    Text before = read_margin(edit, MAX(offset - MAX_MARGIN, 0), offset, buffer);
    while (text_has_suffix(before, " ") || text_has_suffix(before, "\t"))
        before.length--;
    return text_has_suffix(before, "\n") ||
           (offset <= MAX_MARGIN && !text_without_bom(before).length);
}

/* The length of the blanks and the line ending at `offset`; 0 where the line goes on. */
static gint64 rest_of_line(const FileEdit *edit, gint64 offset)
{
    char buffer[MAX_MARGIN];
    Text rest;
    gboolean ends =
        text_split(read_margin(edit, offset, offset + MAX_MARGIN, buffer), "\n", &rest, NULL);
    return ends && !text_trim(rest).length ? (gint64)rest.length + 1 : 0;
}

void file_edit_drop(FileEdit *edit, Span record)
{
    if (starts_line(edit, record.offset))
        record.length += rest_of_line(edit, record.offset + record.length);
    splices_add(&edit->splices, record.offset, record.length, (Text){0});
}

static const char *first_line_ending(Fd fd)
{
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    Line line;
    gboolean is_whole = line_reader_next(reader, &line, NULL) && line.terminated;
    return is_whole && line.end - line.offset - (gint64)line.text.length == 2 ? "\r\n" : "\n";
}

static void append_bytes(FileEdit *edit, const char *bytes)
{
    splices_add(&edit->splices, edit->status.st_size, 0, text_of(bytes));
}

void file_edit_append(FileEdit *edit, json_t *record)
{
    if (!edit->line_ending) {
        edit->line_ending = first_line_ending(edit->fd);
        if (!starts_line(edit, edit->status.st_size))
            append_bytes(edit, edit->line_ending);
    }
    g_autofree char *json = json_dumps(record, JSON_COMPACT);
    json_decref(record);
    append_bytes(edit, json);
    append_bytes(edit, edit->line_ending);
}

void file_edit_finish(FileEdit *edit)
{
    if (edit->splices.items->len)
        changes_splice_file(edit->set, edit->root, edit->path, file_stamp(&edit->status),
                            &edit->splices);
}

const char *utc_time(Arena *arena, gint64 time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time / 1000);
    g_autofree char *seconds = g_date_time_format(date, "%FT%T");
    return text_printf(arena, "%s.%03dZ", seconds, (int)(time % 1000)).data;
}
