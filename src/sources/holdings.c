#include "convofs/sources/holdings.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "convofs/base/error.h"

#define IS_SYMLINK "a symlink, which is not followed"

static void area_clear(gpointer data)
{
    Area *area = data;
    g_free(area->root);
    g_free(area->place);
}

void holdings_add(Holdings *holdings, const char *root, const char *place, const Holding *table)
{
    Area area = {g_strdup(root), g_strdup(place), table};
    g_array_append_val(holdings->areas, area);
}

void holdings_add_below(Holdings *holdings, const char *root, const char *place, const char *name,
                        const Holding *table)
{
    Area area = {g_build_filename(root, name, NULL), g_build_filename(place, name, NULL), table};
    g_array_append_val(holdings->areas, area);
}

const char *holdings_choose_place(const char *path, const char *const *places)
{
    for (const char *const *place = places; *place; place++) {
        g_autofree char *end = g_strconcat("/", *place, NULL);
        if (g_str_has_suffix(path, end))
            return *place;
    }
    return places[0];
}

Holdings *store_holdings(const Store *store)
{
    Holdings *holdings = g_new0(Holdings, 1);
    holdings->areas = g_array_new(FALSE, FALSE, sizeof(Area));
    g_array_set_clear_func(holdings->areas, area_clear);
    store->source->declare_holdings(store, holdings);
    return holdings;
}

void holdings_free(Holdings *holdings)
{
    g_array_unref(holdings->areas);
    g_free(holdings);
}

static void held_file_free(gpointer data)
{
    HeldFile *file = data;
    g_free(file->path);
    g_free(file->place);
    g_free(file->root);
    g_free(file);
}

typedef struct {
    const Area *area;
    GPtrArray *files;
    GPtrArray *problems;
    const Interrupt *interrupt;
} Walk;

static const Holding *holding_of(const Area *area, const char *relative)
{
    for (const Holding *holding = area->table; holding->pattern; holding++) {
        if (fnmatch(holding->pattern, relative, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return holding;
    }
    return NULL;
}

/* The first holding that is in this directory, or that the directory is part of. */
static const Holding *holding_within(const Area *area, const char *relative)
{
    for (const Holding *holding = area->table; holding->pattern; holding++) {
        g_autofree char *start = g_strdup(holding->pattern);
        for (char *slash; (slash = strrchr(start, '/'));) {
            *slash = '\0';
            if (fnmatch(start, relative, FNM_PATHNAME) == 0)
                return holding;
        }
    }
    return holding_of(area, relative);
}

static gboolean is_companion(const Area *area, const char *relative)
{
    const char *suffix = strrchr(relative, '-');
    if (!suffix || !g_strv_contains(DATABASE_COMPANIONS, suffix))
        return FALSE;
    g_autofree char *stem = g_strndup(relative, (gsize)(suffix - relative));
    const Holding *holding = holding_of(area, stem);
    return holding && holding->flags & HOLDING_DATABASE;
}

static gint64 size_of_companions(const char *database)
{
    g_autofree char *real = realpath(database, NULL);
    gint64 size = 0;
    for (const char *const *suffix = DATABASE_COMPANIONS; *suffix; suffix++) {
        g_autofree char *path = g_strconcat(real ? real : database, *suffix, NULL);
        struct stat status;
        size += stat(path, &status) == 0 ? status.st_size : 0;
    }
    return size;
}

static void add_file(Walk *walk, const Holding *holding, const char *root, const char *path,
                     const struct stat *status)
{
    HeldFile *file = g_new(HeldFile, 1);
    *file = (HeldFile){
        .holding = holding,
        .path = g_strdup(path),
        .place = g_build_filename(walk->area->place, path_below(path, walk->area->root), NULL),
        .root = g_strdup(root),
        .size = status->st_size,
        .status = *status,
    };
    if (holding->flags & HOLDING_DATABASE)
        file->size += size_of_companions(path);
    g_ptr_array_add(walk->files, file);
}

static void add_problem(Walk *walk, const char *path, const char *why)
{
    g_ptr_array_add(walk->problems, g_strdup_printf("%s: %s", path, why));
}

/* FALSE for what is not there, which is no problem. */
static gboolean check_call(Walk *walk, const char *path, gboolean has_succeeded)
{
    if (!has_succeeded && errno != ENOENT && errno != ENOTDIR)
        add_problem(walk, path, g_strerror(errno));
    return has_succeeded;
}

static gboolean walk_directory(Walk *walk, const char *root, const char *directory, GError **error);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than PATH_MAX allows. */
static gboolean walk_entry(Walk *walk, const char *root, const char *path, GError **error)
{
    const char *relative = path_below(path, walk->area->root);
    const Holding *own = holding_of(walk->area, relative);
    const Holding *any = own ? own : holding_within(walk->area, relative);
    struct stat status;
    if (!any || !check_call(walk, path, lstat(path, &status) == 0))
        return TRUE;
    if (S_ISDIR(status.st_mode))
        return walk_directory(walk, root, path, error);
    if (S_ISLNK(status.st_mode) && any->flags & HOLDING_RELOCATED && !strchr(relative, '/') &&
        g_file_test(path, G_FILE_TEST_IS_DIR))
        return walk_directory(walk, path, path, error);
    if (S_ISLNK(status.st_mode))
        add_problem(walk, path, IS_SYMLINK);
    else if (own && S_ISREG(status.st_mode) && !is_companion(walk->area, relative))
        add_file(walk, own, root, path, &status);
    return TRUE;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static gboolean walk_directory(Walk *walk, const char *root, const char *directory, GError **error)
{
    if (!interrupt_check(walk->interrupt, error))
        return FALSE;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    if (!check_call(walk, directory, listing != NULL))
        return TRUE;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (!walk_entry(walk, root, path, error))
            return FALSE;
    }
    return TRUE;
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp((*(HeldFile *const *)a)->path, (*(HeldFile *const *)b)->path);
}

GPtrArray *holdings_list(const Holdings *holdings, GPtrArray *problems, const Interrupt *interrupt,
                         GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(held_file_free);
    for (guint i = 0; i < holdings->areas->len; i++) {
        const Area *area = &g_array_index(holdings->areas, Area, i);
        Walk walk = {area, files, problems, interrupt};
        struct stat status;
        if (!check_call(&walk, area->root, stat(area->root, &status) == 0))
            continue;
        if (S_ISREG(status.st_mode))
            add_file(&walk, area->table, area->root, area->root, &status);
        else if (!walk_directory(&walk, area->root, area->root, error))
            return NULL;
    }
    g_ptr_array_sort(files, compare_paths);
    return g_steal_pointer(&files);
}

gboolean holdings_problem_is_symlink(const char *problem)
{
    return g_str_has_suffix(problem, IS_SYMLINK);
}

Fd held_file_open(const HeldFile *file, int access, GError **error)
{
    const char *relative = path_below(file->path, file->root);
    int flags = access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    g_auto(Fd) directory = *relative ? file_open_parent(file->root, relative, 0, error) : -1;
    if (*relative && directory < 0)
        return -1;
    Fd fd = *relative ? openat(directory, path_name(relative), flags | O_NOFOLLOW)
                      : open(file->path, flags);
    if (fd < 0)
        error_from_errno(error, "cannot open %s", file->path);
    return fd;
}

gint64 database_size_on_disk(const char *path)
{
    struct stat status;
    return size_of_companions(path) + (stat(path, &status) == 0 ? status.st_size : 0);
}

gint64 database_size(const char *path)
{
    struct stat status;
    return database_log_status(path).st_size + (stat(path, &status) == 0 ? status.st_size : 0);
}
