/*
 * A record is one message: its key is the id, and its span starts at the sequence number (version
 * 2) or the time (version 1). Values are fetched one row at a time, so that one past the size limit
 * costs only itself.
 */
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "tables.h"
#include "undo.h"

enum {
    RECORD_MESSAGE,
    RECORD_UNREADABLE_UNDO,
};

/* Each of these gives a message's id, place and time, and the count and times of its parts. */
#define OUTLINE(table, place, parts, condition)                                               \
    "SELECT m.id, m." place ", m.time_updated, count(p.time_updated), total(p.time_updated)," \
    " max(p.time_updated) FROM " table " m LEFT JOIN " parts " p ON p.message_id = m.id"      \
    " WHERE m.session_id = ?" condition
#define V1_ORDER " GROUP BY m.time_created, m.id ORDER BY m.time_created, m.id"
#define V2_ORDER " AND m." IS_SHOWN " GROUP BY m.seq ORDER BY m.seq"

static const char *outline_sql(Connection *connection, const Session *session)
{
    if (session->variant == GENERATION_1)
        return OUTLINE("message", "time_created", "part", V1_ORDER);
    if (connection_has(connection, "session_part", "ordinal"))
        return OUTLINE("session_message", "seq", "session_part", V2_ORDER);
    return "SELECT id, seq, time_updated, 0, 0, 0 FROM session_message"
           " WHERE session_id = ? AND " IS_SHOWN " ORDER BY seq";
}

static SideFiles *side_files_of(const Session *session)
{
    return ((DatabaseStore *)session->store)->side_files;
}

static gboolean read_undo(Connection *connection, const Session *session, Arena *arena, Undo *undo,
                          GError **error)
{
    g_auto(Rows) rows = schema_query_session(connection, session, "revert");
    if (rows_next(&rows) && rows_bytes(&rows, 0).length && !text_is(rows_bytes(&rows, 0), "null"))
        *undo = undo_of(arena, token_parse_object(arena, rows_bytes(&rows, 0), &rows.error));
    return rows_finish(&rows, error);
}

static gint64 count_kept_parts(Connection *connection, const Session *session, const Undo *undo,
                               const char *message_id)
{
    if (session->variant != GENERATION_1 || !undo_splits(undo, message_id))
        return 0;
    g_auto(Rows) rows =
        rows_query(connection, "SELECT count(*) FROM part WHERE message_id = ? AND id < ?", "st",
                   message_id, undo->part_id);
    return rows_next(&rows) ? rows_integer(&rows, 0) : 0;
}

/* The message written last may be written again within the millisecond, which its time hides. */
typedef struct {
    gint64 time;
    guint first_record;
} Latest;

static gboolean outline_messages(Connection *connection, const Session *session, Undo *undo,
                                 Outline *outline, GError **error)
{
    guint64 seed = hash_number(side_files_stamp(side_files_of(session), session->id),
                               (guint64)session->variant);
    Latest latest = {G_MININT64, 0};
    g_auto(Rows) rows =
        rows_query(connection, outline_sql(connection, session), "s", session->locator);
    while (rows_next(&rows)) {
        const char *id = rows_string(&rows, 0);
        gint64 marks[] = {rows_integer(&rows, 2), rows_integer(&rows, 3), rows_integer(&rows, 4)};
        gint64 written = MAX(marks[0], rows_integer(&rows, 5));
        if (written >= latest.time)
            latest = (Latest){written, outline->records->len};
        Record record = {.key = id,
                         .span = {rows_integer(&rows, 1), 0},
                         .stamp = hash_bytes(seed, marks, sizeof marks)};
        undo_add_message(undo, outline, record, count_kept_parts(connection, session, undo, id));
    }
    if (outline->records->len)
        g_array_index(outline->records, Record, latest.first_record).stamp ^= session->stamp;
    return rows_finish(&rows, error);
}

gboolean tables_outline(Connection *connection, const Session *session, Outline *outline,
                        GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) failure = NULL;
    Undo undo = {0};
    if (!read_undo(connection, session, arena, &undo, &failure) && !error_is_bad_record(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!outline_messages(connection, session, &undo, outline, error))
        return FALSE;
    if (failure)
        outline_add(outline, &(Record){.key = "revert", .kind = RECORD_UNREADABLE_UNDO});
    return TRUE;
}

static void note_gone(Decoder *decoder)
{
    GError *failure = NULL;
    error_set(&failure, ESTALE, "a message is no longer there");
    decoder_note(decoder, failure);
}

static void add_v1_part(MessageV1 *message, gint64 rowid)
{
    Decoder *decoder = message->decoder;
    g_auto(Rows) rows =
        rows_query(decoder->connection, "SELECT data FROM part WHERE rowid = ?", "i", rowid);
    const Token *part = schema_parse_row(&rows, decoder->step->arena);
    if (part)
        message_v1_add_part(message, part);
    decoder_note(decoder, g_steal_pointer(&rows.error));
}

static void decode_v1(Decoder *decoder, const Record *record)
{
    g_auto(Rows) row =
        rows_query(decoder->connection, "SELECT data FROM message WHERE id = ?", "s", record->key);
    const Token *info = schema_parse_row(&row, decoder->step->arena);
    if (!info && !row.error) {
        note_gone(decoder);
        return;
    }
    decoder_note(decoder, g_steal_pointer(&row.error));
    MessageV1 message = message_v1_begin(decoder, record, info);

    g_auto(Rows) parts =
        rows_query(decoder->connection, "SELECT rowid FROM part WHERE message_id = ? ORDER BY id",
                   "s", record->key);
    for (gint64 position = 0; rows_next(&parts); position++) {
        if (undo_record_has_part(record, position))
            add_v1_part(&message, rows_integer(&parts, 0));
    }
    decoder_note(decoder, g_steal_pointer(&parts.error));
    message_v1_end(&message);
}

static void decode_v2(Decoder *decoder, const Record *record)
{
    g_auto(Rows) head =
        rows_query(decoder->connection, "SELECT type, rowid FROM session_message WHERE id = ?", "s",
                   record->key);
    if (!rows_next(&head)) {
        decoder_note(decoder, g_steal_pointer(&head.error));
        note_gone(decoder);
        return;
    }
    g_auto(Rows) row =
        rows_query(decoder->connection, "SELECT data FROM session_message WHERE rowid = ?", "i",
                   rows_integer(&head, 1));
    const Token *data = schema_parse_row(&row, decoder->step->arena);
    decoder_note(decoder, g_steal_pointer(&row.error));
    message_v2_decode(decoder, record, rows_bytes(&head, 0), data);
}

gboolean tables_decode(Connection *connection, const Session *session, const Record *record,
                       Step *step, GError **error)
{
    if (record->kind == RECORD_UNREADABLE_UNDO)
        return error_set(error, EBADMSG, "an undo cannot be read, so no turn is marked as undone");
    if (!record->key)
        return error_set(error, EBADMSG, "a message has no id");
    Decoder decoder = {step, session, side_files_of(session), connection, NULL};
    if (session->variant == GENERATION_1)
        decode_v1(&decoder, record);
    else
        decode_v2(&decoder, record);
    return decoder_finish(&decoder, error);
}
