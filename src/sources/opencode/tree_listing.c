/*
 * A tree has a directory for every message, which is far too many to watch. So only projects and
 * sessions are watched. The client rewrites a session's file with each prompt, and in the few
 * sessions written last, the newest messages and their parts are polled.
 */
#include "checkouts.h"
#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"
#include "opencode.h"
#include "tree.h"

#define REWRITE_MS 500
#define MAX_LIVE_SESSIONS 8
#define LIVE_MESSAGES 3 /* prompts can queue behind the reply that is being written */

typedef struct {
    guint64 messages_stamp; /* as of `newest` */
    GArray *newest;         /* of TreeFile */
    guint64 stamp;
} Live;

typedef struct {
    TreeStore *store;
    Inventory *inventory;
    Checkouts *checkouts;
    Arena *arena;
    gboolean is_overtaken; /* the client was writing a file as it was read */
} Listing;

static gboolean is_watched(const char *relative, gboolean is_directory)
{
    g_auto(GStrv) names = g_strsplit(relative, "/", -1);
    guint depth = g_strv_length(names);
    guint file_depth = g_str_equal(names[0], "session") ? 3 : 2;
    if (!g_str_equal(names[0], "session") && !g_str_equal(names[0], "project"))
        return FALSE;
    if (is_directory)
        return depth < file_depth;
    return depth == file_depth && names[depth - 1][0] != '.' && g_str_has_suffix(relative, ".json");
}

static void live_free(gpointer data)
{
    Live *live = data;
    g_clear_pointer(&live->newest, g_array_unref);
    g_free(live);
}

void tree_listing_start(TreeStore *store, const char *path)
{
    store->files = fileset_new(path, is_watched);
    store->live = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, live_free);
}

static gboolean is_session(const FileEntry *file)
{
    return g_str_has_prefix(file->relative, "session/");
}

static char *id_of(const FileEntry *file)
{
    const char *name = strrchr(file->relative, '/') + 1;
    return g_strndup(name, strlen(name) - strlen(".json"));
}

static int compare_newest_first(gconstpointer a, gconstpointer b)
{
    const FileEntry *first = *(const FileEntry *const *)a;
    const FileEntry *second = *(const FileEntry *const *)b;
    if (first->modified == second->modified)
        return strcmp(first->relative, second->relative);
    return first->modified > second->modified ? -1 : 1;
}

static void choose_live(TreeStore *store)
{
    g_autoptr(GList) files = g_hash_table_get_values(fileset_entries(store->files));
    g_autoptr(GPtrArray) recent = g_ptr_array_new();
    gint64 since = timestamp_now() - MS_PER_DAY;
    for (const GList *file = files; file; file = file->next) {
        if (is_session(file->data) && ((const FileEntry *)file->data)->modified > since)
            g_ptr_array_add(recent, file->data);
    }
    g_ptr_array_sort(recent, compare_newest_first);
    g_hash_table_remove_all(store->live);
    for (guint i = 0; i < MIN(recent->len, MAX_LIVE_SESSIONS); i++)
        g_hash_table_insert(store->live, id_of(recent->pdata[i]), g_new0(Live, 1));
}

static void find_newest_messages(const Store *store, const char *session_id, Live *live)
{
    guint64 stamp = tree_messages_stamp(store, session_id);
    if (live->newest && stamp == live->messages_stamp)
        return;
    g_clear_pointer(&live->newest, g_array_unref);
    live->messages_stamp = stamp;
    live->newest = tree_list_files(store, "message", session_id, NULL);
    if (live->newest && live->newest->len > LIVE_MESSAGES) {
        tree_sort_by_time(live->newest);
        g_array_remove_range(live->newest, 0, live->newest->len - LIVE_MESSAGES);
    }
}

static guint64 poll_session(const Store *store, const char *session_id, Live *live)
{
    find_newest_messages(store, session_id, live);
    guint64 stamp = live->messages_stamp;
    for (guint i = 0; live->newest && i < live->newest->len; i++) {
        const char *id = g_array_index(live->newest, TreeFile, i).id;
        g_autofree char *path =
            g_strdup_printf("%s/message/%s/%s.json", store->path, session_id, id);
        struct stat status;
        if (lstat(path, &status) == 0)
            stamp += hash_number(file_stamp(&status), tree_parts_stamp(store, id));
    }
    return stamp;
}

/* Returns whether any has changed. */
static gboolean poll_live(TreeStore *store)
{
    gboolean changed = FALSE;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, store->live);
    for (gpointer id, value; g_hash_table_iter_next(&iterator, &id, &value);) {
        Live *live = value;
        guint64 stamp = poll_session(&store->store, id, live);
        changed |= stamp != live->stamp;
        live->stamp = stamp;
    }
    return changed;
}

static gboolean has_changed(const FileEntry *file)
{
    struct stat status;
    return lstat(file->path, &status) == 0 && file_stamp(&status) != file->stamp;
}

