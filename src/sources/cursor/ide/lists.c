#include "lists.h"

#include "composer.h"
#include "convofs/base/error.h"
#include "splicing.h"

/* A shorter id could be a word of some other key, such as that of the sign-in token. */
#define MIN_DISTINCT_ID 20
#define SEGMENT_ENDS "./:"

/* For a list that Cursor has rewritten since: appends each of the entries that it lacks. */
#define APPEND_MISSING                                                                         \
    "WITH given(name, path, id, entries, fallback) AS (VALUES (?, ?, ?, ?, ?)),"               \
    " list(json) AS (SELECT coalesce((SELECT CAST(value AS TEXT) FROM ItemTable"               \
    "  WHERE key = name), fallback) FROM given),"                                              \
    " present(entry) AS (SELECT each.value FROM given, list, json_each(list.json, given.path)" \
    "  AS each),"                                                                              \
    " merged(entry) AS (SELECT entry FROM present UNION ALL"                                   \
    "  SELECT each.value FROM given, json_each(entries) AS each"                               \
    "  WHERE coalesce(json_extract(each.value, given.id), each.value) NOT IN"                  \
    "   (SELECT coalesce(json_extract(entry, given.id), entry) FROM present))"                 \
    " REPLACE INTO ItemTable (key, value)"                                                     \
    " SELECT name, json_set(json, path, json((SELECT json_group_array(json(entry))"            \
    "  FROM merged))) FROM given, list"                                                        \
    " WHERE json_type(json, path) = 'array' OR fallback IS NOT NULL"

typedef struct {
    const char *key;
    const char *array;
    const char *id;
    gboolean holds_chats; /* so an undo makes the list again if need be */
} List;

static const List LISTS[] = {
    {GLOBAL_HEADS_KEY, "allComposers", "composerId", FALSE},
    {WORKSPACE_HEADS_KEY, "allComposers", "composerId", FALSE},
    {TABS_KEY, "tabs", "tabId", TRUE},
};

typedef struct {
    Connection *connection;
    GHashTable *ids;
    ChangeSet *set;
    Arena *arena;
} Removal;

static gboolean is_doomed_id(const Token *value, gpointer data)
{
    const Removal *removal = data;
    return token_type(value) == TOKEN_STRING &&
           g_hash_table_contains(removal->ids, token_text(removal->arena, value).data);
}

static gboolean is_doomed_view(const Token *member, gpointer data)
{
    const Removal *removal = data;
    Text name = token_text(removal->arena, token_key(member));
    return text_has_prefix(name, VIEW_PREFIX) &&
           g_hash_table_contains(removal->ids, name.data + strlen(VIEW_PREFIX));
}

/* A value that cannot be parsed is never changed. */
static gboolean read_item(const Removal *removal, const char *key, StateRow *row, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (state_read_row(removal->connection, ITEM_TABLE, key, removal->arena, row, &failure))
        return TRUE;
    if (error_code(failure) != EBADMSG)
        return error_set(error, error_code(failure), "%s: %s", key, failure->message);
    changes_leave(removal->set, "anything in %s of %s, which is damaged", key,
                  removal->set->database);
    return TRUE;
}

/* Returns those that it removes, as a JSON array. */
static Text remove_entries(Removal *removal, const List *list, const Token *entries,
                           Splices *splices)
{
    g_autoptr(GHashTable) doomed = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) removed = g_string_new(NULL);
    guint index = 0;
    TOKEN_FOREACH (entry, entries) {
        if (list->holds_chats
                ? !g_hash_table_contains(removal->ids, tab_id(removal->arena, entry, index++))
                : !is_doomed_id(token_get(entry, list->id), removal))
            continue;
        g_hash_table_add(doomed, (gpointer)entry);
        text_append(g_string_append(removed, removed->len ? "," : ""), token_raw(entry));
    }
    splices_remove_items(splices, entries, token_is_among, doomed);
    return text_printf(removal->arena, "[%s]", removed->str);
}

/* Beside its entries, a list has the ids of the chats that are selected or were in focus. */
static void edit_list(Removal *removal, const List *list, const StateRow *row)
{
    ChangeSet *set = removal->set;
    g_auto(Splices) splices = row_splices_start(set, row);
    Text removed = remove_entries(removal, list, token_get(row->value, list->array), &splices);
    splices_remove_items(&splices, row->value, is_doomed_id, removal);
    TOKEN_FOREACH (member, row->value) {
        if (token_type(member) == TOKEN_ARRAY)
            splices_remove_items(&splices, member, is_doomed_id, removal);
    }
    Change *change = row_splices_finish(set, row, &splices);
    if (!change)
        return;
    change->is_shared = TRUE;
    if (!text_is(removed, "[]"))
        change->undo_instead = changes_sql(set, APPEND_MISSING, "sttts", list->key,
                                           text_printf(removal->arena, "$.%s", list->array),
                                           text_printf(removal->arena, "$.%s", list->id), removed,
                                           list->holds_chats ? "{}" : NULL);
}

static gboolean edit_pane(Removal *removal, const char *key, GError **error)
{
    StateRow row;
    if (!read_item(removal, key, &row, error))
        return FALSE;
    g_auto(Splices) splices = row_splices_start(removal->set, &row);
    if (token_type(row.value) == TOKEN_OBJECT &&
        splices_remove_items(&splices, row.value, is_doomed_view, removal))
        row_splices_finish(removal->set, &row, &splices)->is_shared = TRUE;
    return TRUE;
}

static gboolean embeds_id(const char *key, GHashTable *ids)
{
    g_auto(GStrv) segments = g_strsplit_set(key, SEGMENT_ENDS, -1);
    for (char **segment = segments; *segment; segment++) {
        if (strlen(*segment) >= MIN_DISTINCT_ID && strpbrk(*segment, G_CSET_DIGITS) &&
            g_hash_table_contains(ids, *segment))
            return TRUE;
    }
    return FALSE;
}

static gboolean edit_window_state(Removal *removal, GError **error)
{
    g_auto(Rows) rows =
        rows_query(removal->connection, "SELECT key FROM ItemTable WHERE key NOT NULL", "");
    while (rows_next(&rows)) {
        const char *key = rows_string(&rows, 0);
        if (embeds_id(key, removal->ids))
            row_delete(removal->set, ITEM_TABLE, key)->is_shared = TRUE;
        else if (g_str_has_prefix(key, PANE_PREFIX) && !edit_pane(removal, key, error))
            return FALSE;
    }
    return rows_finish(&rows, error);
}

static void delete_heads(const Removal *removal, const char *table)
{
    if (!connection_has(removal->connection, table, "composerId"))
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, removal->ids);
    for (gpointer id; g_hash_table_iter_next(&iterator, &id, NULL);)
        changes_delete_rows(removal->set, table,
                            changes_sql(removal->set, "composerId = ?", "s", (const char *)id));
}

gboolean lists_remove(Connection *connection, GHashTable *ids, ChangeSet *set, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Removal removal = {connection, ids, set, arena};
    delete_heads(&removal, "composerHeaders");
    delete_heads(&removal, "remoteAgentHeaders");
    for (gsize i = 0; i < G_N_ELEMENTS(LISTS); i++) {
        StateRow row;
        if (!read_item(&removal, LISTS[i].key, &row, error))
            return FALSE;
        edit_list(&removal, &LISTS[i], &row);
    }
    return !connection_has(connection, ITEM_TABLE, NULL) || edit_window_state(&removal, error);
}
