/*
 * Which main checkout a session's directory belongs to. A project's id does not tell: all clones
 * of a repository share one, and every directory outside git may share another. `id` is a
 * project's.
 */
#pragma once

#include "convofs/base/token.h"

typedef struct Checkouts Checkouts;

Checkouts *checkouts_new(void);
void checkouts_free(Checkouts *checkouts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkouts, checkouts_free)

/* A clone of the project's repository, or a worktree linked to one. NULLs add nothing. */
void checkouts_add(Checkouts *checkouts, const char *id, const char *directory, gboolean is_linked);

/* The linked worktrees in a project's `sandboxes`, for stores that list them nowhere else. */
void checkouts_add_sandboxes(Checkouts *checkouts, const char *id, Arena *arena,
                             const Token *sandboxes);

/* For g_free(). NULL where the store does not tell. */
char *checkouts_find(const Checkouts *checkouts, const char *id, const char *directory);

/* Differs when anything known of this project does. */
guint64 checkouts_stamp(const Checkouts *checkouts, const char *id);
