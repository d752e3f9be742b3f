#include "workspaces.h"

#include <unistd.h>

#include "convofs/base/companions.h"
#include "convofs/base/error.h"
#include "convofs/base/fileset.h"
#include "convofs/base/hash.h"
#include "state.h"

struct Workspaces {
    char *storage;
    FileSet *files;        /* NULL for a lone database */
    GTree *by_id;          /* directory name -> Workspace; in order, so that ties break alike */
    GHashTable *by_chat;   /* chat id -> Workspace, which owns the id */
    gboolean is_unsettled; /* some workspace is */
};

static gboolean is_wanted(const char *relative, gboolean is_directory)
{
    const char *slash = strchr(relative, '/');
    if (is_directory || !slash)
        return is_directory && !slash;
    return g_str_equal(slash + 1, WORKSPACE_FILE) || g_str_equal(slash + 1, STATE_FILE) ||
           g_str_equal(slash + 1, STATE_FILE "-wal");
}

static int compare_ids(gconstpointer a, gconstpointer b, gpointer data G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static GTree *tree_new(void)
{
    return g_tree_new_full(compare_ids, NULL, g_free, (GDestroyNotify)workspace_free);
}

Workspaces *workspaces_new(const char *storage)
{
    Workspaces *workspaces = g_new0(Workspaces, 1);
    workspaces->storage = g_strdup(storage);
    workspaces->files = storage ? fileset_new(storage, is_wanted) : NULL;
    workspaces->by_id = tree_new();
    workspaces->by_chat = g_hash_table_new(g_str_hash, g_str_equal);
    return workspaces;
}

Workspaces *workspaces_new_lone(const char *database)
{
    Workspaces *workspaces = workspaces_new(NULL);
    g_tree_insert(workspaces->by_id, g_strdup(""), workspace_new(database));
    return workspaces;
}

void workspaces_free(Workspaces *workspaces)
{
    g_hash_table_unref(workspaces->by_chat);
    g_tree_unref(workspaces->by_id);
    g_clear_pointer(&workspaces->files, fileset_free);
    g_free(workspaces->storage);
    g_free(workspaces);
}

/* One that is gone stays, with nothing in it. */
static void add_new_directories(Workspaces *workspaces)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, fileset_entries(workspaces->files));
    for (gpointer relative; g_hash_table_iter_next(&iterator, &relative, NULL);) {
        g_autofree char *id = g_path_get_dirname(relative);
        if (g_tree_lookup(workspaces->by_id, id))
            continue;
        g_autofree char *database = g_build_filename(workspaces->storage, id, STATE_FILE, NULL);
        g_tree_insert(workspaces->by_id, g_steal_pointer(&id), workspace_new(database));
    }
}

/* A workspace whose folder is known takes a chat from one whose folder is not. */
static void claim(Workspaces *workspaces, Workspace *workspace, GHashTable *ids)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ids);
    for (gpointer id; g_hash_table_iter_next(&iterator, &id, NULL);) {
        const Workspace *owner = g_hash_table_lookup(workspaces->by_chat, id);
        if (!owner || (!owner->place.directory && workspace->place.directory))
            g_hash_table_replace(workspaces->by_chat, id, workspace);
    }
}

static void index_chats(Workspaces *workspaces)
{
    g_hash_table_remove_all(workspaces->by_chat);
    GTreeNode *first = g_tree_node_first(workspaces->by_id);
    for (GTreeNode *node = first; node; node = g_tree_node_next(node)) {
        Workspace *workspace = g_tree_node_value(node);
        claim(workspaces, workspace, workspace->heads);
    }
    for (GTreeNode *node = first; node; node = g_tree_node_next(node)) {
        Workspace *workspace = g_tree_node_value(node);
        claim(workspaces, workspace, workspace->opened);
    }
}

gboolean workspaces_update(Workspaces *workspaces)
{
    gboolean changed = workspaces->files && fileset_update(workspaces->files);
    if (changed)
        add_new_directories(workspaces);
    gboolean look_at_all = changed || !workspaces->files;
    if (!look_at_all && !workspaces->is_unsettled)
        return FALSE;
    workspaces->is_unsettled = FALSE;
    for (GTreeNode *node = g_tree_node_first(workspaces->by_id); node;
         node = g_tree_node_next(node)) {
        Workspace *workspace = g_tree_node_value(node);
        if (look_at_all || workspace->is_unsettled)
            changed |= workspace_refresh(workspace);
        workspaces->is_unsettled |= workspace->is_unsettled;
    }
    if (changed)
        index_chats(workspaces);
    return changed;
}

const Place *workspaces_place(const Workspaces *workspaces, const Head *head)
{
    const Workspace *workspace =
        head && head->workspace_id ? g_tree_lookup(workspaces->by_id, head->workspace_id) : NULL;
    return workspace ? &workspace->place : NULL;
}

const Workspace *workspaces_of_chat(const Workspaces *workspaces, const char *id)
{
    return g_hash_table_lookup(workspaces->by_chat, id);
}

void workspaces_list(const Workspaces *workspaces, Store *store, Inventory *inventory)
{
    for (GTreeNode *node = g_tree_node_first(workspaces->by_id); node;
         node = g_tree_node_next(node))
        workspace_list(g_tree_node_value(node), store, inventory);
    if (workspaces->files)
        inventory_add_unreadable(inventory, workspaces->files);
}

guint64 workspaces_seal(const char *storage)
{
    static const char *const FILES[] = {WORKSPACE_FILE, STATE_FILE};
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) entries = g_dir_open(storage, 0, &error);
    guint64 seal = entries || g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
    for (const char *id; entries && (id = g_dir_read_name(entries));) {
        for (gsize i = 0; i < G_N_ELEMENTS(FILES); i++) {
            g_autofree char *path = g_build_filename(storage, id, FILES[i], NULL);
            guint64 file = database_seal(path);
            if (!file && (access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR)))
                return 0;
            seal += file ? hash_string(file, id) : 0;
        }
    }
    return seal;
}
