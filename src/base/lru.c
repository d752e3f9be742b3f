#include "convofs/base/lru.h"

typedef struct {
    guint64 key;
    gpointer value;
    gsize cost;
    GList link;
} Item;

struct Lru {
    GMutex lock;
    GHashTable *items; /* &key -> Item */
    GQueue order;      /* most recent first */
    gsize cost;
    gsize limit;
    LruRef ref;
    GDestroyNotify unref;
};

/* What the table, the item and malloc spend on each value. */
#define OVERHEAD 160

Lru *lru_new(gsize limit, LruRef ref, GDestroyNotify unref)
{
    Lru *lru = g_new0(Lru, 1);
    g_mutex_init(&lru->lock);
    lru->items = g_hash_table_new(g_int64_hash, g_int64_equal);
    lru->limit = limit;
    lru->ref = ref;
    lru->unref = unref;
    return lru;
}

static void drop(Lru *lru, Item *item)
{
    g_hash_table_remove(lru->items, &item->key);
    g_queue_unlink(&lru->order, &item->link);
    lru->cost -= item->cost;
    lru->unref(item->value);
    g_free(item);
}

void lru_clear(Lru *lru)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lru->lock);
    while (lru->order.length)
        drop(lru, g_queue_peek_tail(&lru->order));
}

void lru_free(Lru *lru)
{
    lru_clear(lru);
    g_hash_table_unref(lru->items);
    g_mutex_clear(&lru->lock);
    g_free(lru);
}

gpointer lru_get(Lru *lru, guint64 key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lru->lock);
    Item *item = g_hash_table_lookup(lru->items, &key);
    if (!item)
        return NULL;
    g_queue_unlink(&lru->order, &item->link);
    g_queue_push_head_link(&lru->order, &item->link);
    return lru->ref(item->value);
}

void lru_put(Lru *lru, guint64 key, gpointer value, gsize cost)
{
    Item *item = g_new(Item, 1);
    *item = (Item){key, lru->ref(value), cost + OVERHEAD, {.data = item}};

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lru->lock);
    Item *replaced = g_hash_table_lookup(lru->items, &key);
    if (replaced)
        drop(lru, replaced);
    while (lru->order.length && lru->cost + item->cost > lru->limit)
        drop(lru, g_queue_peek_tail(&lru->order));
    g_hash_table_insert(lru->items, &item->key, item);
    g_queue_push_head_link(&lru->order, &item->link);
    lru->cost += item->cost;
}
