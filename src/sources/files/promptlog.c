#include "promptlog.h"

#include <unistd.h>

#include "convofs/base/error.h"
#include "jsonl.h"

typedef struct {
    gint64 offset;
    Text stored; /* what is overwritten */
    Text line;   /* the record and a newline */
} Prompt;

typedef struct {
    Fd fd;
    const PromptLog *log;
    const GPtrArray *sessions;
    Arena *arena;
    GArray *prompts;
    gint64 previous_end; /* of the entry before; 0 at first */
} Search;

gboolean names_session(const GPtrArray *sessions, Arena *arena, const Token *id)
{
    Text text = token_text(arena, id);
    for (guint i = 0; i < sessions->len; i++) {
        if (text_is(text, ((const Session *)sessions->pdata[i])->id))
            return TRUE;
    }
    return FALSE;
}

static const char *line_ending_at(Fd fd, gint64 offset)
{
    char bytes[2] = {0};
    if (TEMP_FAILURE_RETRY(pread(fd, bytes, sizeof bytes, offset)) > 0 && bytes[0] == '\n')
        return "\n";
    return bytes[0] == '\r' && bytes[1] == '\n' ? "\r\n" : "";
}

static gboolean note_prompt(const JsonlEntry *entry, gpointer data)
{
    Search *search = data;
    gint64 previous_end = search->previous_end;
    search->previous_end = entry->span.offset + entry->span.length;
    if (!names_session(search->sessions, entry->arena, token_get(entry->root, search->log->member)))
        return TRUE;
    Span span = jsonl_span_of(entry, entry->root);
    Text record = token_raw(entry->root);
    /* After a torn record on the same line, the ending is what keeps the next one whole. */
    gboolean joins = search->log->minds_blank_lines &&
                     (!previous_end || *line_ending_at(search->fd, previous_end));
    const char *ending = joins ? line_ending_at(search->fd, span.offset + span.length) : "";
    Prompt prompt = {span.offset, text_printf(search->arena, "%.*s%s", TEXT_ARGS(record), ending),
                     text_printf(search->arena, "%.*s\n", TEXT_ARGS(record))};
    g_array_append_val(search->prompts, prompt);
    return TRUE;
}

static void blank(ChangeSet *set, const char *root, const char *path, const Prompt *prompt)
{
    g_autofree char *spaces = g_strnfill(prompt->stored.length, ' ');
    Change *change =
        changes_overwrite_file(set, root, path, prompt->offset, prompt->stored, spaces);
    change->is_shared = TRUE;
    change->undo_by_appending = prompt->line;
}

gboolean prompt_log_blank(ChangeSet *set, const char *root, const PromptLog *log,
                          const GPtrArray *sessions, GError **error)
{
    const char *path = log->path;
    g_autoptr(GError) failure = NULL;
    g_auto(Fd) fd = file_open_beneath(root, path, &failure);
    if (failure && error_code(failure) != ENOENT)
        changes_leave(set, "any prompts in %s/%s: %s", root, path, failure->message);
    g_autoptr(GArray) prompts = g_array_new(FALSE, FALSE, sizeof(Prompt));
    Search search = {fd, log, sessions, set->arena, prompts, 0};
    if (fd >= 0 && !jsonl_scan_all(readable_of_file(fd), note_prompt, &search, error))
        return FALSE;
    /* An undo runs backwards, and so appends them in the order in which they were typed. */
    for (guint i = prompts->len; i-- > 0;)
        blank(set, root, path, &g_array_index(prompts, Prompt, i));
    return TRUE;
}
