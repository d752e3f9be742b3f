/* The log of typed prompts that all of an agent's processes append to. */
#pragma once

#include "convofs/model/changes.h"
#include "convofs/model/session.h"

/* Whether `id` is a string that names one of the sessions. */
gboolean names_session(const GPtrArray *sessions, Arena *arena, const Token *id);

typedef struct {
    const char *path;
    const char *member;         /* that names a record's session */
    gboolean minds_blank_lines; /* so the spaces must join the next line */
} PromptLog;

/*
 * Overwrites with spaces each record of one of the sessions. The file is not replaced, so no other
 * process's append is lost. A log that is not there is no error.
 */
gboolean prompt_log_blank(ChangeSet *set, const char *root, const PromptLog *log,
                          const GPtrArray *sessions, GError **error);
