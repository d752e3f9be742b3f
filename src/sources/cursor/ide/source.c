#include "../common/slug.h"
#include "../cursor.h"
#include "convofs/base/companions.h"
#include "convofs/base/hash.h"
#include "edit.h"
#include "store.h"

static void ide_locate(const Home *home, GPtrArray *directories)
{
    const char *config = home_variable(home, "XDG_CONFIG_HOME");
    if (config)
        g_ptr_array_add(directories, g_build_filename(config, "Cursor/User", NULL));
    home_add_path(home, directories, ".config/Cursor/User");
    home_add_path(home, directories, "Library/Application Support/Cursor/User");
    home_add_path(home, directories, "AppData/Roaming/Cursor/User");
}

/* `directory` may be Cursor's own, User inside that, or the one that holds a database. */
static void ide_find(const char *directory, GPtrArray *paths)
{
    static const char *const BELOW[] = {GLOBAL_STORAGE, ("User/" GLOBAL_STORAGE), ""};
    for (gsize i = 0; i < G_N_ELEMENTS(BELOW); i++) {
        g_autofree char *path = g_build_filename(directory, BELOW[i], STATE_FILE, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

static gboolean ide_recognise(const char *file)
{
    g_autoptr(Database) database = database_new(file);
    g_autoptr(Snapshot) snapshot = database_snapshot(database, NULL);
    if (!snapshot || connection_has(snapshot, "cursorDiskKV", NULL))
        return snapshot != NULL;
    /* Every editor of this family has an ItemTable. */
    g_auto(Rows) rows =
        rows_query(snapshot, "SELECT 1 FROM ItemTable WHERE key = ?", "s", TABS_KEY);
    return rows_next(&rows);
}

static char *storage_beside(const char *database)
{
    g_autofree char *directory = g_path_get_dirname(database);
    g_autofree char *user = g_path_get_dirname(directory);
    return g_str_has_suffix(directory, "/" GLOBAL_STORAGE)
               ? g_build_filename(user, WORKSPACE_STORAGE, NULL)
               : NULL;
}

static Store *ide_store_new(const char *path)
{
    IdeStore *store = g_new0(IdeStore, 1);
    store->database = database_new(path);
    store->storage = storage_beside(path);
    store->workspaces = store->storage ? workspaces_new(store->storage) : workspaces_new_lone(path);
    store->chats = chats_new(store->database, store->workspaces);
    return &store->store;
}

static void ide_store_free(Store *base)
{
    IdeStore *store = (IdeStore *)base;
    chats_free(store->chats);
    workspaces_free(store->workspaces);
    database_free(store->database);
    g_free(store->storage);
    g_free(store);
}

static gboolean ide_list(Store *base, Inventory *inventory, GError **error)
{
    IdeStore *store = (IdeStore *)base;
    gboolean changed = workspaces_update(store->workspaces);
    gboolean is_readable = chats_update(store->chats, &changed, error);
    /* Tabs are served though the global database is damaged, but go when it does. */
    if (changed && (is_readable || g_file_test(base->path, G_FILE_TEST_EXISTS))) {
        chats_list(store->chats, base, inventory);
        workspaces_list(store->workspaces, base, inventory);
    } else if (is_readable) {
        inventory_keep_rest(inventory);
    }
    chats_report_doubt(store->chats, inventory);
    return is_readable;
}

/* A database that is out of its place has none. */
static guint64 ide_seal(const Store *base)
{
    const IdeStore *store = (const IdeStore *)base;
    guint64 global = database_seal(base->path);
    guint64 workspaces = global && store->storage ? workspaces_seal(store->storage) : 0;
    return workspaces ? hash_number(global, workspaces) : 0;
}

const Source cursor_ide_source = {
    .agent = &cursor_agent,
    .format = "editor database",
    .locate = ide_locate,
    .find = ide_find,
    .recognise = ide_recognise,
    .slug = slug_of,
    .store_new = ide_store_new,
    .store_free = ide_store_free,
    .list = ide_list,
    .noted = &SESSION_FINDING,
    .seal = ide_seal,
    .declare_holdings = cursor_declare_editor,
    .database_of = ide_database_of,
    .classify_rows = ide_classify_rows,
    .reader_open = ide_reader_open,
    .reader_close = ide_reader_close,
    .outline = ide_outline,
    .decode = ide_decode,
    .editing = &ide_editing,
};
