#include "families.h"

/* The one family that is known to be only a name space, as in agentKv:checkpoint:CHAT. */
#define AGENT_SPACE "agentKv:"
/* In any other, more second segments than this are ids, and not the names of families. */
#define MAX_INNER_FAMILIES 64

/* Their keys go by content or by workspace, whatever a chat is called. */
static gboolean is_shared(const char *prefix)
{
    return g_str_equal(prefix, AGENT_SPACE "blob:") || g_str_has_prefix(prefix, "inlineDiff");
}

/* A position among the keys that start with `space`. */
typedef struct {
    Connection *connection;
    const char *space;
    GString *from; /* the least key that is still to come */
    gboolean is_done;
} Walk;

/* Moves past the keys that share the first `length` bytes of `key`. */
static void skip_past(Walk *walk, Text key, gsize length)
{
    text_append(g_string_truncate(walk->from, 0), (Text){key.data, length});
    walk->from->str[length - 1]++;
}

/* Passes the next run of keys. Sets `prefix`, for g_free(), if they are a family. */
static gboolean walk_next(Walk *walk, char **prefix, GError **error)
{
    g_autoptr(GString) from = g_string_new_len(walk->from->str, (gssize)walk->from->len);
    g_auto(Rows) rows = rows_query(walk->connection,
                                   "SELECT min(key) FROM cursorDiskKV WHERE key >= ? AND key < x''",
                                   "t", text_of_buffer(from));
    Text key = rows_next(&rows) ? rows_bytes(&rows, 0) : (Text){0};
    walk->is_done = !key.length || !text_has_prefix(key, walk->space);
    if (walk->is_done)
        return rows_finish(&rows, error);
    Text rest = text_skip(key, strlen(walk->space));
    const char *colon = memchr(rest.data, ':', rest.length);
    const char *dot = memrchr(rest.data, '.', rest.length); /* composer.content.HASH */
    if (colon || dot)
        skip_past(walk, key, (gsize)((colon ? colon : dot) - key.data) + 1);
    else
        g_string_append_c(
            g_string_append_len(g_string_truncate(walk->from, 0), key.data, (gssize)key.length),
            '\0');
    if (colon)
        *prefix = g_strndup(key.data, (gsize)(colon - key.data) + 1);
    return TRUE;
}

static gboolean find_within(Connection *connection, const char *space, guint limit,
                            GPtrArray *prefixes, GError **error)
{
    g_autoptr(GString) from = g_string_new(*space ? space : " ");
    Walk walk = {connection, space, from, FALSE};
    for (guint seeks = 0; seeks < limit && !walk.is_done; seeks++) {
        g_autofree char *prefix = NULL;
        if (!walk_next(&walk, &prefix, error))
            return FALSE;
        if (prefix && !is_shared(prefix))
            g_ptr_array_add(prefixes, g_steal_pointer(&prefix));
    }
    return TRUE;
}

/* Whether the last segment is a word, and no chat's id. */
static gboolean names_family(Connection *connection, const char *space, const char *prefix)
{
    Text word = {prefix + strlen(space), strlen(prefix) - strlen(space) - 1};
    g_auto(Rows) chat = rows_query(
        connection, "SELECT 1 FROM cursorDiskKV WHERE key = '" COMPOSER_PREFIX "' || ?", "t", word);
    return g_str_equal(space, AGENT_SPACE) ||
           (strspn(word.data, G_CSET_a_2_z G_CSET_A_2_Z) == word.length && !rows_next(&chat));
}

static gboolean add_inner(Connection *connection, const char *space, GPtrArray *prefixes,
                          GError **error)
{
    static const char *const FLAT[] = {COMPOSER_PREFIX, BUBBLE_PREFIX, CHUNK_PREFIX, NULL};
    g_autoptr(GPtrArray) inner = g_ptr_array_new_with_free_func(g_free);
    if (!g_strv_contains(FLAT, space) &&
        !find_within(connection, space, MAX_INNER_FAMILIES, inner, error))
        return FALSE;
    for (guint i = 0; i < inner->len; i++) {
        if (names_family(connection, space, inner->pdata[i]))
            g_ptr_array_add(prefixes, g_strdup(inner->pdata[i]));
    }
    return TRUE;
}

gboolean families_find(Connection *connection, GPtrArray *prefixes, GError **error)
{
    g_autoptr(GPtrArray) outer = g_ptr_array_new_with_free_func(g_free);
    if (!find_within(connection, "", G_MAXUINT, outer, error))
        return FALSE;
    for (guint i = 0; i < outer->len; i++) {
        if (!g_str_equal(outer->pdata[i], AGENT_SPACE))
            g_ptr_array_add(prefixes, g_strdup(outer->pdata[i]));
        if (!add_inner(connection, outer->pdata[i], prefixes, error))
            return FALSE;
    }
    return TRUE;
}
