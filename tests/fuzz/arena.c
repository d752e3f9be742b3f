/* Stands in for base/arena.c, inside whose chunks AddressSanitizer could see no overrun. */
#include "convofs/base/arena.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>

struct Arena {
    GPtrArray *allocations;
};

Arena *arena_new(void)
{
    Arena *arena = g_new(Arena, 1);
    arena->allocations = g_ptr_array_new_full(32, g_free);
    return arena;
}

void arena_free(Arena *arena)
{
    g_ptr_array_unref(arena->allocations);
    g_free(arena);
}

void arena_reset(Arena *arena)
{
    g_ptr_array_set_size(arena->allocations, 0);
}

void *arena_alloc(Arena *arena, gsize size)
{
    void *bytes = g_malloc(MAX(size, 1));
    g_ptr_array_add(arena->allocations, bytes);
    return bytes;
}

void arena_shrink(Arena *arena G_GNUC_UNUSED, void *latest, gsize size)
{
    ASAN_POISON_MEMORY_REGION((char *)latest + size, malloc_usable_size(latest) - size);
}
