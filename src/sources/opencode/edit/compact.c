/* Adds the rows that the client's own compaction would, with our summary in them. */
#include <jansson.h>

#include "convofs/base/error.h"
#include "database.h"

#define ID_TIME_MASK G_GUINT64_CONSTANT(0xFFFFFFFFFFFF)
#define ID_RANDOM_LENGTH 14

typedef struct {
    Draft draft;
    const Compacting *request;
    const char *session_id;
    const char *first_kept; /* a message's id, or NULL */
    gint64 time;
    guint ids_made;
} Compaction;

/* As the client makes them: the time and a count in 48 bits, and then some chance. */
static const char *new_id(Compaction *compaction, const char *prefix)
{
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *chance = g_compute_checksum_for_string(G_CHECKSUM_SHA1, uuid, -1);
    guint64 order = (((guint64)compaction->time << 12) + ++compaction->ids_made) & ID_TIME_MASK;
    return text_printf(compaction->draft.set->arena, "%s_%012" G_GINT64_MODIFIER "x%.*s", prefix,
                       order, ID_RANDOM_LENGTH, chance)
        .data;
}

/* Takes `value`. */
static Text dump(const Compaction *compaction, json_t *value)
{
    g_autofree char *json = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return text_copy(compaction->draft.set->arena, text_of(json));
}

/* A message that came after the outline was made would be in neither the summary nor the tail. */
static void require_no_new_message(const Compaction *compaction, const char *table_and_condition)
{
    ChangeSet *set = compaction->draft.set;
    g_autofree char *sql =
        g_strdup_printf("SELECT 1 WHERE (SELECT count(*) FROM %s) = ?", table_and_condition);
    changes_require(set, changes_sql(set, sql, "si", compaction->session_id,
                                     (gint64)compaction->request->outline->records->len));
}

/* Takes `info` and `part`. */
static const char *insert_v1_message(Compaction *compaction, json_t *info, json_t *part)
{
    ChangeSet *set = compaction->draft.set;
    const char *id = new_id(compaction, "msg");
    gint64 time = compaction->time;
    changes_insert_row(
        set, "message",
        changes_sql(set, "(id, session_id, time_created, time_updated, data) VALUES (?,?,?,?,?)",
                    "ssiit", id, compaction->session_id, time, time, dump(compaction, info)));
    changes_insert_row(set, "part",
                       changes_sql(set,
                                   "(id, message_id, session_id, time_created, time_updated, data)"
                                   " VALUES (?,?,?,?,?,?)",
                                   "sssiit", new_id(compaction, "prt"), id, compaction->session_id,
                                   time, time, dump(compaction, part)));
    return id;
}

/* What the client goes on with. */
typedef struct {
    const char *agent;
    const char *provider;
    const char *model;
} Settings;

static gboolean read_settings(const Compaction *compaction, Settings *settings, GError **error)
{
    Arena *kept = compaction->draft.set->arena;
    const Outline *outline = compaction->request->outline;
    g_autoptr(Arena) arena = arena_new();
    for (guint i = outline->records->len; i-- > 0; arena_reset(arena)) {
        g_auto(Rows) row =
            rows_query(compaction->draft.snapshot, "SELECT data FROM message WHERE id = ?", "s",
                       outline_record(outline, i)->key);
        const Token *info = schema_parse_row(&row, arena);
        const Token *model = token_get(info, "model");
        *settings = (Settings){token_text(kept, token_get(info, "agent")).data,
                               token_text(kept, token_get(model, "providerID")).data,
                               token_text(kept, token_get(model, "modelID")).data};
        if (*settings->agent && *settings->provider && *settings->model)
            return TRUE;
    }
    return error_set(error, EROFS, "no prompt names the agent and model to go on with");
}

