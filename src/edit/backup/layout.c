#include "backup.h"

static void saved_store_free(gpointer data)
{
    SavedStore *saved = data;
    g_clear_pointer(&saved->files, g_ptr_array_unref);
    holdings_free(saved->holdings);
    g_free(saved->home);
    g_free(saved);
}

static void saved_file_free(gpointer saved)
{
    g_free(((SavedFile *)saved)->place);
    g_free(saved);
}

void backup_free(Backup *backup)
{
    g_ptr_array_unref(backup->left_out);
    g_ptr_array_unref(backup->files);
    g_ptr_array_unref(backup->stores);
    g_free(backup);
}

/* Whether `inner` would go into the place of `outer`, though it comes from somewhere else. */
static gboolean intrudes(const Area *inner, const Area *outer)
{
    const char *below = path_below(inner->place, outer->place);
    return below && g_strcmp0(below, path_below(inner->root, outer->root)) != 0;
}

static gboolean collide(const GArray *some, const GArray *others)
{
    for (guint i = 0; i < some->len; i++) {
        for (guint k = 0; k < others->len; k++) {
            const Area *a = &g_array_index(some, Area, i);
            const Area *b = &g_array_index(others, Area, k);
            if (intrudes(a, b) || intrudes(b, a))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean has_room(const Backup *backup, const char *home, const Holdings *holdings)
{
    for (guint i = 0; i < backup->stores->len; i++) {
        const SavedStore *other = backup->stores->pdata[i];
        if (g_str_equal(other->home, home) && collide(other->holdings->areas, holdings->areas))
            return FALSE;
    }
    return TRUE;
}

static char *choose_home(const Backup *backup, const Holdings *holdings)
{
    char *home = g_strdup("");
    for (guint number = 2; !has_room(backup, home, holdings); number++) {
        g_free(home);
        home = g_strdup_printf(BACKUP_OTHER_HOMES "/%u", number);
    }
    return home;
}

static void add_files(Backup *backup, const SavedStore *store, GHashTable *places)
{
    for (guint i = 0; i < store->files->len; i++) {
        const HeldFile *file = store->files->pdata[i];
        g_autofree char *place = g_build_filename(store->home, file->place, NULL);
        if (file->holding->flags & HOLDING_NOT_BACKED_UP || g_hash_table_contains(places, place))
            continue;
        SavedFile *saved = g_new0(SavedFile, 1);
        saved->file = file;
        saved->conventions = store->holdings->conventions;
        saved->place = g_steal_pointer(&place);
        g_hash_table_add(places, saved->place);
        g_ptr_array_add(backup->files, saved);
    }
}

static gboolean add_store(Backup *backup, const Store *store, GHashTable *places,
                          const Interrupt *interrupt, GError **error)
{
    SavedStore *saved = g_new0(SavedStore, 1);
    saved->store = store;
    saved->holdings = store_holdings(store);
    saved->home = choose_home(backup, saved->holdings);
    g_ptr_array_add(backup->stores, saved);
    saved->files = holdings_list(saved->holdings, backup->left_out, interrupt, error);
    if (saved->files)
        add_files(backup, saved, places);
    return saved->files != NULL;
}

static gboolean check_all_readable(const Backup *backup, GError **error)
{
    for (guint i = 0; i < backup->left_out->len; i++) {
        const char *problem = backup->left_out->pdata[i];
        if (!holdings_problem_is_symlink(problem))
            return error_set(error, EACCES, "%s", problem);
    }
    return TRUE;
}

Backup *backup_lay_out(Catalog *catalog, const Interrupt *interrupt, GError **error)
{
    g_autoptr(Backup) backup = g_new(Backup, 1);
    backup->stores = g_ptr_array_new_with_free_func(saved_store_free);
    backup->files = g_ptr_array_new_with_free_func(saved_file_free);
    backup->left_out = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) reports = catalog_stores(catalog);
    /* Live stores come first, so that they get the first home. */
    for (int is_backup = 0; is_backup < 2; is_backup++) {
        for (guint i = 0; i < reports->len; i++) {
            const Store *store = ((const StoreReport *)reports->pdata[i])->store;
            if ((store->backup != NULL) == is_backup &&
                !add_store(backup, store, places, interrupt, error))
                return NULL;
        }
    }
    return check_all_readable(backup, error) ? g_steal_pointer(&backup) : NULL;
}
