/* The lines that a strip takes out of one rollout, and where that leaves the others. */
#pragma once

#include "edit.h"

typedef struct {
    gint64 end;    /* of a splice, in the file as it was */
    gint64 saving; /* by this one and all before it */
} Shift;

typedef struct {
    GArray *shifts; /* of Shift, ascending */
    json_t *items;  /* [ordinal, id] of each item that the interface is no longer to show */
    gint64 first;   /* the lowest ordinal that is touched */
} Drops;

void drops_clear(Drops *drops);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Drops, drops_clear)

/* Adds the splices to `edit`. `citing` has the Rollouts that may cite this one. */
gboolean drops_find(Drops *drops, FileEdit *edit, const Rollout *rollout,
                    const Stripping *stripping, const GPtrArray *citing, GError **error);

/* Where the line that started at `offset`, or else the next that stays, will start. */
gint64 drops_remap(const Drops *drops, gint64 offset);
