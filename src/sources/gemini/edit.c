#include "edit.h"

#include "../files/live.h"

GeminiPlace gemini_place(const Session *session)
{
    GeminiPlace place = {.folder = gemini_project_folder(session->locator)};
    place.has_side_files =
        path_below(place.folder, session->store->path) && is_plain_name(session->id);
    if (!place.folder)
        place.folder = g_path_get_dirname(session->locator);
    place.path = path_below(session->locator, place.folder);
    return place;
}

void gemini_place_clear(GeminiPlace *place)
{
    g_free(place->folder);
}

gboolean gemini_edit_open(FileEdit *edit, ChangeSet *set, const GeminiPlace *place,
                          const Replay *replay, GError **error)
{
    return file_edit_open(edit, set, place->folder, place->path, error) &&
           file_edit_expect(edit, replay->file_stamp, error);
}

SavedOutputs gemini_outputs(const Session *session, const GeminiPlace *place)
{
    char *directory =
        place->has_side_files ? g_strconcat("tool-outputs/session-", session->id, NULL) : NULL;
    return saved_outputs_list(place->folder, directory, session->id);
}

/* The client keeps no lock, pid file or open descriptor. */
static gboolean check_copy(const Session *session, GError **error)
{
    return live_check_no_process(session, "gemini", NULL, NULL, error) &&
           live_check_quiet(session->locator, error);
}

static gboolean check_idle(Store *store, const char *id, EditKind kind G_GNUC_UNUSED,
                           GError **error)
{
    return live_check_copies(store, id, check_copy, error);
}

const Editing gemini_editing = {
    .check_idle = check_idle,
    .describe_delete = gemini_describe_delete,
    .describe_strip = gemini_describe_strip,
    .describe_compact = gemini_describe_compact,
};
