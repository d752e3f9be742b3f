#include "convofs/base/lru.h"

#define COST ((gsize)10000)

static Lru *lru_for(gsize count)
{
    return lru_new(count * COST + COST / 2, (LruRef)g_bytes_ref, (GDestroyNotify)g_bytes_unref);
}

static void put(Lru *lru, guint64 key, gsize cost)
{
    g_autoptr(GBytes) value = g_bytes_new(&key, sizeof key);
    lru_put(lru, key, value, cost);
}

static gboolean has(Lru *lru, guint64 key)
{
    g_autoptr(GBytes) value = lru_get(lru, key);
    if (value)
        g_assert_cmpmem(g_bytes_get_data(value, NULL), g_bytes_get_size(value), &key, sizeof key);
    return value != NULL;
}

static void the_value_used_longest_ago_goes(void)
{
    g_autoptr(Lru) lru = lru_for(2);
    put(lru, 1, COST);
    put(lru, 2, COST);
    g_assert_true(has(lru, 1));
    put(lru, 3, COST);
    g_assert_true(has(lru, 1) && !has(lru, 2) && has(lru, 3));
}

static void a_replaced_value_gives_back_its_cost(void)
{
    g_autoptr(Lru) lru = lru_for(2);
    put(lru, 1, COST);
    for (int i = 0; i < 5; i++)
        put(lru, 2, COST);
    g_assert_true(has(lru, 1) && has(lru, 2));
}

static void a_value_past_the_limit_stays_until_the_next(void)
{
    g_autoptr(Lru) lru = lru_for(2);
    put(lru, 1, COST);
    put(lru, 2, 5 * COST);
    g_assert_true(!has(lru, 1) && has(lru, 2));
    put(lru, 3, 0);
    g_assert_true(!has(lru, 2) && has(lru, 3));
}

static void count_release(gpointer count)
{
    ++*(int *)count;
}

static void a_dropped_value_lives_on_with_its_user(void)
{
    int releases = 0;
    g_autoptr(Lru) lru = lru_for(1);
    GBytes *value = g_bytes_new_with_free_func("a", 1, count_release, &releases);
    lru_put(lru, 1, value, COST);
    g_bytes_unref(value);
    value = lru_get(lru, 1);
    put(lru, 2, COST);
    g_assert_cmpint(releases, ==, 0);
    g_bytes_unref(value);
    g_assert_cmpint(releases, ==, 1);
}

static gpointer churn(gpointer lru)
{
    for (guint64 i = 0; i < 20000; i++) {
        if (!has(lru, i % 7))
            put(lru, i % 7, COST);
    }
    return NULL;
}

static void threads_share_one_limit(void)
{
    g_autoptr(Lru) lru = lru_for(4);
    GThread *other = g_thread_new("other", churn, lru);
    churn(lru);
    g_thread_join(other);
    int kept = 0;
    for (guint64 key = 0; key < 7; key++)
        kept += has(lru, key);
    g_assert_cmpint(kept, ==, 4);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lru/oldest-goes", the_value_used_longest_ago_goes);
    g_test_add_func("/lru/replacing", a_replaced_value_gives_back_its_cost);
    g_test_add_func("/lru/past-the-limit", a_value_past_the_limit_stays_until_the_next);
    g_test_add_func("/lru/dropped-lives-on", a_dropped_value_lives_on_with_its_user);
    g_test_add_func("/lru/threads", threads_share_one_limit);
    return g_test_run();
}
