/* Gathers the splices of one JSON Lines file, to become one change. It only reads. */
#pragma once

#include <jansson.h>

#include "convofs/model/changes.h"
#include "jsonl.h"

/* Start it as all zeroes. What it is given must outlast it. */
typedef struct {
    ChangeSet *set;
    const char *root;
    const char *path;
    Fd fd;
    struct stat status;
    Splices splices;
    GArray *skipped;         /* of Span: what a scan could not parse, which therefore stays */
    const char *line_ending; /* set by the first append */
} FileEdit;

/* Opens `path` below `root`, through no symlink. */
gboolean file_edit_open(FileEdit *edit, ChangeSet *set, const char *root, const char *path,
                        GError **error);
void file_edit_clear(FileEdit *edit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileEdit, file_edit_clear)

/* ESTALE unless the file is as it was when it had this file_stamp(), as in a JsonlProgress. */
gboolean file_edit_expect(const FileEdit *edit, guint64 stamp, GError **error);

/* The splices, ready for the tokens of `root`, which was parsed from `span`. */
Splices *file_edit_at(FileEdit *edit, const Token *root, Span span);

/* Visits each entry that can be parsed, with `edit->splices` ready for its tokens. */
gboolean file_edit_scan(FileEdit *edit, JsonlVisitor visit, gpointer data, GError **error);

/* Removes a record, and its line ending unless something else on the line needs that. */
void file_edit_drop(FileEdit *edit, Span record);

/* Adds a record on a line of its own, ended as the file's first line is. Takes the reference. */
void file_edit_append(FileEdit *edit, json_t *record);

/* Adds the change to the set, unless there is none. */
void file_edit_finish(FileEdit *edit);

/* As agents write it: "2027-01-02T06:48:35.120Z". The string lives in `arena`. */
const char *utc_time(Arena *arena, gint64 time);
