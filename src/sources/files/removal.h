/* Removing a session's files, which may overlap, and which its forks may still need. */
#pragma once

#include "convofs/model/changes.h"
#include "convofs/model/session.h"
#include "fileedit.h"

/* Removes the path that the format gives, and sees that the set removes nothing twice. */
void removal_add(ChangeSet *set, const char *root, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Removes the entries whose paths start with `start`, but for one called `spared` (or NULL). */
void removal_add_starting(ChangeSet *set, const char *root, const char *start, const char *spared);

/*
 * A directory of oversized tool outputs. A fork's copies of the calls still name these files, so
 * one goes only if no transcript that stays names it. Start it as all zeroes.
 */
typedef struct {
    const char *root;  /* borrowed */
    const char *owner; /* borrowed: a part of the directory's path that is its session's alone */
    char *directory;
    GPtrArray *kept; /* of names */
    GPtrArray *doomed;
    GHashTable *needed; /* names in what stays of the transcript that is edited */
} SavedOutputs;

/* All start as kept. Takes `directory`, which is below `root`, or NULL for none. */
SavedOutputs saved_outputs_list(const char *root, char *directory, const char *owner);
void saved_outputs_clear(SavedOutputs *outputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedOutputs, saved_outputs_clear)

void saved_outputs_doom_all(SavedOutputs *outputs);
void saved_outputs_doom_named(SavedOutputs *outputs, Text stored);
void saved_outputs_need_named(SavedOutputs *outputs, Text stored);
gboolean saved_outputs_need_skipped(SavedOutputs *outputs, const FileEdit *edit, GError **error);
gboolean saved_outputs_doom_named_in(SavedOutputs *outputs, const char *transcript, GError **error);

/*
 * Removes the doomed, and the directory if that is all of them. Those that are needed, or that a
 * session of the same store other than `sessions` names, are kept after all.
 */
gboolean saved_outputs_remove(SavedOutputs *outputs, const Session *const *sessions, guint count,
                              ChangeSet *set, GError **error);
