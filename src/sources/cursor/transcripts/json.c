/*
 * A record is one line. Where a transcript has tool results, the lines that follow a reply and
 * answer it are that record's partner.
 */
#include "../common/message.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "dialect.h"

#define TAIL_BYTES 1024
#define MAX_DAMAGED_AT_START 8

enum {
    LINE_OTHER,
    LINE_REPLY,
    LINE_FAILURE,
};

static gboolean is_event(const Token *line, const char *type)
{
    return token_is(token_get(line, "type"), type) && !token_get(line, "role");
}

static gboolean is_failure(const Token *line)
{
    const Token *status = token_get(line, "status");
    return is_event(line, "error") ||
           (is_event(line, "turn_ended") && status && !token_is(status, "success"));
}

static gboolean is_bookkeeping(const Token *line)
{
    return !is_failure(line) && (is_event(line, "turn_ended") || is_event(line, "metadata"));
}

/* Other agents' messages carry a `type`, or keep their role and content side by side. */
static gboolean is_cursor_line(const Token *line)
{
    if (token_get(line, "type"))
        return is_event(line, "turn_ended") ||
               (is_event(line, "error") && token_get(line, "error"));
    return message_speaker(line) != SPEAKER_NONE && token_get(line, "message.content");
}

typedef struct {
    guint passed_over;
    gboolean is_transcript;
} Verdict;

static gboolean judge_line(const JsonlEntry *entry, gpointer data)
{
    Verdict *verdict = data;
    verdict->is_transcript = is_cursor_line(entry->root);
    return (!entry->root || is_event(entry->root, "metadata")) &&
           ++verdict->passed_over < MAX_DAMAGED_AT_START;
}

static gboolean recognise(Fd fd)
{
    JsonlProgress start = {0};
    Verdict verdict = {0};
    return jsonl_scan(fd, &start, judge_line, &verdict, NULL) && verdict.is_transcript;
}

static gboolean join_answer(Record *reply, const JsonlEntry *entry)
{
    if (!reply || reply->kind != LINE_REPLY)
        return FALSE;
    gint64 start = reply->partner.length ? reply->partner.offset : entry->span.offset;
    gint64 length = entry->span.offset + entry->span.length - start;
    if (length > (gint64)LIMIT_RECORD_BYTES)
        return FALSE;
    reply->partner = (Span){start, length};
    reply->stamp = hash_number(reply->stamp, entry->hash);
    return TRUE;
}

static gboolean outline_line(const JsonlEntry *entry, gpointer data)
{
    Scan *scan = data;
    Speaker speaker = message_speaker(entry->root);
    if (is_bookkeeping(entry->root) ||
        (speaker == SPEAKER_TOOL && join_answer(scan_last(scan), entry)))
        return TRUE;
    Record record = {.span = entry->span, .stamp = entry->hash, .kind = LINE_OTHER};
    if (speaker == SPEAKER_ASSISTANT)
        record.kind = LINE_REPLY;
    else if (is_failure(entry->root) && scan_last(scan))
        record.kind = LINE_FAILURE;
    g_array_append_val(scan->records, record);
    return scan->records->len < scan->limit;
}

static gboolean scan_lines(Fd fd, Scan *scan, GError **error)
{
    return jsonl_scan(fd, &scan->progress, outline_line, scan, error);
}

typedef struct {
    gint64 end;
    Arena *arena;
    Fd fd;
    GPtrArray *answers;
} Gathering;

static gboolean gather_answer(const JsonlEntry *entry, gpointer data)
{
    const Gathering *gathering = data;
    if (message_speaker(entry->root) == SPEAKER_TOOL) {
        /* The entry's own tokens end with this call. */
        const Token *answer = jsonl_read(gathering->fd, entry->span, gathering->arena, NULL);
        g_ptr_array_add(gathering->answers, (gpointer)answer);
    }
    return entry->span.offset + entry->span.length < gathering->end;
}

