#include "databases.h"

#include <fnmatch.h>

#include "../files/sidefile.h"
#include "convofs/base/error.h"
#include "holdings.h"

static gboolean check_not_moved(const Store *store, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Text settings = sidefile_text(arena, store->path, "config.toml");
    for (Text line;
         !store_variable(store, DATABASE_VARIABLE) && text_next_line(&settings, &line);) {
        if (text_has_prefix(text_trim(line), "sqlite_home"))
            return error_set(error, EROFS,
                             "%s/config.toml moves Codex's databases; set " DATABASE_VARIABLE
                             " to the same folder, and mount without --home or --source",
                             store->path);
    }
    return TRUE;
}

static gboolean visit_file(const char *path, ChangeSet *set, DatabaseVisitor visit, gpointer data,
                           GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        return error_set(error, EROFS, "a symlink, which is never followed");
    g_autoptr(Database) database = database_new(path);
    g_autoptr(Snapshot) snapshot = database_snapshot(database, error);
    if (set)
        changes_use_database(set, path);
    return snapshot && visit(snapshot, data, error);
}

gboolean databases_visit(const Store *store, const char *pattern, ChangeSet *set,
                         DatabaseVisitor visit, gpointer data, GError **error)
{
    if (!check_not_moved(store, error))
        return FALSE;
    g_autofree char *directory = codex_database_directory(store);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    if (!listing)
        return error_set(error, EROFS, "cannot look for Codex's databases in %s", directory);
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (fnmatch(DATABASE_PATTERN, name, 0) != 0 || fnmatch(pattern, name, 0) != 0)
            continue;
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (!visit_file(path, set, visit, data, error)) {
            g_prefix_error(error, "%s: ", path);
            return FALSE;
        }
    }
    return TRUE;
}

Rows databases_columns(Snapshot *database)
{
    return rows_query(
        database,
        "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c "
        "WHERE t.type = 'table'",
        "");
}

const char *databases_json(ChangeSet *set, const json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    return text_copy(set->arena, text_of(text)).data;
}
