#include "discovery.h"

#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/sources/holdings.h"

typedef struct {
    const Source *source;
    char *path;
    gboolean is_store; /* else a directory in which to find some */
    gboolean is_own;
} Lead;

struct Discovery {
    const char *mountpoint;
    GArray *leads;
    GHashTable *seen; /* "SOURCE PATH", for each path as found and as resolved */
};

static void lead_clear(gpointer lead)
{
    g_free(((Lead *)lead)->path);
}

static Lead *add_lead(Discovery *discovery, const Source *source, const char *path,
                      gboolean is_store)
{
    Lead lead = {source, g_canonicalize_filename(path, NULL), is_store, FALSE};
    g_array_append_val(discovery->leads, lead);
    return &g_array_index(discovery->leads, Lead, discovery->leads->len - 1);
}

static GPtrArray *all_sources(void)
{
    GPtrArray *sources = g_ptr_array_new();
    for (const Agent *const *agent = AGENTS; *agent; agent++) {
        for (const Source *const *source = (*agent)->sources; *source; source++)
            g_ptr_array_add(sources, (gpointer)*source);
    }
    return sources;
}

static void add_leads_under(Discovery *discovery, const Home *home)
{
    g_autoptr(GPtrArray) sources = all_sources();
    for (guint i = 0; i < sources->len; i++) {
        const Source *source = sources->pdata[i];
        g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
        source->locate(home, directories);
        for (guint k = 0; k < directories->len; k++)
            add_lead(discovery, source, directories->pdata[k], FALSE)->is_own = home->is_own;
    }
}

static gboolean add_home(Discovery *discovery, const Home *home, GError **error)
{
    if (!home->is_own && !g_file_test(home->directory, G_FILE_TEST_IS_DIR))
        return error_set(error, EINVAL, "%s is not a directory", home->directory);
    add_leads_under(discovery, home);
    g_autofree char *manifest = g_build_filename(home->directory, BACKUP_MANIFEST, NULL);
    for (guint number = 2; access(manifest, F_OK) == 0; number++) {
        g_autofree char *other =
            g_strdup_printf("%s/" BACKUP_OTHER_HOMES "/%u", home->directory, number);
        if (access(other, F_OK) < 0)
            break;
        add_leads_under(discovery, &(Home){other, FALSE});
    }
    return TRUE;
}

static GPtrArray *stores_in(const Source *source, const char *directory)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    source->find(directory, paths);
    return paths;
}

static gboolean add_source(Discovery *discovery, const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0 || access(path, R_OK) < 0)
        return error_set(error, EINVAL, "%s: %s", path, g_strerror(errno));
    guint leads_before = discovery->leads->len;
    g_autoptr(GPtrArray) sources = all_sources();
    for (guint i = 0; i < sources->len; i++) {
        const Source *source = sources->pdata[i];
        if (S_ISREG(status.st_mode) && source->recognise(path)) {
            add_lead(discovery, source, path, TRUE);
            break;
        }
        g_autoptr(GPtrArray) stores = S_ISDIR(status.st_mode) ? stores_in(source, path) : NULL;
        if (stores && stores->len)
            add_lead(discovery, source, path, FALSE);
    }
    if (discovery->leads->len > leads_before)
        return TRUE;
    return error_set(error, EINVAL,
                     "%s is not a database, transcript or store directory of a supported agent%s",
                     path, S_ISDIR(status.st_mode) ? " (for a home directory, use --home)" : "");
}

static gboolean check_mountpoint(const Discovery *discovery, GError **error)
{
    for (guint i = 0; i < discovery->leads->len; i++) {
        const char *path = g_array_index(discovery->leads, Lead, i).path;
        if (path_below(path, discovery->mountpoint))
            return error_set(error, EINVAL, "a mount on %s would hide %s", discovery->mountpoint,
                             path);
    }
    return TRUE;
}

