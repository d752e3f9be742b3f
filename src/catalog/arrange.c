#include "arrange.h"

#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/catalog/names.h"

#define USUAL_DIGITS 6
#define ALL_DIGITS 16
#define MAX_WORKSPACE_BYTES 100

typedef struct {
    View *view;
    Roots *roots;
    GHashTable *by_directory; /* "HOST:DIRECTORY", of sessions and of roots -> Workspace */
    GHashTable *by_slug;      /* Source -> (slug -> directory) */
} Arranger;

guint64 arrange_shape(const Session *session)
{
    const char *const facts[] = {
        session->id,       session->parent_id, session->title,         session->directory,
        session->checkout, session->host,      session->directory_slug};
    guint64 shape = (guint64)session->created;
    for (gsize i = 0; i < G_N_ELEMENTS(facts); i++)
        shape = hash_string(shape, facts[i]);
    return shape;
}

static void entry_free(gpointer data)
{
    Entry *entry = data;
    conversation_unref(entry->conversation);
    g_ptr_array_unref(entry->children);
    g_ptr_array_unref(entry->copies);
    g_free(entry->link_name);
    g_free(entry->name);
    g_free(entry);
}

static Entry *entry_new(Conversation *conversation)
{
    Entry *entry = g_new0(Entry, 1);
    entry->conversation = conversation_ref(conversation);
    entry->copies = conversation_copies(conversation);
    entry->children = g_ptr_array_new();
    /* From the least preferred copy up, so that the served one has the last word. */
    for (guint i = entry->copies->len; i-- > 0;) {
        const Session *copy = entry->copies->pdata[i];
        entry->agent = copy->store->source->agent;
        entry->id = copy->id;
        entry->parent_id = copy->parent_id ? copy->parent_id : entry->parent_id;
        entry->title = copy->title ? copy->title : entry->title;
        entry->created = copy->created ? copy->created : entry->created;
        entry->host = copy->directory ? copy->host : entry->host;
        entry->directory = copy->directory ? copy->directory : entry->directory;
    }
    entry->key = conversation_key_for(entry->agent, entry->id);
    return entry;
}

static int compare_age(gconstpointer left, gconstpointer right)
{
    const Entry *a = *(const Entry *const *)left;
    const Entry *b = *(const Entry *const *)right;
    return (a->created > b->created) - (a->created < b->created);
}

static int compare_entry_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(const Entry *const *)a)->name, (*(const Entry *const *)b)->name);
}

static void link_parent(const View *view, Entry *entry)
{
    if (!entry->parent_id)
        return;
    Entry *parent = (Entry *)view_entry(view, conversation_key_for(entry->agent, entry->parent_id));
    for (const Entry *above = parent; above; above = above->parent) {
        if (above == entry)
            return;
    }
    entry->parent = parent;
    if (parent)
        g_ptr_array_add(parent->children, entry);
}

static void workspace_free(gpointer data)
{
    Workspace *workspace = data;
    g_ptr_array_unref(workspace->entries);
    g_ptr_array_unref(workspace->listed);
    g_free(workspace->host);
    g_free(workspace->root);
    g_free(workspace->name);
    g_free(workspace);
}

/* Of projects with one folder name, the one used first keeps it; the others add a hash. */
static Workspace *add_workspace(View *view, const char *label, const char *host,
                                const char *identity)
{
    g_autofree char *full = host ? g_strconcat(label, "@", host, NULL) : g_strdup(label);
    g_autofree char *plain = name_from_text(text_of(full), MAX_WORKSPACE_BYTES, "root");
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->name = g_strdup(plain);
    for (guint64 hash = 0; view_workspace_by_name(view, workspace->name);) {
        hash = hash_string(hash, identity);
        g_free(workspace->name);
        workspace->name = g_strdup_printf("%s-%06x", plain, (guint)(hash & 0xFFFFFF));
    }
    workspace->key = hash_string(0, workspace->name);
    workspace->host = g_strdup(host);
    workspace->listed = g_ptr_array_new();
    workspace->entries = g_ptr_array_new();
    g_ptr_array_add(view->workspaces, workspace);
    g_hash_table_insert(view->workspaces_by_key, &workspace->key, workspace);
    return workspace;
}

