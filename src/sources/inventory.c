#include "convofs/sources/inventory.h"

#include "convofs/base/error.h"
#include "convofs/sources/source.h"

typedef struct {
    Session *session;
    guint listing; /* the latest one that mentioned it */
} Slot;

struct Inventory {
    Store *store;
    GHashTable *slots; /* locator -> Slot */
    GPtrArray *sessions;
    GPtrArray *added;
    GPtrArray *problems;

    /* The listing under way. */
    guint listing;
    GPtrArray *new_problems;
    gboolean keeps_rest;
    gboolean was_written;
    char *failure; /* of the last listing; also the last of `problems` */
};

static void slot_free(gpointer data)
{
    Slot *slot = data;
    session_unref(slot->session);
    g_free(slot);
}

Inventory *inventory_new(Store *store)
{
    Inventory *inventory = g_new0(Inventory, 1);
    inventory->store = store;
    inventory->slots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, slot_free);
    inventory->sessions = g_ptr_array_new();
    inventory->added = g_ptr_array_new_with_free_func((GDestroyNotify)session_unref);
    inventory->problems = g_ptr_array_new_with_free_func(g_free);
    inventory->new_problems = g_ptr_array_new_with_free_func(g_free);
    return inventory;
}

void inventory_free(Inventory *inventory)
{
    g_ptr_array_unref(inventory->new_problems);
    g_ptr_array_unref(inventory->problems);
    g_ptr_array_unref(inventory->added);
    g_ptr_array_unref(inventory->sessions);
    g_hash_table_unref(inventory->slots);
    store_free(inventory->store);
    g_free(inventory);
}

gboolean inventory_keep(Inventory *inventory, const char *locator, guint64 stamp)
{
    Slot *slot = g_hash_table_lookup(inventory->slots, locator);
    if (!slot || slot->session->stamp != stamp)
        return FALSE;
    slot->listing = inventory->listing;
    return TRUE;
}

void inventory_add(Inventory *inventory, Session *session)
{
    session_tidy(session);
    if (!session->id) {
        inventory_add_problem(inventory, "a session has no id");
        session_unref(session);
        return;
    }
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){session, inventory->listing};
    g_hash_table_replace(inventory->slots, session->locator, slot);
    g_ptr_array_add(inventory->added, session_ref(session));
}

void inventory_keep_rest(Inventory *inventory)
{
    inventory->keeps_rest = TRUE;
}

void inventory_add_problem(Inventory *inventory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(inventory->new_problems, text_printable(problem));
}

void inventory_note_write(Inventory *inventory)
{
    inventory->was_written = TRUE;
}

static gboolean is_unmentioned(gpointer locator G_GNUC_UNUSED, gpointer slot, gpointer inventory)
{
    return ((Slot *)slot)->listing != ((Inventory *)inventory)->listing;
}

static void collect_session(gpointer locator G_GNUC_UNUSED, gpointer slot, gpointer sessions)
{
    g_ptr_array_add(sessions, ((Slot *)slot)->session);
}

static void settle_problems(Inventory *inventory, const GError *failure)
{
    if (inventory->failure)
        g_ptr_array_remove(inventory->problems, g_steal_pointer(&inventory->failure));
    if (!inventory->keeps_rest)
        g_ptr_array_set_size(inventory->problems, 0);
    for (guint i = 0; i < inventory->new_problems->len; i++) {
        const char *problem = inventory->new_problems->pdata[i];
        if (!inventory->keeps_rest ||
            !g_ptr_array_find_with_equal_func(inventory->problems, problem, g_str_equal, NULL))
            g_ptr_array_add(inventory->problems, g_strdup(problem));
    }
    g_ptr_array_set_size(inventory->new_problems, 0);
    if (failure) {
        inventory->failure = text_printable(failure->message);
        g_ptr_array_add(inventory->problems, inventory->failure);
    }
}

InventoryChange inventory_refresh(Inventory *inventory)
{
    g_ptr_array_set_size(inventory->added, 0);
    inventory->listing++;
    inventory->keeps_rest = FALSE;
    inventory->was_written = FALSE;

    g_autoptr(GError) failure = NULL;
    if (!inventory->store->source->list(inventory->store, inventory, &failure))
        inventory->keeps_rest = error_code(failure) != ENOENT;
    settle_problems(inventory, failure);

    guint removed = inventory->keeps_rest
                        ? 0
                        : g_hash_table_foreach_remove(inventory->slots, is_unmentioned, inventory);
    if (!removed && !inventory->added->len)
        return inventory->was_written ? INVENTORY_IN_DOUBT : INVENTORY_SAME;
    g_ptr_array_set_size(inventory->sessions, 0);
    g_hash_table_foreach(inventory->slots, collect_session, inventory->sessions);
    return INVENTORY_CHANGED;
}

Store *inventory_store(const Inventory *inventory)
{
    return inventory->store;
}

const GPtrArray *inventory_sessions(const Inventory *inventory)
{
    return inventory->sessions;
}

const GPtrArray *inventory_added(const Inventory *inventory)
{
    return inventory->added;
}

const GPtrArray *inventory_problems(const Inventory *inventory)
{
    return inventory->problems;
}
