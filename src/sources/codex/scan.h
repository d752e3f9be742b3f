/* One rollout's share of an outline, kept from one outline to the next to read only new lines. */
#pragma once

#include "input.h"
#include "threads.h"

typedef struct Scan Scan;

Scan *scan_new(const Segment *segment);
void scan_free(Scan *scan);

/* Whether the scan is of this segment, and its file has since only grown. */
gboolean scan_can_resume(const Scan *scan, const Segment *segment, const Input *input);

gboolean scan_read(Scan *scan, Input *input, GError **error);

/*
 * Appends the records. A record's kind is an EntryKind, and its key is its rollout's id, then for
 * some a space and a note: the model of a reply, the sub-agent of a call, or where damage is.
 * ENTRY_REPLY_START has no bytes, and its time as the offset of its partner.
 */
void scan_append(const Scan *scan, gboolean is_own, Outline *outline);

/* The file_stamp() of the file that was read, if it is this rollout's; else 0. */
guint64 scan_file_stamp(const Scan *scan, const Rollout *rollout);

/* The memory that it holds, in bytes. */
gsize scan_cost(const Scan *scan);