static const Session *slugged_copy(const Entry *entry)
{
    for (guint i = 0; i < entry->copies->len; i++) {
        const Session *copy = entry->copies->pdata[i];
        if (copy->directory_slug)
            return copy;
    }
    return NULL;
}

/* A slug cannot be reversed, but it can be compared with those of the directories we know. */
static const char *directory_for_slug(Arranger *arranger, const Source *source, const char *slug)
{
    GHashTable *known = g_hash_table_lookup(arranger->by_slug, source);
    if (!known) {
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(arranger->by_slug, (gpointer)source, known);
        for (guint i = arranger->view->entries->len; source->slug && i-- > 0;) {
            const Entry *entry = arranger->view->entries->pdata[i];
            if (entry->directory && !entry->host)
                g_hash_table_insert(known, source->slug(entry->directory),
                                    (gpointer)entry->directory);
        }
    }
    return g_hash_table_lookup(known, slug);
}

/* `label` names the workspace where there is no root. */
static Workspace *workspace_at(Arranger *arranger, const char *root, const char *host,
                               const char *label)
{
    g_autofree char *identity =
        g_strconcat(root ? "root:" : "label:", host ? host : "", ":", root ? root : label, NULL);
    Workspace *workspace = g_hash_table_lookup(arranger->by_directory, identity);
    if (workspace)
        return workspace;
    const char *slash = root ? strrchr(root, '/') : NULL;
    workspace =
        add_workspace(arranger->view, slash ? slash + 1 : (root ? root : label), host, identity);
    workspace->root = g_strdup(root);
    g_hash_table_insert(arranger->by_directory, g_steal_pointer(&identity), workspace);
    return workspace;
}

static Workspace *workspace_for(Arranger *arranger, Entry *entry)
{
    const Session *slugged = entry->directory ? NULL : slugged_copy(entry);
    if (slugged)
        entry->directory =
            directory_for_slug(arranger, slugged->store->source, slugged->directory_slug);
    if (!entry->directory)
        return workspace_at(arranger, NULL, NULL, slugged ? slugged->directory_slug : "unknown");

    g_autofree char *key =
        g_strconcat("in:", entry->host ? entry->host : "", ":", entry->directory, NULL);
    Workspace *workspace = g_hash_table_lookup(arranger->by_directory, key);
    if (!workspace) {
        g_autofree char *root = roots_find(arranger->roots, entry->directory, entry->host);
        workspace = workspace_at(arranger, root, entry->host, NULL);
        g_hash_table_insert(arranger->by_directory, g_steal_pointer(&key), workspace);
    }
    return workspace;
}

static void place_family(Entry *head, Workspace *workspace)
{
    g_autoptr(GPtrArray) family = g_ptr_array_new();
    entry_collect_family(head, family);
    for (guint i = 0; i < family->len; i++) {
        Entry *entry = family->pdata[i];
        int depth = 0;
        for (const Entry *above = entry->parent; above && above->is_nested; above = above->parent)
            depth++;
        entry->is_nested = entry->parent && depth < LIMIT_SESSION_DEPTH;
        entry->workspace = workspace;
        if (entry->parent && !entry->directory) {
            entry->directory = entry->parent->directory;
            entry->host = entry->parent->host;
        }
        g_ptr_array_add(workspace->entries, entry);
        if (!entry->is_nested)
            g_ptr_array_add(workspace->listed, entry);
    }
}

/* Of sessions whose short hashes agree, the oldest keeps its name; the others use the whole hash.
 */
static void name_entry(View *view, Entry *entry, GHashTable *taken)
{
    guint64 short_key = entry->key >> (64 - 4 * USUAL_DIGITS);
    guint64 claim = hash_number(hash_string(entry->workspace->key, entry->agent->word), short_key);
    gboolean is_first = g_hash_table_add(taken, g_memdup2(&claim, sizeof claim));
    entry->name = name_for_session(entry->created, entry->title, entry->agent, entry->key,
                                   is_first ? USUAL_DIGITS : ALL_DIGITS);

    entry->link_name = name_from_text(text_of(entry->id), NAME_MAX, "");
    if (!g_str_equal(entry->link_name, entry->id) || view_entry_by_link(view, entry->id)) {
        g_free(entry->link_name);
        entry->link_name =
            g_strdup_printf("%s-%016" G_GINT64_MODIFIER "x", entry->agent->word, entry->key);
    }
    g_hash_table_insert(view->entries_by_link, entry->link_name, entry);
}

