/*
 * After each commit, a survey reads the keys of the chats' own rows, the heads, and the keys
 * written since the last survey. Only the chats that it finds touched are read, each in a
 * transaction of its own. A commit that leaves none of those signs was a direct edit, which could
 * be anywhere, and calls for a review of every chat.
 */
#include "chats.h"

#include "chat.h"
#include "commits.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"

/* The input box of a window that has no chat yet. */
#define PLACEHOLDER_ID "empty-state-draft"
#define REST_PER_REVIEW 20 /* times as long as the review took */
#define SNAPSHOT_TRIES 3

struct Chats {
    Database *database;
    GPtrArray *all; /* of Chat; one that is gone stays, with nothing in it */
    GHashTable *by_id;
    ChatLists lists;
    gint64 heads_rowid; /* of the list in ItemTable, as last read */
    char *heads_problem;

    GAsyncQueue *edited; /* the ids of chats that we have changed */
    gboolean was_edited;

    guint64 version; /* of the last survey that was carried through */
    guint survey;
    Marks marks;
    guint64 signs; /* stands for the chats' own rows and the table of heads */
    gboolean needs_review;
    gboolean is_in_doubt; /* a review cannot see an edit inside a bubble */
    gint64 next_review;   /* monotonic */
    gint64 next_stop;     /* when the first of the running chats will count as idle */
};

Chats *chats_new(Database *database, const Workspaces *workspaces)
{
    Chats *chats = g_new0(Chats, 1);
    chats->database = database;
    chats->all = g_ptr_array_new_with_free_func((GDestroyNotify)chat_free);
    chats->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    chats->lists = (ChatLists){head_table_new(), workspaces, chats->by_id};
    chats->edited = g_async_queue_new_full(g_free);
    return chats;
}

void chats_free(Chats *chats)
{
    g_async_queue_unref(chats->edited);
    g_hash_table_unref(chats->lists.heads);
    g_hash_table_unref(chats->by_id);
    g_ptr_array_unref(chats->all);
    g_free(chats->heads_problem);
    g_free(chats);
}

static Chat *chat_for(Chats *chats, const char *id)
{
    Chat *chat = g_hash_table_lookup(chats->by_id, id);
    if (!chat) {
        chat = chat_new(id);
        g_ptr_array_add(chats->all, chat);
        g_hash_table_insert(chats->by_id, chat->id, chat);
    }
    return chat;
}

static void touch(const char *id, gpointer chats)
{
    chat_for(chats, id)->is_touched = TRUE;
}

/* Nothing else would show that such a chat has come back. */
static void touch_if_without_own_row(const char *id, gpointer chats)
{
    Chat *chat = chat_for(chats, id);
    chat->is_touched |= !chat->rowid;
}

static void set_rowid(Chat *chat, gint64 rowid)
{
    chat->was_rewritten |= chat->rowid && chat->rowid != rowid;
    chat->is_touched |= chat->rowid != rowid;
    chat->rowid = rowid;
}

static gboolean survey_own_rows(Chats *chats, Snapshot *snapshot, guint64 *signs, GError **error)
{
    g_auto(Rows) rows =
        rows_query(snapshot, "SELECT key, rowid FROM cursorDiskKV WHERE " KEY_HAS_PREFIX, "s",
                   COMPOSER_PREFIX);
    while (rows_next(&rows)) {
        Chat *chat = chat_for(chats, rows_string(&rows, 0) + strlen(COMPOSER_PREFIX));
        set_rowid(chat, rows_integer(&rows, 1));
        chat->own_seen = chats->survey;
        *signs = hash_number(*signs, (guint64)chat->rowid);
    }
    return rows_finish(&rows, error);
}

/* A head alone is no chat: it can outlive the rows. */
static gboolean survey_entries(Chats *chats, Snapshot *snapshot, guint64 *signs, GError **error)
{
    if (!connection_has(snapshot, "composerHeaders", "value"))
        return TRUE;
    const char *sql =
        connection_has(snapshot, "composerHeaders", "workspaceId") &&
                connection_has(snapshot, "composerHeaders", "isArchived")
            ? "SELECT rowid, composerId, value, workspaceId, isArchived FROM composerHeaders"
            : "SELECT rowid, composerId, value, NULL, 0 FROM composerHeaders";
    g_auto(Rows) rows = rows_query(snapshot, sql, "");
    while (rows_next(&rows)) {
        const char *id = rows_string(&rows, 1);
        Text value = rows_bytes(&rows, 2);
        const char *workspace_id = rows_string(&rows, 3);
        gboolean archived = rows_integer(&rows, 4) != 0;
        guint64 digest = hash_string(hash_bytes(archived, value.data, value.length), workspace_id);
        *signs = hash_number(*signs ^ digest, (guint64)rows_integer(&rows, 0));
        Chat *chat = id ? g_hash_table_lookup(chats->by_id, id) : NULL;
        if (!chat)
            continue;
        if (chat->entry_digest != digest) {
            chat_set_entry(chat, value, workspace_id, archived);
            chat->is_touched = TRUE;
        }
        chat->entry_digest = digest;
        chat->entry_seen = chats->survey;
    }
    return rows_finish(&rows, error);
}

