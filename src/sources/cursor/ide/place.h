/* Where a chat was held, from the several ways in which the editor spells a folder. */
#pragma once

#include "convofs/base/token.h"

typedef struct {
    char *directory; /* NULL where unknown; for a multi-root workspace, its .code-workspace file */
    char *host;      /* NULL for the machine that drew the window */
} Place;

void place_clear(Place *place);

/* Mixes a place, or NULL, into a hash. */
guint64 place_hash(guint64 hash, const Place *place);

/* Fills in a place that is still unknown, from a URI as a string or as an object, or a path. */
void place_read(Place *place, Arena *arena, const Token *uri);