/* Parents come first in a workspace's entries, so each shape covers the whole path. */
static void finish_workspace(Workspace *workspace)
{
    g_ptr_array_sort(workspace->listed, compare_entry_names);
    for (guint i = 0; i < workspace->entries->len; i++) {
        Entry *entry = workspace->entries->pdata[i];
        g_ptr_array_sort(entry->children, compare_entry_names);
        guint64 shape = entry->parent ? entry->parent->shape : workspace->key;
        for (guint k = 0; k < entry->children->len; k++)
            shape = hash_string(shape, ((const Entry *)entry->children->pdata[k])->name);
        entry->shape = hash_string(hash_string(shape, entry->name), entry->directory);
    }
}

static int compare_workspace_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(const Workspace *const *)a)->name, (*(const Workspace *const *)b)->name);
}

static int compare_link_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(const Entry *const *)a)->link_name, (*(const Entry *const *)b)->link_name);
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at LIMIT_SESSION_DEPTH. */
static void add_in_tree_order(const GPtrArray *siblings, GPtrArray *order)
{
    for (guint i = 0; i < siblings->len; i++) {
        Entry *entry = siblings->pdata[i];
        g_ptr_array_add(order, entry);
        if (entry->children->len && ((const Entry *)entry->children->pdata[0])->is_nested)
            add_in_tree_order(entry->children, order);
    }
}

static void put_in_orders(View *view)
{
    for (Order order = 0; order < ORDER_COUNT; order++)
        view->in_order[order] = g_ptr_array_sized_new(view->entries->len);
    for (guint i = 0; i < view->workspaces->len; i++)
        add_in_tree_order(((const Workspace *)view->workspaces->pdata[i])->listed,
                          view->in_order[ORDER_OF_TREE]);
    g_ptr_array_extend(view->in_order[ORDER_OF_LINKS], view->entries, NULL, NULL);
    g_ptr_array_sort(view->in_order[ORDER_OF_LINKS], compare_link_names);
    for (Order order = 0; order < ORDER_COUNT; order++) {
        for (guint i = 0; i < view->entries->len; i++)
            ((Entry *)view->in_order[order]->pdata[i])->position[order] = i;
    }
}

static View *view_of(const GPtrArray *conversations, Roots *roots)
{
    View *view = g_atomic_rc_box_new0(View);
    view->workspaces = g_ptr_array_new_with_free_func(workspace_free);
    view->entries = g_ptr_array_new_full(conversations->len, entry_free);
    view->entries_by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    view->entries_by_link = g_hash_table_new(g_str_hash, g_str_equal);
    view->workspaces_by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < conversations->len; i++) {
        Entry *entry = entry_new(conversations->pdata[i]);
        g_ptr_array_add(view->entries, entry);
        g_hash_table_insert(view->entries_by_key, &entry->key, entry);
        for (guint k = 0; k < entry->copies->len; k++)
            roots_learn(roots, entry->copies->pdata[k]);
    }
    /* Oldest first from here on, so that a new session takes no name from an old one. */
    g_ptr_array_sort(view->entries, compare_age);
    return view;
}

View *arrange_view(const GPtrArray *conversations, Roots *roots, guint64 number)
{
    View *view = view_of(conversations, roots);
    view->number = number;
    g_autoptr(GHashTable) by_directory =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_slug =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Arranger arranger = {view, roots, by_directory, by_slug};

    for (guint i = 0; i < view->entries->len; i++)
        link_parent(view, view->entries->pdata[i]);
    for (guint i = 0; i < view->entries->len; i++) {
        Entry *entry = view->entries->pdata[i];
        if (!entry->parent)
            place_family(entry, workspace_for(&arranger, entry));
    }
    for (guint i = 0; i < view->entries->len; i++)
        name_entry(view, view->entries->pdata[i], taken);
    for (guint i = 0; i < view->workspaces->len; i++)
        finish_workspace(view->workspaces->pdata[i]);
    g_ptr_array_sort(view->workspaces, compare_workspace_names);
    put_in_orders(view);
    return view;
}
