/* Memory that is released all at once: what one record needs while it is decoded. One thread. */
#pragma once

#include <glib.h>

typedef struct Arena Arena;

Arena *arena_new(void);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Ends every allocation, keeping a little memory for the next ones. */
void arena_reset(Arena *arena);

/* Uninitialised and aligned for any pointer or 64-bit number. */
void *arena_alloc(Arena *arena, gsize size);

/* Gives back all but the first `size` bytes of `latest`, the most recent allocation. */
void arena_shrink(Arena *arena, void *latest, gsize size);
