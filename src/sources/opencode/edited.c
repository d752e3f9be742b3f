#include "edited.h"

struct Edited {
    GAsyncQueue *added;
    GHashTable *ids;
};

Edited *edited_new(void)
{
    Edited *edited = g_new(Edited, 1);
    *edited = (Edited){g_async_queue_new_full(g_free),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return edited;
}

void edited_free(Edited *edited)
{
    g_hash_table_unref(edited->ids);
    g_async_queue_unref(edited->added);
    g_free(edited);
}

void edited_add(Edited *edited, const char *id)
{
    g_async_queue_push(edited->added, g_strdup(id));
}

gboolean edited_update(Edited *edited)
{
    for (char *id; (id = g_async_queue_try_pop(edited->added));)
        g_hash_table_add(edited->ids, id);
    return g_hash_table_size(edited->ids) > 0;
}

gboolean edited_has(const Edited *edited, const char *id)
{
    return g_hash_table_size(edited->ids) && g_hash_table_contains(edited->ids, id);
}

void edited_clear(Edited *edited)
{
    g_hash_table_remove_all(edited->ids);
}
