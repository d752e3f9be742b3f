#include "commits.h"

#include "convofs/base/hash.h"

static const char *const FAMILIES[] = {BUBBLE_PREFIX, CHUNK_PREFIX};

/* The CHAT of PREFIX CHAT:TAIL, for g_free(), or NULL for any other key. */
static char *chat_of(Text key, const char *prefix)
{
    Text id = {0};
    if (text_has_prefix(key, prefix))
        text_split(text_skip(key, strlen(prefix)), ":", &id, NULL);
    return text_dup(id);
}

static gboolean read_marks(Connection *connection, Marks *marks, GError **error)
{
    g_auto(Rows) top = rows_query(
        connection, "SELECT rowid, key FROM cursorDiskKV ORDER BY rowid DESC LIMIT 1", "");
    if (rows_next(&top)) {
        marks->top = rows_integer(&top, 0);
        marks->top_key = hash_string(0, rows_string(&top, 1));
    }
    if (!rows_finish(&top, error))
        return FALSE;
    if (!connection_has(connection, "ItemTable", NULL))
        return TRUE;
    /* The count explains the removal of some state of the window. */
    g_auto(Rows) items = rows_query(
        connection, "SELECT (SELECT max(rowid) FROM ItemTable), count(*) FROM ItemTable", "");
    if (rows_next(&items))
        marks->items = hash_number(rows_integer(&items, 0), rows_integer(&items, 1));
    return rows_finish(&items, error);
}

static gboolean visit_written(const Marks *marks, Connection *connection, ChatVisitor visit,
                              gpointer data, Commit *change, GError **error)
{
    g_auto(Rows) rows = rows_query(
        connection, "SELECT rowid, key FROM cursorDiskKV WHERE rowid >= ?", "i", marks->top);
    while (rows_next(&rows)) {
        Text key = text_of(rows_string(&rows, 1));
        if (rows_integer(&rows, 0) == marks->top) {
            if (hash_string(0, key.data) != marks->top_key)
                *change = COMMIT_RENUMBERED;
            continue;
        }
        for (gsize i = 0; i < G_N_ELEMENTS(FAMILIES); i++) {
            g_autofree char *id = chat_of(key, FAMILIES[i]);
            if (id)
                visit(id, data);
        }
    }
    return rows_finish(&rows, error);
}

gboolean commits_since(Marks *marks, Connection *connection, ChatVisitor visit, gpointer data,
                       Commit *change, GError **error)
{
    Marks now = {.is_set = TRUE};
    if (!read_marks(connection, &now, error))
        return FALSE;
    *change = now.top == marks->top && now.items == marks->items ? COMMIT_NONE : COMMIT_WRITTEN;
    if (!marks->is_set || now.top < marks->top)
        *change = COMMIT_RENUMBERED;
    else if (!visit_written(marks, connection, visit, data, change, error))
        return FALSE;
    *marks = now;
    return TRUE;
}

gboolean commits_visit_all(Connection *connection, ChatVisitor visit, gpointer data, GError **error)
{
    g_autoptr(GString) after = g_string_new(BUBBLE_PREFIX);
    for (;;) {
        g_auto(Rows) rows = rows_query(
            connection, "SELECT min(key) FROM cursorDiskKV WHERE key > ? AND key < 'bubbleId;'",
            "t", text_of_buffer(after));
        if (!rows_next(&rows) || rows_is_null(&rows, 0))
            return rows_finish(&rows, error);
        g_autofree char *id = chat_of(text_of(rows_string(&rows, 0)), BUBBLE_PREFIX);
        if (id) {
            visit(id, data);
            g_string_printf(after, BUBBLE_PREFIX "%s;", id);
        } else {
            text_append(g_string_truncate(after, 0), rows_bytes(&rows, 0));
        }
    }
}

gboolean commits_digest(Connection *connection, const char *id, guint64 *digest, GError **error)
{
    *digest = 0;
    for (gsize i = 0; i < G_N_ELEMENTS(FAMILIES); i++) {
        g_autofree char *prefix = g_strconcat(FAMILIES[i], id, ":", NULL);
        g_auto(Rows) rows = rows_query(
            connection, "SELECT count(*), total(rowid) FROM cursorDiskKV WHERE " KEY_HAS_PREFIX,
            "s", prefix);
        if (rows_next(&rows) && rows_integer(&rows, 0))
            *digest =
                hash_number(hash_number(*digest, rows_integer(&rows, 0)), rows_integer(&rows, 1));
        if (!rows_finish(&rows, error))
            return FALSE;
    }
    return TRUE;
}