/* NULL with no problem noted for a file that has just gone, or is being written. */
static const Token *read_file(Listing *listing, const FileEntry *file)
{
    g_autoptr(GError) failure = NULL;
    arena_reset(listing->arena);
    const Token *root =
        tree_read(&listing->store->store, listing->arena, &failure, "%s", file->relative);
    if (failure && has_changed(file))
        listing->is_overtaken = TRUE;
    else if (failure && error_code(failure) != ESTALE)
        inventory_add_problem(listing->inventory, "%s: %s", file->relative, failure->message);
    return root;
}

static void add_project(Listing *listing, const FileEntry *file)
{
    const Token *project = read_file(listing, file);
    if (token_type(token_get(project, "vcs")) != TOKEN_STRING)
        return;
    g_autofree char *id = id_of(file);
    checkouts_add(listing->checkouts, id,
                  token_text(listing->arena, token_get(project, "worktree")).data, FALSE);
    checkouts_add_sandboxes(listing->checkouts, id, listing->arena,
                            token_get(project, "sandboxes"));
}

static char *first_prompt(const Listing *listing, const Session *session)
{
    g_autoptr(GArray) messages = tree_list_messages(session, NULL);
    Step step = {.arena = listing->arena};
    if (messages && messages->len)
        tree_decode(session, &(Record){.key = g_array_index(messages, TreeFile, 0).id}, &step,
                    NULL);
    return step_title(&step);
}

/* `info` is NULL where the file is damaged: the messages are still served. */
static void describe(const Listing *listing, const FileEntry *file, const Token *info,
                     Session *session)
{
    Arena *arena = listing->arena;
    Text title = token_text(arena, token_get(info, "title"));
    session->parent_id = token_dup(arena, token_get(info, "parentID"));
    session->directory = token_dup(arena, token_get(info, "directory"));
    session->created = token_time(token_get(info, "time.created"));
    session->updated = info ? token_time(token_get(info, "time.updated")) : file->modified;
    session->archived = token_time(token_get(info, "time.archived")) != 0;
    session->title = opencode_is_title(title) ? text_dup(title) : first_prompt(listing, session);
}

static void list_session(Listing *listing, const FileEntry *file)
{
    TreeStore *store = listing->store;
    g_auto(GStrv) names = g_strsplit(file->relative, "/", -1);
    const char *project = names[1];
    g_autofree char *id = id_of(file);
    const Live *live = g_hash_table_lookup(store->live, id);
    const guint64 marks[] = {
        file->stamp,
        live ? live->stamp : tree_messages_stamp(&store->store, id),
        checkouts_stamp(listing->checkouts, project),
        side_files_stamp(store->side_files, id),
    };
    guint64 stamp = hash_bytes(0, marks, sizeof marks);
    if (!edited_has(store->edited, id) && inventory_keep(listing->inventory, file->relative, stamp))
        return;

    /* A stamp that never recurs has a damaged file read, and named, in every listing. */
    const Token *info = read_file(listing, file);
    if (listing->is_overtaken)
        return;
    Session *session = session_new(&store->store, file->relative, info ? stamp : ~stamp);
    session->id = g_steal_pointer(&id);
    describe(listing, file, info, session);
    session->checkout = checkouts_find(listing->checkouts, project, session->directory);
    inventory_add(listing->inventory, session);
}

/* FALSE where it must be done again. */
static gboolean list_sessions(TreeStore *store, Inventory *inventory)
{
    g_autoptr(GList) files = g_hash_table_get_values(fileset_entries(store->files));
    g_autoptr(Checkouts) checkouts = checkouts_new();
    g_autoptr(Arena) arena = arena_new();
    Listing listing = {store, inventory, checkouts, arena, FALSE};
    for (const GList *file = files; file; file = file->next) {
        if (!is_session(file->data))
            add_project(&listing, file->data);
    }
    for (const GList *file = files; file && !listing.is_overtaken; file = file->next) {
        if (is_session(file->data))
            list_session(&listing, file->data);
    }
    inventory_add_unreadable(inventory, store->files);
    return !listing.is_overtaken;
}

/* The client empties a file before it writes it again, and a session should not flicker. */
static gboolean is_being_rewritten(gpointer relative G_GNUC_UNUSED, gpointer value,
                                   gpointer unused G_GNUC_UNUSED)
{
    const FileEntry *file = value;
    return file->size == 0 && ABS(timestamp_now() - file->modified) < REWRITE_MS;
}

gboolean tree_list(Store *base, Inventory *inventory, GError **error G_GNUC_UNUSED)
{
    TreeStore *store = (TreeStore *)base;
    store->is_superseded |= !store->had_database && tree_has_database_beside(base->path);
    if (store->is_superseded)
        return TRUE;

    if (fileset_update(store->files)) {
        choose_live(store);
        store->is_stale = TRUE;
    }
    store->is_stale |= poll_live(store);
    store->is_stale |= side_files_update(store->side_files);
    store->is_stale |= edited_update(store->edited);
    if (!store->is_stale ||
        g_hash_table_find(fileset_entries(store->files), is_being_rewritten, NULL) ||
        !list_sessions(store, inventory)) {
        inventory_keep_rest(inventory);
        return TRUE;
    }
    edited_clear(store->edited);
    store->is_stale = FALSE;
    return TRUE;
}
