#include "convofs/base/arena.h"

#include "convofs/base/limits.h"

#define CHUNK_BYTES (64 * KIB)
#define KEPT_BYTES MIB

typedef struct Chunk {
    struct Chunk *older;
    gsize size;
    char bytes[];
} Chunk;

struct Arena {
    Chunk *newest;
    gsize used; /* of the newest chunk */
};

static gsize aligned(gsize size)
{
    return (size + sizeof(guint64) - 1) & ~(sizeof(guint64) - 1);
}

static void free_chunks(Chunk *chunk)
{
    while (chunk) {
        Chunk *older = chunk->older;
        g_free(chunk);
        chunk = older;
    }
}

Arena *arena_new(void)
{
    return g_new0(Arena, 1);
}

void arena_free(Arena *arena)
{
    free_chunks(arena->newest);
    g_free(arena);
}

void arena_reset(Arena *arena)
{
    gboolean keep = arena->newest && arena->newest->size <= KEPT_BYTES;
    Chunk **unwanted = keep ? &arena->newest->older : &arena->newest;
    free_chunks(g_steal_pointer(unwanted));
    arena->used = 0;
}

void *arena_alloc(Arena *arena, gsize size)
{
    size = aligned(size);
    if (!arena->newest || arena->newest->size - arena->used < size) {
        gsize usual = arena->newest ? MIN(2 * arena->newest->size, KEPT_BYTES) : CHUNK_BYTES;
        Chunk *chunk = g_malloc(sizeof *chunk + MAX(size, usual));
        *chunk = (Chunk){.older = arena->newest, .size = MAX(size, usual)};
        arena->newest = chunk;
        arena->used = 0;
    }
    arena->used += size;
    return arena->newest->bytes + arena->used - size;
}

void arena_shrink(Arena *arena, void *latest, gsize size)
{
    arena->used = (gsize)((char *)latest - arena->newest->bytes) + aligned(size);
}
