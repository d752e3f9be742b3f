/*
 * A change set: an edit to one store, described rather than done. The executor applies the changes
 * in order and saves what undoes them, so a source never writes.
 *
 * Rows change exactly as described: foreign keys and triggers are off, so a source names dependent
 * rows itself. Consecutive changes to one database are one transaction, unless the source allows a
 * commit between them. It should, wherever the agent could live with what is done so far: the agent
 * cannot write while a transaction lasts.
 *
 * Table and column names are quoted, and values are bound. Everything passed in is copied.
 */
#pragma once

#include "convofs/model/splices.h"

typedef struct {
    char type; /* as for rows_query(), or 'n' for NULL */
    gint64 integer;
    Text bytes;
} SqlValue;

/* A piece of SQL with a value for each "?" in it. Parameters must not be numbered or named. */
typedef struct {
    const char *text;
    const SqlValue *values;
    guint count;
} Sql;

typedef enum {
    CHANGE_REQUIRE,
    CHANGE_DELETE_ROWS,
    CHANGE_SAVE_ROWS,
    CHANGE_UPDATE_ROWS,
    CHANGE_INSERT_ROW,
    CHANGE_SPLICE_ROW,
    CHANGE_REMOVE_PATH,
    CHANGE_SPLICE_FILE,
    CHANGE_OVERWRITE_FILE,
} ChangeKind;

typedef struct {
    /* For the source to set, on the change that it is handed back. */

    /* A deletion that may be spread over many transactions. */
    gboolean is_gradual;
    /*
     * It touches something that others change too, such as a list of all sessions. If that has
     * happened, an undo is not refused: it runs `undo_instead` (a whole statement, which must be
     * harmless to repeat), or appends `undo_by_appending` to the file, or leaves it be.
     */
    gboolean is_shared;
    Sql undo_instead;
    Text undo_by_appending;

    /* The rest is set by the functions below. */
    ChangeKind kind;
    gboolean may_commit_before;
    const char *place; /* the database, or the directory that `path` may not leave */
    const char *table;
    const char *column;
    const char *path;
    Sql where;
    Sql values;
    Splices splices;
    guint64 expected; /* a hash of the bytes, or a file_stamp(), as the source saw them */
} Change;

typedef struct {
    Arena *arena;
    GPtrArray *changes;
    GPtrArray *left; /* these three are of strings */
    GPtrArray *affected;
    GPtrArray *ties;
    const char *database;
    gboolean may_commit;
    /* Only then is `left` shown, so a source need not search its store for copies otherwise. */
    gboolean is_erasing;
    /*
     * For the source to set where a part of the set done is worse than none of it. It is then not
     * cancelled midway, and after a failure or crash what was done is undone.
     */
    gboolean is_indivisible;
    /*
     * For the source to set where the session would read wrongly between two commits, and the agent
     * is closed for the whole edit. An erasure, which has no undo, then makes no such commit. It
     * asks as often whether the agent is back, and if so gives way.
     */
    gboolean is_garbled_midway;
} ChangeSet;

ChangeSet *changes_new(void);
void changes_free(ChangeSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChangeSet, changes_free)

/* `types` is as for rows_query(). The result lasts as long as the set. */
Sql changes_sql(ChangeSet *set, const char *text, const char *types, ...);

/* Names, for the user, a copy of the content that this edit cannot or may not change. */
void changes_leave(ChangeSet *set, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Names, for the user, another session of the store that shows what this edit changes. */
void changes_affect(ChangeSet *set, const char *id);

/*
 * Names, in the source's own terms, something that an undo relies on and would not notice. It is
 * refused whole unless Editing.hash_tie() still gives what it gave just after the edit.
 */
void changes_tie(ChangeSet *set, const char *tie);

/* Rows, in the database last named. */

void changes_use_database(ChangeSet *set, const char *path);
void changes_allow_commit(ChangeSet *set);

/* Stops the edit with ESTALE unless this query gives a row. */
void changes_require(ChangeSet *set, Sql query);

Change *changes_delete_rows(ChangeSet *set, const char *table, Sql where);

/* Changes nothing, but has an undo put these rows back if something else has removed them. */
Change *changes_save_rows(ChangeSet *set, const char *table, Sql where);

/* `assignments` is as in "seq = ?". */
Change *changes_update_rows(ChangeSet *set, const char *table, Sql assignments, Sql where);

/* `values` is as in "(id, data) VALUES (?, ?)". */
Change *changes_insert_row(ChangeSet *set, const char *table, Sql values);

/*
 * Edits one row's value, keeping its storage class; ESTALE unless it is still `original`. Takes
 * over `splices`, which must use the set's arena. `where` must find the row afterwards too.
 */
Change *changes_splice_row(ChangeSet *set, const char *table, const char *column, Sql where,
                           Text original, Splices *splices);

/* Files, at `path` below `root`. Neither ".." nor a symlink is followed below the root. */

/* A file, or a directory and all in it. One that is not there, or goes earlier, is no error. */
Change *changes_remove_path(ChangeSet *set, const char *root, const char *path);

/*
 * Replaces the file with an edited copy of the same mode and mtime; ESTALE unless its file_stamp()
 * is still `stamp`. For a file that nobody has open. Takes over `splices`, as above.
 */
Change *changes_splice_file(ChangeSet *set, const char *root, const char *path, guint64 stamp,
                            Splices *splices);

/*
 * Writes as many bytes over `original`, in place, which loses nothing that another process appends;
 * ESTALE unless they are still there. The file keeps its mtime unless the change `is_shared`.
 */
Change *changes_overwrite_file(ChangeSet *set, const char *root, const char *path, gint64 offset,
                               Text original, const char *replacement);

gboolean change_is_on_rows(const Change *change);