static gboolean survey_global_list(Chats *chats, Snapshot *snapshot, GError **error)
{
    if (!connection_has(snapshot, "ItemTable", NULL))
        return TRUE;
    g_auto(Rows) rows =
        rows_query(snapshot, "SELECT rowid FROM ItemTable WHERE key = ?", "s", GLOBAL_HEADS_KEY);
    gint64 rowid = rows_next(&rows) ? rows_integer(&rows, 0) : 0;
    if (!rows_finish(&rows, error))
        return FALSE;
    if (rowid == chats->heads_rowid)
        return TRUE;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) failure = NULL;
    const Token *list = NULL;
    g_clear_pointer(&chats->heads_problem, g_free);
    if (!state_read_item(snapshot, GLOBAL_HEADS_KEY, arena, &list, &failure))
        chats->heads_problem = g_strdup(failure->message);
    g_hash_table_remove_all(chats->lists.heads);
    head_table_add(chats->lists.heads, arena, list);
    chats->heads_rowid = rowid;
    return TRUE;
}

static void note_what_went(Chats *chats)
{
    for (guint i = 0; i < chats->all->len; i++) {
        Chat *chat = chats->all->pdata[i];
        if (chat->own_seen != chats->survey)
            set_rowid(chat, 0);
        /* Nothing else would show that the last rows of such a chat have gone. */
        chat->is_touched |= !chat->rowid && chat->exists;
        if (chat->entry_seen != chats->survey && chat->entry) {
            g_clear_pointer(&chat->entry, head_free);
            chat->entry_digest = 0;
            chat->is_touched = TRUE;
        }
    }
}

static gboolean touch_all(Chats *chats, Snapshot *snapshot, gboolean afresh, GError **error)
{
    for (guint i = 0; i < chats->all->len; i++) {
        Chat *chat = chats->all->pdata[i];
        chat->is_touched = TRUE;
        chat->rows = afresh ? 0 : chat->rows;
    }
    chats->heads_rowid = -1;
    return commits_visit_all(snapshot, touch, chats, error);
}

/* Sets `is_explained` if it finds any sign of a commit. */
static gboolean survey(Chats *chats, Snapshot *snapshot, gboolean review, gboolean *is_explained,
                       GError **error)
{
    chats->survey++;
    Marks marks = chats->marks;
    Commit change = COMMIT_NONE;
    guint64 signs = 0;
    if (!commits_since(&marks, snapshot, touch, chats, &change, error))
        return FALSE;
    if ((review || change == COMMIT_RENUMBERED) && !touch_all(chats, snapshot, review, error))
        return FALSE;
    if (chats->was_edited && !commits_visit_all(snapshot, touch_if_without_own_row, chats, error))
        return FALSE;
    if (!survey_own_rows(chats, snapshot, &signs, error) ||
        !survey_entries(chats, snapshot, &signs, error) ||
        !survey_global_list(chats, snapshot, error))
        return FALSE;
    note_what_went(chats);
    *is_explained = !chats->marks.is_set || chats->was_edited || change == COMMIT_WRITTEN ||
                    signs != chats->signs;
    chats->marks = marks;
    chats->signs = signs;
    return TRUE;
}

/* A snapshot that is ahead of `version` would leave the next version with nothing to explain it. */
static Snapshot *snapshot_at_version(Database *database, guint64 *version, GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(Snapshot) snapshot = database_snapshot(database, error);
        if (!snapshot || tries == SNAPSHOT_TRIES || snapshot_is_at_version(snapshot, *version))
            return g_steal_pointer(&snapshot);
        g_clear_pointer(&snapshot, snapshot_end);
        if (!database_version(database, version, error))
            return NULL;
    }
}