/* Of equal copies of a session the first found is served, and that should be the live one. */
static gboolean add_homes(Discovery *discovery, GStrv homes, GError **error)
{
    const char *own = g_get_home_dir();
    g_autofree char *canonical = g_canonicalize_filename(own, NULL);
    if (g_strv_contains((const char *const *)homes, canonical) &&
        !add_home(discovery, &(Home){own, FALSE}, error))
        return FALSE;
    for (char **home = homes; *home; home++) {
        if (!g_str_equal(*home, canonical) && !add_home(discovery, &(Home){*home, FALSE}, error))
            return FALSE;
    }
    return TRUE;
}

Discovery *discovery_new(const Places *places, GError **error)
{
    g_autoptr(Discovery) discovery = g_new(Discovery, 1);
    discovery->mountpoint = places->mountpoint;
    discovery->leads = g_array_new(FALSE, FALSE, sizeof(Lead));
    g_array_set_clear_func(discovery->leads, lead_clear);
    discovery->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    gboolean ok = TRUE;
    if (places->homes)
        ok = add_homes(discovery, places->homes, error);
    else if (!places->sources)
        ok = add_home(discovery, &(Home){g_get_home_dir(), TRUE}, error);
    for (char **source = places->sources; ok && source && *source; source++)
        ok = add_source(discovery, *source, error);
    return ok && check_mountpoint(discovery, error) ? g_steal_pointer(&discovery) : NULL;
}

void discovery_free(Discovery *discovery)
{
    g_hash_table_unref(discovery->seen);
    g_array_unref(discovery->leads);
    g_free(discovery);
}

static gboolean is_new(Discovery *discovery, const Source *source, const char *path)
{
    return g_hash_table_add(discovery->seen, g_strdup_printf("%p %s", (const void *)source, path));
}

static void add_store(Discovery *discovery, const Lead *lead, const char *path,
                      GPtrArray *inventories)
{
    const Source *source = lead->source;
    if (!is_new(discovery, source, path))
        return;
    g_autofree char *resolved = realpath(path, NULL);
    if (resolved && !g_str_equal(resolved, path) && !is_new(discovery, source, resolved))
        return;
    Store *store = store_new(source, path);
    store->is_own = lead->is_own;
    g_ptr_array_add(inventories, inventory_new(store));
}

void discovery_run(Discovery *discovery, GPtrArray *inventories)
{
    for (guint i = 0; i < discovery->leads->len; i++) {
        const Lead *lead = &g_array_index(discovery->leads, Lead, i);
        if (lead->is_store) {
            add_store(discovery, lead, lead->path, inventories);
        } else if (access(lead->path, F_OK) == 0) {
            g_autoptr(GPtrArray) paths = stores_in(lead->source, lead->path);
            for (guint k = 0; k < paths->len; k++)
                add_store(discovery, lead, paths->pdata[k], inventories);
        }
    }
}

/* The path, with the reason where it exists but cannot be looked into. For g_free(). */
static char *describe_lead(const Lead *lead, gboolean *is_barred)
{
    *is_barred =
        !lead->is_store && access(lead->path, R_OK) < 0 && errno != ENOENT && errno != ENOTDIR;
    const char *reason = *is_barred ? g_strerror(errno) : NULL;
    g_autofree char *path = text_printable(lead->path);
    return g_strjoin(": ", path, reason, NULL);
}

void discovery_collect_problems(const Discovery *discovery, GPtrArray *problems)
{
    for (guint i = 0; i < discovery->leads->len; i++) {
        gboolean is_barred = FALSE;
        g_autofree char *line =
            describe_lead(&g_array_index(discovery->leads, Lead, i), &is_barred);
        if (is_barred && !g_ptr_array_find_with_equal_func(problems, line, g_str_equal, NULL))
            g_ptr_array_add(problems, g_steal_pointer(&line));
    }
}

char *discovery_describe(const Discovery *discovery)
{
    GString *list = g_string_new(NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < discovery->leads->len; i++) {
        const Lead *lead = &g_array_index(discovery->leads, Lead, i);
        gboolean is_barred = FALSE;
        g_autofree char *line = describe_lead(lead, &is_barred);
        if (g_hash_table_add(listed, lead->path))
            g_string_append_printf(list, "\n  %-12s %s", lead->source->agent->label, line);
    }
    return g_string_free(list, FALSE);
}
