#include "edit.h"

/* Taken from the path, so that nothing in a transcript can select another session's files. */
static char *main_id_in(const char *path)
{
    g_autofree char *stem = g_strndup(path, strcspn(path, "/"));
    if (claude_is_session_name(path))
        stem[strlen(stem) - strlen(CLAUDE_SUFFIX)] = '\0';
    return g_uuid_string_is_valid(stem) ? g_steal_pointer(&stem) : NULL;
}

ClaudePlace claude_place(const Session *session)
{
    ClaudePlace place = {.folder = claude_project_folder(session->locator)};
    place.path = path_below(session->locator, place.folder);
    place.main_id = main_id_in(place.path);
    g_autofree char *projects = g_path_get_dirname(place.folder);
    if (g_str_equal(path_name(projects), "projects"))
        place.root = g_path_get_dirname(projects);
    return place;
}

void claude_place_clear(ClaudePlace *place)
{
    g_free(place->folder);
    g_free(place->main_id);
    g_free(place->root);
}

gboolean claude_edit_open(FileEdit *edit, ChangeSet *set, const ClaudePlace *place,
                          const Outline *outline, GError **error)
{
    return file_edit_open(edit, set, place->folder, place->path, error) &&
           file_edit_expect(edit, claude_outline_stamp(outline), error);
}

SavedOutputs claude_outputs(const Session *session, const ClaudePlace *place, const char *id)
{
    gboolean is_in_store = id && path_below(place->folder, session->store->path);
    return saved_outputs_list(place->folder,
                              is_in_store ? g_strconcat(id, "/" CLAUDE_OUTPUTS, NULL) : NULL, id);
}

void claude_leave_forks(const Session *session, ChangeSet *set)
{
    if (!set->is_erasing)
        return;
    g_autoptr(GPtrArray) others = file_store_sessions(session->store, NULL);
    for (guint i = 0; i < others->len; i++) {
        const Session *other = others->pdata[i];
        if (g_strcmp0(other->forked_from, session->id) == 0)
            changes_leave(set, "what its fork %s copied from it", other->id);
    }
}

const Editing claude_editing = {
    .check_idle = claude_check_idle,
    .describe_delete = claude_describe_delete,
    .describe_strip = claude_describe_strip,
    .describe_compact = claude_describe_compact,
};
