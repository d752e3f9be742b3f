/* What the listings of one store have found, by name. One thread at a time. */
#pragma once

#include "convofs/sources/inventory.h"

typedef struct Findings Findings;

Findings *findings_new(const FindingType *type);
void findings_free(Findings *findings);

const FindingType *findings_type(const Findings *findings);

/* The finding of that name, or NULL unless it has this stamp. */
gpointer findings_keep(Findings *findings, const char *name, guint64 stamp);

/* Takes ownership, and replaces any of the same name. */
void findings_add(Findings *findings, gpointer finding);

/* Takes ownership of one from an earlier mount, which is noted, and must be kept if it is to last.
 */
void findings_recall(Findings *findings, gpointer finding);

/* Unless it `keeps_rest`, drops what the listing has neither kept nor added. Returns how many. */
guint findings_end_listing(Findings *findings, gboolean keeps_rest);

/* Makes every present finding a noted one, and returns how many were not. */
guint findings_note_all(Findings *findings);

/* Whether any that was noted has been replaced or dropped since the last call. */
gboolean findings_take_loss(Findings *findings);

/* New arrays that borrow their members. */
GPtrArray *findings_all(const Findings *findings);
GPtrArray *findings_noted(const Findings *findings);