/* A request, and the reply that holds the summary. */
static gboolean describe_v1(Compaction *compaction, GError **error)
{
    const Session *session = compaction->request->session;
    const Outline *outline = compaction->request->outline;
    Text summary = compaction->request->summary;
    Settings settings = {0};
    if (!read_settings(compaction, &settings, error))
        return FALSE;
    gint64 latest = outline_record(outline, outline->records->len - 1)->span.offset;
    json_int_t time = compaction->time = MAX(compaction->time, timestamp_checked(latest) + 1);
    const char *directory = session->directory ? session->directory : "";
    require_no_new_message(compaction, "message WHERE session_id = ?");
    const char *request =
        insert_v1_message(compaction,
                          json_pack("{ss s{sI} ss s{ss ss}}", "role", "user", "time", "created",
                                    time, "agent", settings.agent, "model", "providerID",
                                    settings.provider, "modelID", settings.model),
                          json_pack("{ss sb ss*}", "type", "compaction", "auto", FALSE,
                                    "tail_start_id", compaction->first_kept));
    insert_v1_message(
        compaction,
        json_pack("{ss ss ss ss sb s{ss ss} si s{si si si s{si si}} ss ss s{sI sI} ss}", "role",
                  "assistant", "parentID", request, "mode", "compaction", "agent", "compaction",
                  "summary", TRUE, "path", "cwd", directory, "root",
                  session->checkout ? session->checkout : directory, "cost", 0, "tokens", "input",
                  0, "output", 0, "reasoning", 0, "cache", "read", 0, "write", 0, "modelID",
                  settings.model, "providerID", settings.provider, "time", "created", time,
                  "completed", time, "finish", "stop"),
        json_pack("{ss ss% s{sI sI}}", "type", "text", "text", summary.data, summary.length, "time",
                  "start", time, "end", time));
    return TRUE;
}

/* Messages are numbered from the session's counter of events. */
static gboolean take_sequence(const Compaction *compaction, gint64 *sequence, GError **error)
{
    ChangeSet *set = compaction->draft.set;
    const char *id = compaction->session_id;
    g_auto(Rows) rows = rows_query(compaction->draft.snapshot,
                                   "SELECT seq, (SELECT max(seq) FROM session_message WHERE"
                                   " session_id = ?1) FROM event_sequence WHERE aggregate_id = ?1",
                                   "s", id);
    if (!rows_next(&rows))
        return rows_finish(&rows, error) &&
               error_set(error, EROFS, "OpenCode has lost its count of the session's events");
    gint64 counter = rows_integer(&rows, 0);
    *sequence = MIN(MAX(counter, rows_integer(&rows, 1)), G_MAXINT64 - 1) + 1;
    changes_require(
        set, changes_sql(set, "SELECT 1 FROM event_sequence WHERE aggregate_id = ? AND seq = ?",
                         "si", id, counter));
    changes_update_rows(set, "event_sequence", changes_sql(set, "seq = ?", "i", *sequence),
                        changes_sql(set, "aggregate_id = ?", "s", id))
        ->is_shared = TRUE;
    return TRUE;
}

/* Changes to the instructions reach the model as messages, which it no longer sees after this. */
static void restart_instructions(const Compaction *compaction, gint64 sequence)
{
    ChangeSet *set = compaction->draft.set;
    if (connection_has(compaction->draft.snapshot, "instruction_state", "epoch_start"))
        changes_update_rows(
            set, "instruction_state",
            changes_sql(set, "epoch_start = ?, through_seq = ?, initial_values = current_values",
                        "ii", sequence, sequence),
            changes_sql(set, "session_id = ?", "s", compaction->session_id));
}

static gboolean describe_v2(Compaction *compaction, GError **error)
{
    ChangeSet *set = compaction->draft.set;
    Text summary = compaction->request->summary;
    gint64 time = compaction->time;
    gint64 sequence = 0;
    require_no_new_message(compaction, "session_message WHERE session_id = ? AND " IS_SHOWN);
    if (!take_sequence(compaction, &sequence, error))
        return FALSE;
    json_t *data =
        json_pack("{s{ss*} s{sI} ss ss ss%}", "metadata", "keepID", compaction->first_kept, "time",
                  "created", (json_int_t)time, "status", "completed", "reason", "manual", "summary",
                  summary.data, summary.length);
    changes_insert_row(set, "session_message",
                       changes_sql(set,
                                   "(id, session_id, type, seq, time_created, time_updated, data)"
                                   " VALUES (?,?,'compaction',?,?,?,?)",
                                   "ssiiit", new_id(compaction, "msg"), compaction->session_id,
                                   sequence, time, time, dump(compaction, data)));
    restart_instructions(compaction, sequence);
    return TRUE;
}

gboolean tables_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error)
{
    const Session *session = compacting->session;
    const Outline *outline = compacting->outline;
    gboolean keeps_any = compacting->first_kept < outline->records->len;
    Compaction compaction = {
        .request = compacting,
        .session_id = session->locator,
        .first_kept = keeps_any ? outline_record(outline, compacting->first_kept)->key : NULL,
        .time = timestamp_now(),
    };
    if (session->variant == GENERATION_PREVIEW)
        return error_set(error, EROFS, "convofs cannot compact for a preview of OpenCode 2");
    gboolean ok =
        draft_start(&compaction.draft, session->store, set, error) &&
        (session->variant == GENERATION_1 ? describe_v1 : describe_v2)(&compaction, error);
    draft_clear(&compaction.draft);
    return ok;
}
