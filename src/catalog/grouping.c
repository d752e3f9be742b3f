#include "grouping.h"

#include "convofs/base/hash.h"

typedef struct {
    guint64 key;
    Session *session;
} Copy;

static int source_position(const Source *source)
{
    int position = 0;
    while (source->agent->sources[position] != source)
        position++;
    return position;
}

/* Groups the copies of each session, the one to serve first. */
static int compare_copies(gconstpointer left, gconstpointer right)
{
    const Copy *a = left;
    const Copy *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    const Session *x = a->session;
    const Session *y = b->session;
    if (!x->store->backup != !y->store->backup)
        return x->store->backup ? 1 : -1;
    if (x->is_empty != y->is_empty)
        return x->is_empty - y->is_empty;
    if (x->store->source != y->store->source)
        return source_position(x->store->source) - source_position(y->store->source);
    if (x->rank != y->rank)
        return x->rank > y->rank ? -1 : 1;
    if (x->updated != y->updated)
        return x->updated > y->updated ? -1 : 1;
    return x->store == y->store ? strcmp(x->locator, y->locator) : 0;
}

static GArray *sorted_copies(const GPtrArray *inventories)
{
    GArray *copies = g_array_new(FALSE, FALSE, sizeof(Copy));
    for (guint i = 0; i < inventories->len; i++) {
        const GPtrArray *sessions = inventory_sessions(inventories->pdata[i]);
        for (guint k = 0; k < sessions->len; k++) {
            Session *session = sessions->pdata[k];
            Copy copy = {session->key, session};
            g_array_append_val(copies, copy);
        }
    }
    g_array_sort(copies, compare_copies);
    return copies;
}

GPtrArray *group_sessions(const GPtrArray *inventories, const View *previous, guint64 *shape)
{
    g_autoptr(GArray) copies = sorted_copies(inventories);
    GPtrArray *conversations =
        g_ptr_array_new_full(copies->len, (GDestroyNotify)conversation_unref);
    g_autoptr(GPtrArray) group = g_ptr_array_new();
    *shape = 0;
    for (guint i = 0; i < copies->len; i++) {
        const Copy *copy = &g_array_index(copies, Copy, i);
        *shape = hash_number(*shape ^ copy->key, copy->session->shape);
        g_ptr_array_add(group, copy->session);
        if (i + 1 < copies->len && copy[1].key == copy->key)
            continue;
        const Entry *known = previous ? view_entry(previous, copy->key) : NULL;
        Conversation *conversation =
            known ? conversation_ref(known->conversation) : conversation_new();
        conversation_set_copies(conversation, (Session *const *)group->pdata, group->len);
        g_ptr_array_add(conversations, conversation);
        g_ptr_array_set_size(group, 0);
    }
    return conversations;
}
