/* The reader: a thread's history, drawn from each rollout that has a share in it. */
#pragma once

#include "convofs/sources/source.h"
#include "input.h"
#include "threads.h"

/* Takes ownership of `lineage`, an array of Segment. */
Reader *history_open(GArray *lineage, InputPool *pool);
void history_close(Reader *reader);
gboolean history_outline(Reader *reader, Outline *outline, GError **error);
gboolean history_decode(Reader *reader, const Record *record, Step *step, GError **error);

/* The file_stamp() that the rollout had when it was outlined; 0 where it was not. */
guint64 history_file_stamp(const Outline *outline, const Rollout *rollout);

gboolean history_is_in(const Record *record, const Rollout *rollout);
