/* What the edits of a chat share. */
#pragma once

#include "../files/fileedit.h"
#include "../files/removal.h"
#include "convofs/sources/editing.h"
#include "replay.h"

/* Where a session's files are. */
typedef struct {
    char *folder;            /* the project's, or else the directory of the chat */
    const char *path;        /* the chat, below the folder */
    gboolean has_side_files; /* the folder is a project's, in the store, and the id is safe there */
} GeminiPlace;

GeminiPlace gemini_place(const Session *session);
void gemini_place_clear(GeminiPlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GeminiPlace, gemini_place_clear)

/* Opens the chat, which must still be as `replay` found it. */
gboolean gemini_edit_open(FileEdit *edit, ChangeSet *set, const GeminiPlace *place,
                          const Replay *replay, GError **error);

SavedOutputs gemini_outputs(const Session *session, const GeminiPlace *place);

gboolean gemini_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error);
gboolean gemini_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error);
gboolean gemini_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error);
