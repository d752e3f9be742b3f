/* The log of typed prompts that all of an agent's processes append to. */
#pragma once

#include "convofs/model/changes.h"
#include "convofs/model/session.h"

/* Whether `id` is a string that names one of the sessions. */
gboolean names_session(const GPtrArray *sessions, Arena *arena, const Token *id);

/*
 * Overwrites with spaces each record whose `member` names one of the sessions. The file is not
 * replaced, so no other process's append is lost. A log that is not there is no error.
 */
gboolean prompt_log_blank(ChangeSet *set, const char *root, const char *path, const char *member,
                          const GPtrArray *sessions, GError **error);
