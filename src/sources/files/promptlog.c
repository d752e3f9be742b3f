#include "promptlog.h"

#include "convofs/base/error.h"
#include "jsonl.h"

typedef struct {
    gint64 offset;
    Text line; /* a record and a newline */
} Prompt;

typedef struct {
    const char *member;
    const GPtrArray *sessions;
    Arena *arena;
    GArray *prompts;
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

static gboolean note_prompt(const JsonlEntry *entry, gpointer data)
{
    const Search *search = data;
    if (names_session(search->sessions, entry->arena, token_get(entry->root, search->member))) {
        Prompt prompt = {jsonl_span_of(entry, entry->root).offset,
                         text_printf(search->arena, "%.*s\n", TEXT_ARGS(token_raw(entry->root)))};
        g_array_append_val(search->prompts, prompt);
    }
    return TRUE;
}

static void blank(ChangeSet *set, const char *root, const char *path, const Prompt *prompt)
{
    Text record = {prompt->line.data, prompt->line.length - 1};
    g_autofree char *spaces = g_strnfill(record.length, ' ');
    Change *change = changes_overwrite_file(set, root, path, prompt->offset, record, spaces);
    change->is_shared = TRUE;
    change->undo_by_appending = prompt->line;
}

gboolean prompt_log_blank(ChangeSet *set, const char *root, const char *path, const char *member,
                          const GPtrArray *sessions, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_auto(Fd) fd = file_open_beneath(root, path, &failure);
    if (failure && error_code(failure) != ENOENT)
        changes_leave(set, "any prompts in %s/%s: %s", root, path, failure->message);
    g_autoptr(GArray) prompts = g_array_new(FALSE, FALSE, sizeof(Prompt));
    Search search = {member, sessions, set->arena, prompts};
    if (fd >= 0 && !jsonl_scan_all(readable_of_file(fd), note_prompt, &search, error))
        return FALSE;
    /* An undo runs backwards, and so appends them in the order in which they were typed. */
    for (guint i = prompts->len; i-- > 0;)
        blank(set, root, path, &g_array_index(prompts, Prompt, i));
    return TRUE;
}
