/* What the edits of a transcript share. */
#pragma once

#include "../files/fileedit.h"
#include "../files/removal.h"
#include "claude.h"
#include "convofs/sources/editing.h"

/* Where a session's files are. */
typedef struct {
    char *folder;     /* the project's */
    const char *path; /* the transcript, below the folder */
    char *main_id;    /* its own, or that of a sub-agent's main session; NULL where none is safe */
    char *root;       /* the directory that holds `projects`; NULL where the folder is elsewhere */
} ClaudePlace;

ClaudePlace claude_place(const Session *session);
void claude_place_clear(ClaudePlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ClaudePlace, claude_place_clear)

/* Opens the transcript, which must still be as `outline` found it. */
gboolean claude_edit_open(FileEdit *edit, ChangeSet *set, const ClaudePlace *place,
                          const Outline *outline, GError **error);

/* The oversized results of the main session `id`, and of its sub-agents. None for NULL. */
SavedOutputs claude_outputs(const Session *session, const ClaudePlace *place, const char *id);

/* Says that the session's forks keep their own copies. */
void claude_leave_forks(const Session *session, ChangeSet *set);

gboolean claude_check_idle(Store *store, const char *id, EditKind kind, GError **error);
gboolean claude_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error);
gboolean claude_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error);
gboolean claude_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error);
