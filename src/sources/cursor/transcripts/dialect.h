/* The two ways in which a transcript is written: JSON Lines, and the older plain text. */
#pragma once

#include "../../files/fileedit.h"
#include "../files.h"
#include "convofs/model/step.h"

/* The records of a file as far as it has been read. */
typedef struct {
    GArray *records; /* of Record */
    JsonlProgress progress;
    guint limit; /* reading stops once this many records are whole */
} Scan;

/* What an outline keeps. */
typedef struct {
    Memo memo;
    Scan scan;
} ScanMemo;

static inline Record *scan_last(const Scan *scan)
{
    guint count = scan->records->len;
    return count ? &g_array_index(scan->records, Record, count - 1) : NULL;
}

typedef struct {
    /* Whether the file starts as such a transcript does, and as no other agent's. */
    gboolean (*recognise)(Fd fd);
    /* Reads on from where the scan stopped. It may change the last record. */
    gboolean (*scan)(Fd fd, Scan *scan, GError **error);
    gboolean (*decode)(Fd fd, const Record *record, Step *step, GError **error);
    /* Takes the tool calls and reasoning out of the record at `index`. */
    gboolean (*strip)(FileEdit *edit, const Outline *outline, guint index, Arena *arena,
                      GError **error);
} Dialect;

/* Session.variant, and also the rank: where a chat has both, the JSON is the later. */
enum {
    VARIANT_PLAIN,
    VARIANT_JSON,
};

extern const Dialect *const DIALECTS[];
extern const Dialect json_dialect;
extern const Dialect plain_dialect;

/* Whether the last line of a JSON transcript says that the agent stopped. */
gboolean json_transcript_has_ended(Fd fd);
