/* Reads a file line by line in bounded memory, however long its lines are. */
#pragma once

#include "convofs/base/file.h"

typedef struct {
    Text text;           /* without its line ending or a byte order mark; empty when `too_long` */
    gint64 offset;       /* of `text` in the file */
    gint64 end;          /* where the next line starts */
    gboolean too_long;   /* past the record limit */
    gboolean terminated; /* FALSE for a last line that may still be being written */
} Line;

typedef struct LineReader LineReader;

/* Borrows `fd`. `offset` must be the start of a line. */
LineReader *line_reader_new(Fd fd, gint64 offset);
LineReader *line_reader_new_from(Readable from, gint64 offset);
void line_reader_free(LineReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineReader, line_reader_free)

/* The line lasts until the next call. FALSE at the end of the file, or with `error` set. */
gboolean line_reader_next(LineReader *reader, Line *line, GError **error);
