/* Cursor fills the index again from its chats, so an undo may pass over a row that has no room. */
#include "search_index.h"

#include "convofs/base/error.h"

#define CANDIDATES "conversation_search_candidates"

static void delete_shared(ChangeSet *set, const char *table, const char *where, const char *id)
{
    changes_delete_rows(set, table, changes_sql(set, where, "s", id))->is_shared = TRUE;
}

gboolean search_index_remove(Connection *connection, GHashTable *ids, ChangeSet *set,
                             GError **error)
{
    /* An index that keeps no content of its own could not be put back. */
    if (!connection_has(connection, "conversations", "id") ||
        !connection_has(connection, "conversations", "fts_rowid") ||
        !connection_has(connection, "conversation_fts_content", NULL))
        return error_set(error, EROFS, "its schema is not known");
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ids);
    for (gpointer id; g_hash_table_iter_next(&iterator, &id, NULL);) {
        delete_shared(set, "conversation_fts",
                      "rowid IN (SELECT fts_rowid FROM conversations WHERE id = ?)", id);
        delete_shared(set, "conversations", "id = ?", id);
        if (connection_has(connection, CANDIDATES, "id"))
            delete_shared(set, CANDIDATES, "id = ?", id);
    }
    changes_leave(set, "single words in %s, until Cursor next merges that index", set->database);
    return TRUE;
}
