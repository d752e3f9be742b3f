/*
 * Which sub-agents must outlive their parent. A fork lists the same ones as its original, and says
 * so nowhere but in its own row. Some forks are themselves flagged as sub-agents of the original,
 * which does not list them.
 */
#include "composer.h"
#include "convofs/base/error.h"
#include "edit.h"
#include "store.h"

typedef struct {
    GHashTable *doomed;
    GHashTable *spared;
    GHashTable *keep_lists; /* the doomed chats that have a list of sub-agents */
    GHashTable *listed;     /* what doomed chats list */
    GHashTable *parents;    /* doomed chat -> the parent that it names */
} Claims;

static GHashTable *string_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static void note_chat(Claims *claims, const char *id, Arena *arena, const Token *document)
{
    gboolean is_doomed = g_hash_table_contains(claims->doomed, id);
    g_auto(GStrv) children = composer_children(arena, document);
    for (char **child = children; *child; child++) {
        if (g_hash_table_contains(claims->doomed, *child))
            g_hash_table_add(is_doomed ? claims->listed : claims->spared, g_strdup(*child));
    }
    if (!is_doomed)
        return;
    if (token_type(token_get(document, "subagentComposerIds")) == TOKEN_ARRAY)
        g_hash_table_add(claims->keep_lists, g_strdup(id));
    char *parent = token_dup(arena, token_get(document, "subagentInfo.parentComposerId"));
    if (parent)
        g_hash_table_insert(claims->parents, g_strdup(id), parent);
}

static gboolean find_keys(Database *database, GPtrArray *keys, GError **error)
{
    g_autoptr(Snapshot) snapshot = database_snapshot(database, error);
    if (!snapshot || !connection_has(snapshot, CHAT_TABLE, NULL))
        return snapshot != NULL;
    g_auto(Rows) rows = rows_query(snapshot, "SELECT key FROM cursorDiskKV WHERE " KEY_HAS_PREFIX,
                                   "s", COMPOSER_PREFIX);
    while (rows_next(&rows))
        g_ptr_array_add(keys, g_strdup(rows_string(&rows, 0)));
    return rows_finish(&rows, error);
}

/* A row that cannot be parsed claims nothing: Cursor cannot open it either. */
static gboolean read_chats(Claims *claims, Database *database, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    if (!find_keys(database, keys, error))
        return FALSE;
    for (guint i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i];
        const Token *document = NULL;
        g_autoptr(GError) failure = NULL;
        g_autoptr(Snapshot) snapshot = database_snapshot(database, &failure);
        if ((!snapshot || !state_read(snapshot, key, arena, &document, &failure)) &&
            error_code(failure) != EBADMSG)
            return error_set(error, error_code(failure), "%s: %s", key, failure->message);
        note_chat(claims, key + strlen(COMPOSER_PREFIX), arena, document);
        arena_reset(arena);
    }
    return TRUE;
}

static void spare_if_disowned(gpointer id, gpointer parent, gpointer data)
{
    const Claims *claims = data;
    if (g_hash_table_contains(claims->keep_lists, parent) &&
        !g_hash_table_contains(claims->listed, id))
        g_hash_table_add(claims->spared, g_strdup(id));
}

gboolean ide_find_spared(Store *store, GHashTable *doomed, GHashTable *spared, GError **error)
{
    g_autoptr(GHashTable) keep_lists = string_table_new(NULL);
    g_autoptr(GHashTable) listed = string_table_new(NULL);
    g_autoptr(GHashTable) parents = string_table_new(g_free);
    Claims claims = {doomed, spared, keep_lists, listed, parents};
    if (!read_chats(&claims, ((IdeStore *)store)->database, error))
        return FALSE;
    g_hash_table_foreach(parents, spare_if_disowned, &claims);
    return TRUE;
}
