#include "workspace.h"

#include "composer.h"
#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"

/* A commit becomes visible a little after the write that gives it away. */
#define SETTLE_MS 1000

Workspace *workspace_new(const char *database)
{
    g_autofree char *directory = g_path_get_dirname(database);
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->database = g_strdup(database);
    workspace->description = g_build_filename(directory, WORKSPACE_FILE, NULL);
    workspace->heads = head_table_new();
    workspace->opened = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    workspace->tabs = head_table_new();
    workspace->problems = g_ptr_array_new_with_free_func(g_free);
    return workspace;
}

void workspace_free(Workspace *workspace)
{
    g_ptr_array_unref(workspace->problems);
    g_hash_table_unref(workspace->tabs);
    g_hash_table_unref(workspace->opened);
    g_hash_table_unref(workspace->heads);
    place_clear(&workspace->place);
    g_free(workspace->description);
    g_free(workspace->database);
    g_free(workspace);
}

/* 0 for no file, and for an empty one: merely reading a database leaves an empty WAL behind. */
static guint64 stamp_file(Workspace *workspace, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return 0;
    workspace->is_unsettled |= ABS(timestamp_now() - file_modified(&status)) < SETTLE_MS;
    status.st_ctim = status.st_mtim; /* SQLite sets a WAL's owner each time that root opens it */
    return file_stamp(&status);
}

/* Takes the error, if there is one. */
static void add_problem(Workspace *workspace, const char *path, GError **error)
{
    if (!*error)
        return;
    workspace->is_unsettled |= error_code(*error) == EBUSY;
    g_ptr_array_add(workspace->problems, g_strdup_printf("%s: %s", path, (*error)->message));
    g_clear_error(error);
}

static void read_description(Workspace *workspace, Arena *arena, GError **error)
{
    g_auto(Fd) fd = file_open(workspace->description, error);
    Text bytes = {0};
    if (fd < 0 || !file_read_all(fd, arena, &bytes, error))
        return;
    const Token *description = token_parse(arena, bytes, error);
    place_read(&workspace->place, arena, token_get(description, "folder"));
    place_read(&workspace->place, arena, token_get(description, "workspace"));
}

static void add_opened(Workspace *workspace, Text id)
{
    if (id.length)
        g_hash_table_add(workspace->opened, text_dup(id));
}

static void read_list(Workspace *workspace, Snapshot *snapshot, Arena *arena, GError **error)
{
    const Token *list = NULL;
    if (!state_read_item(snapshot, WORKSPACE_HEADS_KEY, arena, &list, error))
        return;
    g_hash_table_remove_all(workspace->heads);
    g_hash_table_remove_all(workspace->opened);
    head_table_add(workspace->heads, arena, list);
    TOKEN_FOREACH (id, token_get(list, "selectedComposerIds"))
        add_opened(workspace, token_text(arena, id));
    TOKEN_FOREACH (id, token_get(list, "lastFocusedComposerIds"))
        add_opened(workspace, token_text(arena, id));
}

/* Each pane's value has a member named after the chat that it shows. */
static void read_panes(Workspace *workspace, Snapshot *snapshot, Arena *arena, GError **error)
{
    if (!connection_has(snapshot, "ItemTable", NULL))
        return;
    g_auto(Rows) rows =
        rows_query(snapshot, "SELECT value FROM ItemTable WHERE key GLOB '" PANE_PREFIX "*'", "");
    while (rows_next(&rows)) {
        const Token *pane = token_parse(arena, rows_bytes(&rows, 0), NULL);
        TOKEN_FOREACH (view, token_type(pane) == TOKEN_OBJECT ? pane : NULL) {
            Text id = {0};
            text_split(token_text(arena, token_key(view)), VIEW_PREFIX, NULL, &id);
            add_opened(workspace, id);
        }
    }
    rows_finish(&rows, error);
}

static void read_tabs(Workspace *workspace, Snapshot *snapshot, Arena *arena, GError **error)
{
    const Token *panel = NULL;
    if (!state_read_item(snapshot, TABS_KEY, arena, &panel, error))
        return;
    g_hash_table_remove_all(workspace->tabs);
    guint index = 0;
    TOKEN_FOREACH (tab, token_get(panel, "tabs"))
        g_hash_table_insert(workspace->tabs, g_strdup(tab_id(arena, tab, index++)),
                            head_from_tab(arena, tab));
}

/* Whatever cannot be read stays as it was. */
static void read_database(Workspace *workspace, Arena *arena)
{
    static void (*const READERS[])(Workspace *, Snapshot *, Arena *, GError **) = {
        read_list,
        read_panes,
        read_tabs,
    };
    GError *error = NULL;
    g_autoptr(Database) database = database_new(workspace->database);
    g_autoptr(Snapshot) snapshot = database_snapshot(database, &error);
    add_problem(workspace, workspace->database, &error);
    for (gsize i = 0; snapshot && i < G_N_ELEMENTS(READERS); i++) {
        READERS[i](workspace, snapshot, arena, &error);
        add_problem(workspace, workspace->database, &error);
    }
}

gboolean workspace_refresh(Workspace *workspace)
{
    gboolean was_unsettled = workspace->is_unsettled;
    workspace->is_unsettled = FALSE;
    g_autofree char *wal = g_strconcat(workspace->database, "-wal", NULL);
    guint64 description = stamp_file(workspace, workspace->description);
    guint64 database = stamp_file(workspace, workspace->database);
    guint64 stamp = hash_number(hash_number(description, database), stamp_file(workspace, wal));
    if (stamp == workspace->files_stamp && !was_unsettled)
        return FALSE;
    workspace->files_stamp = stamp;

    g_autoptr(Arena) arena = arena_new();
    GError *error = NULL;
    g_ptr_array_set_size(workspace->problems, 0);
    place_clear(&workspace->place);
    if (description)
        read_description(workspace, arena, &error);
    add_problem(workspace, workspace->description, &error);
    if (database)
        read_database(workspace, arena);
    else
        g_hash_table_remove_all(workspace->tabs);
    return TRUE;
}

void workspace_list(const Workspace *workspace, Store *store, Inventory *inventory)
{
    GHashTableIter iterator;
    gpointer id = NULL;
    g_hash_table_iter_init(&iterator, workspace->tabs);
    for (Head *tab; g_hash_table_iter_next(&iterator, &id, (gpointer *)&tab);) {
        g_autofree char *locator =
            g_strdup_printf("%s/%" G_GUINT64_FORMAT, workspace->database, hash_string(0, id));
        guint64 stamp = place_hash(tab->digest, &workspace->place);
        if (inventory_keep(inventory, locator, stamp))
            continue;
        Session *session = session_new(store, locator, stamp);
        session->id = g_strdup(id);
        session->variant = VARIANT_TAB;
        session->rank = -1; /* a tab that became a composer has gone on there */
        session->activity = ACTIVITY_IDLE;
        head_apply(tab, &workspace->place, session);
        inventory_add(inventory, session);
    }
    for (guint i = 0; i < workspace->problems->len; i++)
        inventory_add_problem(inventory, "%s", (const char *)workspace->problems->pdata[i]);
}

char *tab_database(const Session *session)
{
    return g_path_get_dirname(session->locator);
}