static gboolean take_survey(Chats *chats, guint64 *version, gboolean review, GError **error)
{
    g_autoptr(Snapshot) snapshot = snapshot_at_version(chats->database, version, error);
    if (!snapshot)
        return FALSE;
    if (!connection_has(snapshot, "cursorDiskKV", NULL)) {
        /* The builds of 2024 had only tabs. */
        g_hash_table_remove_all(chats->by_id);
        g_ptr_array_set_size(chats->all, 0);
        chats->marks = (Marks){0};
        chats->needs_review = FALSE;
        return connection_has(snapshot, "ItemTable", NULL) ||
               error_set(error, EINVAL, "not a Cursor database: it has no table of keys");
    }
    gboolean is_explained = FALSE;
    if (!survey(chats, snapshot, review, &is_explained, error))
        return FALSE;
    chats->needs_review |= !is_explained && *version != chats->version;
    return TRUE;
}

static gboolean read_touched(Chats *chats, GError **error)
{
    for (guint i = 0; i < chats->all->len; i++) {
        Chat *chat = chats->all->pdata[i];
        if (!chat->is_touched || g_str_equal(chat->id, PLACEHOLDER_ID))
            continue;
        g_autoptr(Snapshot) snapshot = database_snapshot(chats->database, error);
        if (!snapshot)
            return FALSE;
        chat_refresh(chat, snapshot, &chats->lists);
    }
    return TRUE;
}

static gboolean catch_up(Chats *chats, guint64 version, gboolean review, GError **error)
{
    if (!take_survey(chats, &version, review, error) || !read_touched(chats, error))
        return FALSE;
    chats->version = version;
    chats->was_edited = FALSE;
    return TRUE;
}

void chats_note_edit(Chats *chats, const char *id)
{
    g_async_queue_push(chats->edited, g_strdup(id));
}

/* Our edits and undos keep rowids as they were, and so leave none of the usual signs. */
static void take_edits(Chats *chats)
{
    for (char *id; (id = g_async_queue_try_pop(chats->edited)); g_free(id)) {
        Chat *chat = chat_for(chats, id);
        chat->is_touched = TRUE;
        chat->rows = 0;
        chats->heads_rowid = -1;
        chats->was_edited = TRUE;
    }
}

gboolean chats_update(Chats *chats, gboolean *changed, GError **error)
{
    take_edits(chats);
    guint64 version = 0;
    if (!database_version(chats->database, &version, error)) {
        chats->version = 0;
        return FALSE;
    }
    gboolean is_behind = version != chats->version || chats->was_edited;
    *changed |= is_behind || timestamp_now() >= chats->next_stop;
    if (is_behind && !catch_up(chats, version, FALSE, error))
        return FALSE;

    gint64 started = g_get_monotonic_time();
    if (!chats->needs_review || started < chats->next_review)
        return TRUE;
    *changed = TRUE;
    gboolean reviewed = catch_up(chats, chats->version, TRUE, error);
    gint64 now = g_get_monotonic_time();
    chats->next_review = now + (now - started) * REST_PER_REVIEW;
    chats->needs_review = !reviewed;
    chats->is_in_doubt |= reviewed;
    return reviewed;
}

void chats_report_doubt(Chats *chats, Inventory *inventory)
{
    /* Any session that changed would pass for the explanation, so this waits for a quiet listing.
     */
    if (chats->is_in_doubt && !inventory_added(inventory)->len) {
        inventory_note_write(inventory);
        chats->is_in_doubt = FALSE;
    }
}

/* A fork lists the same children as its original, which is the older. */
static gboolean is_older(const Chat *a, const Chat *b)
{
    if (a->own->created != b->own->created)
        return a->own->created < b->own->created;
    return strcmp(a->id, b->id) < 0;
}

/* Child's id -> the Chat that lists it. */
static GHashTable *find_parents(Chats *chats)
{
    GHashTable *parents = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < chats->all->len; i++) {
        Chat *chat = chats->all->pdata[i];
        for (char **child = chat->children; child && *child; child++) {
            const Chat *other = g_hash_table_lookup(parents, *child);
            if (!other || is_older(chat, other))
                g_hash_table_insert(parents, *child, chat);
        }
    }
    return parents;
}

void chats_list(Chats *chats, Store *store, Inventory *inventory)
{
    g_autoptr(GHashTable) parents = find_parents(chats);
    gint64 now = timestamp_now();
    chats->next_stop = G_MAXINT64;
    for (guint i = 0; i < chats->all->len; i++) {
        Chat *chat = chats->all->pdata[i];
        const Chat *parent = g_hash_table_lookup(parents, chat->id);
        chat_list(chat, &chats->lists, parent ? parent->id : NULL, now, store, inventory);
        if (chat->running_until > now)
            chats->next_stop = MIN(chats->next_stop, chat->running_until);
    }
    if (chats->heads_problem)
        inventory_add_problem(inventory, "%s: %s", GLOBAL_HEADS_KEY, chats->heads_problem);
}
