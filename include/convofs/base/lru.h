/* A cache with a memory limit that drops what was used longest ago. Safe from any thread. */
#pragma once

#include <glib.h>

typedef struct Lru Lru;
typedef gpointer (*LruRef)(gpointer value);

/* Values are reference-counted, so one that is dropped lives on with whoever is using it. */
Lru *lru_new(gsize limit, LruRef ref, GDestroyNotify unref);
void lru_free(Lru *lru);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lru, lru_free)

void lru_clear(Lru *lru);

/* A new reference, or NULL. */
gpointer lru_get(Lru *lru, guint64 key);

/* Takes a reference of its own. The newest value stays even if it alone passes the limit. */
void lru_put(Lru *lru, guint64 key, gpointer value, gsize cost);
