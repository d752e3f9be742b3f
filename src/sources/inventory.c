#include "convofs/sources/inventory.h"

#include "convofs/base/error.h"
#include "convofs/sources/source.h"
#include "notebook.h"

#define QUIET_US (5 * G_TIME_SPAN_SECOND)

const FindingType SESSION_FINDING = FINDING_TYPE(Session, locator, session_unref);

struct Inventory {
    Store *store;
    Findings *by_locator; /* of Session */
    Findings *own;        /* of the source's own type; NULL if it has none */
    Notebook *notebook;   /* of one of those; may be NULL */
    gboolean is_recalled; /* whole, and the source has yet to list the store */
    GPtrArray *sessions;
    GPtrArray *added;
    GPtrArray *problems;
    gint64 trusted_write_at; /* the latest that was put down to the agent alone; 0 for none */

    /* The listing under way. */
    GPtrArray *new_problems;
    gboolean keeps_rest;
    gboolean was_written;
    gboolean is_unsettled;
    char *failure; /* of the last listing; also the last of `problems` */
};

Inventory *inventory_new(Store *store)
{
    Inventory *inventory = g_new0(Inventory, 1);
    inventory->store = store;
    inventory->by_locator = findings_new(&SESSION_FINDING);
    if (store->source->noted && store->source->noted != &SESSION_FINDING)
        inventory->own = findings_new(store->source->noted);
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
    g_clear_pointer(&inventory->notebook, notebook_free);
    g_clear_pointer(&inventory->own, findings_free);
    findings_free(inventory->by_locator);
    store_free(inventory->store);
    g_free(inventory);
}

const Session *inventory_keep(Inventory *inventory, const char *locator, guint64 stamp)
{
    return findings_keep(inventory->by_locator, locator, stamp);
}

void inventory_add(Inventory *inventory, Session *session)
{
    session_tidy(session);
    if (!session->id) {
        inventory_add_problem(inventory, "a session has no id");
        session_unref(session);
        return;
    }
    const Session *known = inventory_keep(inventory, session->locator, session->stamp);
    if (known && known->shape == session->shape) {
        session_unref(session);
        return;
    }
    session->key = conversation_key_for(inventory->store->source->agent, session->id);
    findings_add(inventory->by_locator, session);
    g_ptr_array_add(inventory->added, session_ref(session));
}

gconstpointer inventory_keep_finding(Inventory *inventory, const char *name, guint64 stamp)
{
    return findings_keep(inventory->own, name, stamp);
}

void inventory_add_finding(Inventory *inventory, gpointer finding)
{
    findings_add(inventory->own, finding);
}

void inventory_note_unsettled(Inventory *inventory)
{
    inventory->is_unsettled = TRUE;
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

static void add_directory(gpointer directory, gpointer reason, gpointer inventory)
{
    inventory_add_problem(inventory, "%s: %s", (const char *)directory, (const char *)reason);
}

void inventory_add_unreadable(Inventory *inventory, const FileSet *files)
{
    g_hash_table_foreach(fileset_problems(files), add_directory, inventory);
}

void inventory_note_write(Inventory *inventory)
{
    inventory->was_written = TRUE;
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

/* Returns whether any session came, went or was replaced. */
static gboolean list(Inventory *inventory)
{
    g_ptr_array_set_size(inventory->added, 0);
    inventory->keeps_rest = inventory->was_written = inventory->is_unsettled = FALSE;

    g_autoptr(GError) failure = NULL;
    if (!inventory->store->source->list(inventory->store, inventory, &failure))
        inventory->keeps_rest = error_code(failure) != ENOENT;
    settle_problems(inventory, failure);
    /* A source cannot know of a write from before its first look. */
    if (inventory->is_recalled && inventory->notebook)
        inventory->was_written |= !notebook_is_sealed(inventory->notebook);
    inventory->is_recalled = FALSE;

    if (inventory->own)
        findings_end_listing(inventory->own, inventory->keeps_rest);
    guint gone = findings_end_listing(inventory->by_locator, inventory->keeps_rest);
    if (inventory->notebook)
        notebook_review(inventory->notebook, inventory->was_written);
    return gone || inventory->added->len;
}

static void collect_sessions(Inventory *inventory)
{
    g_ptr_array_unref(inventory->sessions);
    inventory->sessions = findings_all(inventory->by_locator);
}

InventoryChange inventory_refresh(Inventory *inventory)
{
    if (!list(inventory))
        return inventory->was_written ? INVENTORY_IN_DOUBT : INVENTORY_SAME;
    if (inventory->was_written)
        inventory->trusted_write_at = g_get_monotonic_time();
    collect_sessions(inventory);
    return INVENTORY_CHANGED;
}

gboolean inventory_has_gone_quiet(Inventory *inventory)
{
    if (!inventory->trusted_write_at ||
        g_get_monotonic_time() - inventory->trusted_write_at < QUIET_US)
        return FALSE;
    inventory->trusted_write_at = 0;
    return TRUE;
}

void inventory_start(Inventory *inventory, const char *cache_directory)
{
    Findings *noted = inventory->own ? inventory->own : inventory->by_locator;
    Notebook *notebook = notebook_open(cache_directory, inventory->store, noted);
    inventory->notebook = notebook;
    collect_sessions(inventory);
    for (guint i = 0; i < inventory->sessions->len; i++)
        ((Session *)inventory->sessions->pdata[i])->store = inventory->store;
    inventory->is_recalled = notebook && notebook_stands_in(notebook);
    if (inventory->is_recalled)
        return;
    inventory_refresh(inventory);
    if (notebook && !inventory->is_unsettled)
        notebook_note(notebook, !inventory->problems->len);
}

gboolean inventory_save(Inventory *inventory)
{
    return inventory->notebook && notebook_save(inventory->notebook);
}

void inventories_prune_cache(const GPtrArray *inventories, const char *cache_directory)
{
    g_autoptr(GPtrArray) stores = g_ptr_array_new();
    for (guint i = 0; i < inventories->len; i++) {
        const Inventory *inventory = inventories->pdata[i];
        if (inventory->notebook)
            g_ptr_array_add(stores, inventory->store);
    }
    if (cache_directory)
        notebooks_remove(cache_directory, stores);
}

void inventories_clear_cache(const GPtrArray *inventories, const char *cache_directory)
{
    for (guint i = 0; i < inventories->len; i++)
        g_clear_pointer(&((Inventory *)inventories->pdata[i])->notebook, notebook_free);
    inventories_prune_cache(inventories, cache_directory);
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
