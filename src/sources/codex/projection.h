/* Keeps the databases' picture of a paginated rollout in step with its file. */
#pragma once

#include "drops.h"

/* EROFS where that picture is not found, or has offsets that we do not know. */
gboolean projection_follow(const Store *store, const Rollout *rollout, const Drops *drops,
                           ChangeSet *set, GError **error);

/*
 * For an append that starts at `end`. Codex reads on as soon as it loads the thread, so an undo
 * must take its place in the file back too.
 */
gboolean projection_allow_rewind(const Store *store, const Rollout *rollout, Cut end,
                                 ChangeSet *set, GError **error);
