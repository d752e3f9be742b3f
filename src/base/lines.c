#include "convofs/base/lines.h"

#include "convofs/base/limits.h"

/* Reads start small, for callers that want only a file's first lines, and double. */
#define FIRST_READ (8 * KIB)
#define LARGEST_READ (256 * KIB)
#define BYTE_ORDER_MARK "\uFEFF"

struct LineReader {
    Readable from;
    GString *buffer;
    gint64 buffer_offset; /* in the file */
    gsize consumed;       /* of the buffer */
    gsize read_size;
};

LineReader *line_reader_new(Fd fd, gint64 offset)
{
    return line_reader_new_from(readable_of_file(fd), offset);
}

LineReader *line_reader_new_from(Readable from, gint64 offset)
{
    LineReader *reader = g_new(LineReader, 1);
    *reader = (LineReader){from, g_string_new(NULL), offset, 0, FIRST_READ};
    return reader;
}

void line_reader_free(LineReader *reader)
{
    g_string_free(reader->buffer, TRUE);
    g_free(reader);
}

/* Drops what is consumed and reads on. Returns the count of new bytes, or -1. */
static gssize refill(LineReader *reader, GError **error)
{
    GString *buffer = reader->buffer;
    g_string_erase(buffer, 0, (gssize)reader->consumed);
    reader->buffer_offset += (gint64)reader->consumed;
    reader->consumed = 0;

    gsize kept = buffer->len;
    g_string_set_size(buffer, kept + reader->read_size);
    gssize count = reader->from.read(reader->from.data, buffer->str + kept, reader->read_size,
                                     reader->buffer_offset + (gint64)kept, error);
    g_string_truncate(buffer, kept + (gsize)MAX(count, 0));
    reader->read_size = MIN(2 * reader->read_size, LARGEST_READ);
    return count;
}

static void strip_decoration(Line *line)
{
    if (line->offset == 0 && text_has_prefix(line->text, BYTE_ORDER_MARK)) {
        line->text = text_skip(line->text, strlen(BYTE_ORDER_MARK));
        line->offset += (gint64)strlen(BYTE_ORDER_MARK);
    }
    if (text_has_suffix(line->text, "\r"))
        line->text.length--;
}

gboolean line_reader_next(LineReader *reader, Line *line, GError **error)
{
    GString *buffer = reader->buffer;
    *line = (Line){.offset = reader->buffer_offset + (gint64)reader->consumed};
    const char *newline = NULL;
    gsize searched = reader->consumed;
    while (!(newline = memchr(buffer->str + searched, '\n', buffer->len - searched))) {
        line->too_long |= buffer->len - reader->consumed > LIMIT_RECORD_BYTES;
        if (line->too_long)
            reader->consumed = buffer->len;
        searched = buffer->len - reader->consumed;
        gssize count = refill(reader, error);
        if (count < 0)
            return FALSE;
        if (count == 0)
            break;
    }
    gsize length = (newline ? (gsize)(newline - buffer->str) : buffer->len) - reader->consumed;
    line->too_long |= length > LIMIT_RECORD_BYTES;
    line->text = (Text){buffer->str + reader->consumed, line->too_long ? 0 : length};
    line->terminated = newline != NULL;
    reader->consumed += length + (newline ? 1 : 0);
    line->end = reader->buffer_offset + (gint64)reader->consumed;
    if (line->end == line->offset)
        return FALSE;
    strip_decoration(line);
    return TRUE;
}