static void decode_failure(const Token *line, Step *step)
{
    const Token *reason = token_get(line, "error");
    Text text = token_text(
        step->arena, token_type(reason) == TOKEN_OBJECT ? token_get(reason, "message") : reason);
    Text status =
        token_text(step->arena, token_get(line, token_get(line, "status") ? "status" : "type"));
    if (!step_add_text(step, PART_NOTICE, text))
        step_add_text(step, PART_NOTICE,
                      text_printf(step->arena, "The turn ended: %s", status.data));
}

static gboolean decode(Fd fd, const Record *record, Step *step, GError **error)
{
    const Token *line = jsonl_read(fd, record->span, step->arena, error);
    if (!line)
        return FALSE;
    if (is_failure(line)) {
        /* It stands in for the reply, unless nobody has spoken yet. */
        step->role = record->kind == LINE_FAILURE ? ROLE_ASSISTANT : ROLE_NONE;
        decode_failure(line, step);
        return TRUE;
    }
    g_autoptr(GPtrArray) answers = g_ptr_array_new();
    JsonlProgress from = {.offset = record->partner.offset};
    Gathering gathering = {from.offset + record->partner.length, step->arena, fd, answers};
    if (record->partner.length && !jsonl_scan(fd, &from, gather_answer, &gathering, error))
        return FALSE;
    message_decode(step, MESSAGE_ABRIDGED, line, answers);
    return TRUE;
}

static gboolean is_work(const Token *block, gpointer unused G_GNUC_UNUSED)
{
    return message_block_is_work(block);
}

static gboolean is_only_work(const Token *line)
{
    TOKEN_FOREACH (block, message_content(line)) {
        if (!message_block_is_work(block))
            return FALSE;
    }
    return token_type(message_content(line)) == TOKEN_ARRAY;
}

typedef struct {
    FileEdit *edit;
    gint64 end;
} Dropping;

static gboolean drop_answer(const JsonlEntry *entry, gpointer data)
{
    const Dropping *dropping = data;
    if (message_speaker(entry->root) == SPEAKER_TOOL)
        file_edit_drop(dropping->edit, entry->span);
    return entry->span.offset + entry->span.length < dropping->end;
}

/* The first line of a reply stays even if nothing is left in it, and holds the reply's number. */
static gboolean strip(FileEdit *edit, const Outline *outline, guint index, Arena *arena,
                      GError **error)
{
    const Record *record = outline_record(outline, index);
    const Token *line = jsonl_read(edit->fd, record->span, arena, error);
    if (!line)
        return FALSE;
    Splices *splices = file_edit_at(edit, line, record->span);
    if (message_speaker(line) == SPEAKER_TOOL) {
        /* An answer to nothing reads as a reply, and an empty one of the user's would not. */
        splices_replace(splices, token_get(line, "role"), TEXT("\"assistant\""));
        splices_replace(splices, message_content(line), TEXT("[]"));
    } else if (is_only_work(line) && index && record[-1].kind == LINE_REPLY) {
        file_edit_drop(edit, record->span);
    } else {
        splices_remove_items(splices, message_content(line), is_work, NULL);
    }
    JsonlProgress from = {.offset = record->partner.offset};
    Dropping dropping = {edit, from.offset + record->partner.length};
    return !record->partner.length || jsonl_scan(edit->fd, &from, drop_answer, &dropping, error);
}

static gboolean note_ending(const JsonlEntry *entry, gpointer has_ended)
{
    *(gboolean *)has_ended = is_event(entry->root, "turn_ended");
    return TRUE;
}

gboolean json_transcript_has_ended(Fd fd)
{
    gboolean has_ended = FALSE;
    return jsonl_scan_tail(fd, TAIL_BYTES, note_ending, &has_ended, NULL) && has_ended;
}

const Dialect json_dialect = {recognise, scan_lines, decode, strip};
