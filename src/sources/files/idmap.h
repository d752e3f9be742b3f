/* Numbers kept under the ids that records give. Only a hash of each id is stored. */
#pragma once

#include "convofs/base/token.h"

typedef struct IdMap IdMap;

IdMap *idmap_new(void);
void idmap_free(IdMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IdMap, idmap_free)

/* The key for a JSON string, however it is escaped. 0, which names nothing, for any other value. */
guint64 idmap_key(Arena *arena, const Token *id);

/* 0 where there is none. */
guint idmap_get(const IdMap *map, guint64 key);
void idmap_set(IdMap *map, guint64 key, guint number);

/* The memory that it holds, in bytes, roughly. */
gsize idmap_cost(const IdMap *map);
