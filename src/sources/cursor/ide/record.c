#include "record.h"

#include "convofs/base/error.h"

static const Token *embedded_at(const Composer *composer, gint64 index, GError **error)
{
    if (index < composer->embedded->len)
        return composer->embedded->pdata[index];
    error_set(error, ESTALE, "the chat became shorter while it was read");
    return NULL;
}

gboolean record_bubble(Connection *connection, const Composer *composer, const Record *record,
                       Arena *arena, const Token **bubble, GError **error)
{
    *bubble = NULL;
    if (record_kind(record) == RECORD_ROW)
        return state_read(connection, record->key, arena, bubble, error);
    if (record_kind(record) != RECORD_EMBEDDED)
        return TRUE;
    *bubble = embedded_at(composer, record->span.offset, error);
    return *bubble != NULL;
}

static const Token *row_at(Connection *connection, gint64 rowid, Arena *arena, GError **error)
{
    g_auto(Rows) rows =
        rows_query(connection, "SELECT value FROM cursorDiskKV WHERE rowid = ?", "i", rowid);
    if (rows_next(&rows))
        return token_parse(arena, text_copy(arena, rows_bytes(&rows, 0)), NULL);
    if (rows_finish(&rows, NULL))
        error_set(error, ESTALE, "a prompt was rewritten while it was read");
    return NULL;
}

const Token *record_prompt(Connection *connection, const Composer *composer, const Record *record,
                           Arena *arena, GError **error)
{
    if (record_kind(record) == RECORD_ROW)
        return row_at(connection, record->partner.offset, arena, error);
    return embedded_at(composer, record->partner.offset, error);
}
