#include "history.h"

#include "convofs/base/error.h"
#include "decode.h"
#include "scan.h"

typedef struct {
    Reader reader;
    GArray *lineage;
    InputPool *pool;
    /* Records come mostly in order, so one open file at a time will do. */
    const Rollout *opened;
    Input *input;
} History;

typedef struct {
    Memo memo;
    GPtrArray *scans; /* one for each segment */
} HistoryMemo;

Reader *history_open(GArray *lineage, InputPool *pool)
{
    History *history = g_new(History, 1);
    *history = (History){.lineage = lineage, .pool = pool};
    return &history->reader;
}

void history_close(Reader *reader)
{
    History *history = (History *)reader;
    g_clear_pointer(&history->input, input_close);
    g_array_unref(history->lineage);
    g_free(history);
}

static Input *open_rollout(History *history, const Rollout *rollout, GError **error)
{
    if (history->opened != rollout || !history->input) {
        g_clear_pointer(&history->input, input_close);
        history->opened = rollout;
        history->input =
            input_open(history->reader.session->store->path, rollout->path, history->pool, error);
    }
    return history->input;
}

static void memo_free(Memo *memo)
{
    g_ptr_array_unref(((HistoryMemo *)memo)->scans);
    g_free(memo);
}

static HistoryMemo *memo_new(void)
{
    HistoryMemo *memo = g_new(HistoryMemo, 1);
    *memo = (HistoryMemo){.memo.free = memo_free,
                          .scans = g_ptr_array_new_with_free_func((GDestroyNotify)scan_free)};
    return memo;
}

/* The scan of the segment at `index`, up to date. Those before it must have been asked for. */
static const Scan *scan_segment(History *history, GPtrArray *scans, guint index, GError **error)
{
    const Segment *segment = &g_array_index(history->lineage, Segment, index);
    Input *input = open_rollout(history, segment->rollout, error);
    if (!input)
        return NULL;
    if (index < scans->len && !scan_can_resume(scans->pdata[index], segment, input))
        g_ptr_array_set_size(scans, (int)index);
    if (index == scans->len)
        g_ptr_array_add(scans, scan_new(segment));
    if (scan_read(scans->pdata[index], input, error))
        return scans->pdata[index];
    g_ptr_array_set_size(scans, (int)index);
    return NULL;
}

gboolean history_outline(Reader *reader, Outline *outline, GError **error)
{
    History *history = (History *)reader;
    if (!outline->memo)
        outline_set_memo(outline, &memo_new()->memo);
    HistoryMemo *memo = (HistoryMemo *)outline->memo;
    memo->memo.cost = 0;
    for (guint i = 0; i < history->lineage->len; i++) {
        const Segment *segment = &g_array_index(history->lineage, Segment, i);
        const Scan *scan = scan_segment(history, memo->scans, i, error);
        if (!scan)
            return FALSE;
        if (segment->lacks_base)
            outline_add(outline,
                        &(Record){.key = segment->rollout->base_id, .kind = ENTRY_MISSING_BASE});
        scan_append(scan, g_str_equal(segment->rollout->thread_id, reader->session->locator),
                    outline);
        memo->memo.cost += scan_cost(scan);
    }
    return TRUE;
}

guint64 history_file_stamp(const Outline *outline, const Rollout *rollout)
{
    const GPtrArray *scans = ((const HistoryMemo *)outline->memo)->scans;
    guint64 stamp = 0;
    for (guint i = 0; i < scans->len && !stamp; i++)
        stamp = scan_file_stamp(scans->pdata[i], rollout);
    return stamp;
}

gboolean history_is_in(const Record *record, const Rollout *rollout)
{
    return text_is((Text){record->key, strcspn(record->key, " ")}, rollout->id);
}

static Input *open_by_id(History *history, Text id, GError **error)
{
    if (history->input && text_is(id, history->opened->id))
        return history->input;
    for (guint i = 0; i < history->lineage->len; i++) {
        const Rollout *rollout = g_array_index(history->lineage, Segment, i).rollout;
        if (text_is(id, rollout->id))
            return open_rollout(history, rollout, error);
    }
    error_set(error, ESTALE, "a file of the session is gone");
    return NULL;
}

/* For a line that was a sound record when it was outlined. */
static const Token *read_again(Input *input, Span span, Arena *arena, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const Token *root = jsonl_read_from(input_text(input), span, arena, &failure);
    if (error_is_bad_record(failure))
        error_set(error, ESTALE, "the file was rewritten while it was read");
    else if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return root;
}

static gboolean decode_lines(Input *input, const Record *record, Step *step, GError **error)
{
    if (record->kind == ENTRY_DAMAGED)
        return jsonl_read_from(input_text(input), record->span, step->arena, error) &&
               error_set(error, EBADMSG, "a field is missing or has the wrong type");
    const Token *root = read_again(input, record->span, step->arena, error);
    const Token *partner = NULL;
    if (!root || (record->partner.length &&
                  !(partner = read_again(input, record->partner, step->arena, error))))
        return FALSE;
    decode_entry(record->kind, root, partner, step);
    return TRUE;
}

gboolean history_decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    if (record->kind == ENTRY_MISSING_BASE)
        return error_set(error, EBADMSG, "the rollout that holds the earlier history is missing");
    Text id = text_of(record->key);
    Text note = {0};
    text_split(id, " ", &id, &note);
    if (record->kind == ENTRY_REPLY_START) {
        step->role = ROLE_ASSISTANT;
        step->time = record->partner.offset;
        step->model = text_copy(step->arena, note);
        return TRUE;
    }
    Input *input = open_by_id((History *)reader, id, error);
    if (!input || !decode_lines(input, record, step, error))
        return FALSE;
    if (record->kind == ENTRY_CALL && note.length)
        step->parts->tool.child_id = text_copy(step->arena, note);
    return TRUE;
}
