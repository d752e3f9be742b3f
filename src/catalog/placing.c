#include "placing.h"

#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/catalog/names.h"

#define MAX_WORKSPACE_BYTES 100

typedef struct {
    View *view;
    Roots *roots;
    GHashTable *by_identity;  /* of a root or label, with its host -> Workspace */
    GHashTable *by_directory; /* the first Entry in each directory of each host -> Workspace */
    GHashTable *by_slug;      /* Source -> (slug -> directory) */
} Placer;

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
static const char *directory_for_slug(Placer *placer, const Source *source, const char *slug)
{
    GHashTable *known = g_hash_table_lookup(placer->by_slug, source);
    if (!known) {
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(placer->by_slug, (gpointer)source, known);
        for (guint i = placer->view->entries->len; source->slug && i-- > 0;) {
            const Entry *entry = placer->view->entries->pdata[i];
            if (entry->directory && !entry->host)
                g_hash_table_insert(known, source->slug(entry->directory),
                                    (gpointer)entry->directory);
        }
    }
    return g_hash_table_lookup(known, slug);
}

/* `label` names the workspace where there is no root. */
static Workspace *workspace_at(Placer *placer, const char *root, const char *host,
                               const char *label)
{
    g_autofree char *identity =
        g_strconcat(root ? "root:" : "label:", host ? host : "", ":", root ? root : label, NULL);
    Workspace *workspace = g_hash_table_lookup(placer->by_identity, identity);
    if (workspace)
        return workspace;
    const char *slash = root ? strrchr(root, '/') : NULL;
    workspace =
        add_workspace(placer->view, slash ? slash + 1 : (root ? root : label), host, identity);
    workspace->root = g_strdup(root);
    g_hash_table_insert(placer->by_identity, g_steal_pointer(&identity), workspace);
    return workspace;
}

static Workspace *workspace_for(Placer *placer, Entry *entry)
{
    const Session *slugged = entry->directory ? NULL : slugged_copy(entry);
    if (slugged)
        entry->directory =
            directory_for_slug(placer, slugged->store->source, slugged->directory_slug);
    if (!entry->directory)
        return workspace_at(placer, NULL, NULL, slugged ? slugged->directory_slug : "unknown");

    Workspace *workspace = g_hash_table_lookup(placer->by_directory, entry);
    if (!workspace) {
        g_autofree char *root = roots_find(placer->roots, entry->directory, entry->host);
        workspace = workspace_at(placer, root, entry->host, NULL);
        g_hash_table_insert(placer->by_directory, entry, workspace);
    }
    return workspace;
}

static void place_family(const GPtrArray *family, Workspace *workspace)
{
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

static guint hash_directory(gconstpointer entry)
{
    return (guint)hash_string(0, ((const Entry *)entry)->directory);
}

static gboolean is_same_directory(gconstpointer left, gconstpointer right)
{
    const Entry *a = left;
    const Entry *b = right;
    return g_str_equal(a->directory, b->directory) && g_strcmp0(a->host, b->host) == 0;
}

void place_entries(View *view, Roots *roots)
{
    g_autoptr(GHashTable) by_identity =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_directory = g_hash_table_new(hash_directory, is_same_directory);
    g_autoptr(GHashTable) by_slug =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    Placer placer = {view, roots, by_identity, by_directory, by_slug};
    view->workspaces = g_ptr_array_new_with_free_func(workspace_free);
    view->workspaces_by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) family = g_ptr_array_new();
    for (guint i = 0; i < view->entries->len; i++) {
        Entry *entry = entry_in_turn(view, i);
        if (entry->parent)
            continue;
        g_ptr_array_set_size(family, 0);
        entry_collect_family(entry, family);
        place_family(family, workspace_for(&placer, entry));
    }
}
