#include "idmap.h"

#include "convofs/base/hash.h"

typedef struct {
    guint64 key;
    guint number;
} Pair;

struct IdMap {
    GHashTable *pairs; /* a set of Pair, compared by key */
};

IdMap *idmap_new(void)
{
    IdMap *map = g_new(IdMap, 1);
    map->pairs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return map;
}

void idmap_free(IdMap *map)
{
    g_hash_table_unref(map->pairs);
    g_free(map);
}

guint64 idmap_key(Arena *arena, const Token *id)
{
    Text text = token_text(arena, id);
    return text.length ? hash_bytes(0, text.data, text.length) : 0;
}

guint idmap_get(const IdMap *map, guint64 key)
{
    const Pair *pair = g_hash_table_lookup(map->pairs, &key);
    return pair ? pair->number : 0;
}

void idmap_set(IdMap *map, guint64 key, guint number)
{
    if (!key)
        return;
    Pair *pair = g_hash_table_lookup(map->pairs, &key);
    if (!pair) {
        pair = g_new(Pair, 1);
        pair->key = key;
        g_hash_table_add(map->pairs, pair);
    }
    pair->number = number;
}

gsize idmap_cost(const IdMap *map)
{
    /* The allocator and the table's slots each take about as much again as the pairs. */
    return 3 * sizeof(Pair) * g_hash_table_size(map->pairs);
}
