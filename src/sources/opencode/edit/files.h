/* Removing from a JSON tree: a store of its own, or the copy that is left beside a database. */
#pragma once

#include "../tree.h"
#include "outputs.h"

typedef struct {
    Store tree; /* only its path is set */
    ChangeSet *set;
    Outputs *outputs;  /* claims what is removed, unless it is NULL */
    GHashTable *going; /* a set of the ids of the messages that have lost parts */
    Arena *arena;
} TreeEdit;

TreeEdit tree_edit_start(const char *tree, ChangeSet *set, Outputs *outputs);
TreeEdit tree_edit_beside(const Store *database, ChangeSet *set);
void tree_edit_clear(TreeEdit *edit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TreeEdit, tree_edit_clear)

/* Ids that are not there, or could not be the name of a file, select nothing. */
void tree_edit_delete(TreeEdit *edit, const char *session_id);
void tree_edit_strip(TreeEdit *edit, const char *session_id, const char *message_id);

/* Removes the claimed outputs that nothing else in the tree names. */
void tree_edit_remove_outputs(TreeEdit *edit);

/* The paths below the root of the files that describe the session: one, unless it has moved. */
GStrv tree_session_files(const Store *tree, const char *session_id);

/* Whether strip removes a part of this type, in any version. */
gboolean is_stripped_type(const Token *type);
