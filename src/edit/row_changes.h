/* Making and undoing changes to rows. */
#pragma once

#include "convofs/model/changes.h"
#include "convofs/usage/gauge.h"
#include "journal.h"

/* A connection that writes exactly what it is told to. `erase` overwrites what it frees. */
Connection *row_writer_open(const char *path, gboolean erase, GError **error);

/* The changes of one transaction, with their inverse. */
typedef struct {
    Connection *connection;   /* borrowed */
    GVariantBuilder *inverse; /* NULL where none is kept */
    GHashTable *checked;      /* the names of the tables that it has found fit to change */
    gint64 began;
    gboolean is_in_doubt; /* its commit failed, and may yet take effect: see row_undo() */
    gsize bytes;          /* of the rows that it has touched since it `began` */
    Gauge *gauge;         /* borrowed; for the caller to set, or leave NULL */
} RowBatch;

gboolean row_batch_begin(RowBatch *batch, Connection *connection, gboolean keeps_inverse,
                         GError **error);

/* Rolls back what is not committed. */
void row_batch_clear(RowBatch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowBatch, row_batch_clear)

/* Whether it has held the write lock for as long as it should. */
gboolean row_batch_is_full(const RowBatch *batch);

/* Gives it as much room again. */
void row_batch_extend(RowBatch *batch);

/* A gradual deletion stops when the batch is full, and leaves `is_done` FALSE. */
gboolean row_batch_apply(RowBatch *batch, const Change *change, gboolean *is_done, GError **error);

/* Saves the inverse in `journal`, unless that is NULL, and only then commits. */
gboolean row_batch_commit(RowBatch *batch, Journal *journal, GError **error);

/* Tells the gauge what a change would do, and adds to `saving` what it cannot be told. */
gboolean row_change_estimate(Connection *connection, const Change *change, Gauge *gauge,
                             gint64 *saving, GError **error);

/*
 * Undoes the edits of a PIECE_ROWS, in the caller's transaction. ESTALE if a row has moved on.
 *
 * A commit whose sync failed is still in the WAL, unseen until someone rebuilds the WAL's index. So
 * this writes a page, which takes that commit's place, even where it finds nothing to undo.
 */
gboolean row_undo(Connection *connection, GVariant *edits, GError **error);
