#include "../files/promptlog.h"
#include "convofs/base/error.h"
#include "edit.h"

#define PROMPT_LOG "logs.json"

/*
 * The client reads this log whole and writes it back with each prompt. So an entry stays, with its
 * strings turned to spaces: the client offers no prompt of that type, and writes it back at the
 * same length and place, where an undo still finds it.
 */
static void blank_prompt(ChangeSet *set, const char *folder, Text log, const Token *entry)
{
    Text raw = token_raw(entry);
    g_autofree char *blanked = g_memdup2(raw.data, raw.length);
    TOKEN_FOREACH (value, entry) {
        Text string = token_raw(value);
        if (token_type(value) == TOKEN_STRING)
            memset(blanked + (string.data - raw.data) + 1, ' ', string.length - 2);
    }
    changes_overwrite_file(set, folder, PROMPT_LOG, raw.data - log.data, raw, blanked)->is_shared =
        TRUE;
}

static void blank_prompts(const char *folder, const GPtrArray *sessions, ChangeSet *set)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Arena) arena = arena_new();
    g_auto(Fd) fd = file_open_beneath(folder, PROMPT_LOG, &error);
    Text log = {0};
    const Token *entries =
        fd >= 0 && file_read_all(fd, arena, &log, &error) ? token_parse(arena, log, &error) : NULL;
    TOKEN_FOREACH (entry, entries) {
        if (names_session(sessions, arena, token_get(entry, "sessionId")))
            blank_prompt(set, folder, log, entry);
    }
    if (error && error_code(error) != ENOENT)
        changes_leave(set, "any prompts in %s/" PROMPT_LOG ": %s", folder, error->message);
}

static gboolean remove_side_files(const Session *session, const GeminiPlace *place,
                                  const GPtrArray *sessions, ChangeSet *set, GError **error)
{
    const char *id = session->id;
    /* Half-written and unreadable copies of the chat. */
    removal_add_starting(set, place->folder, text_printf(set->arena, "%s.", place->path).data,
                         NULL);
    removal_add(set, place->folder, "logs/session-%s.jsonl", id);
    /* Here any other id could be the name of something else, such as "chats". */
    if (g_uuid_string_is_valid(id)) {
        removal_add(set, place->folder, "chats/%s", id);
        removal_add(set, place->folder, "%s", id);
    }
    g_auto(SavedOutputs) outputs = gemini_outputs(session, place);
    saved_outputs_doom_all(&outputs);
    return saved_outputs_remove(&outputs, (const Session *const *)sessions->pdata, sessions->len,
                                set, error);
}

gboolean gemini_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < sessions->len; i++) {
        const Session *session = sessions->pdata[i];
        g_auto(GeminiPlace) place = gemini_place(session);
        removal_add(set, place.folder, "%s", place.path);
        if (!place.has_side_files)
            changes_leave(set, "any prompt history and side files of %s", session->locator);
        else if (!remove_side_files(session, &place, sessions, set, error))
            return FALSE;
        else if (g_hash_table_add(folders, g_strdup(place.folder)))
            blank_prompts(place.folder, sessions, set);
    }
    return TRUE;
}
