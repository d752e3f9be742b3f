/* Signs that a session is live, for agents that leave no sure one. Each gives EBUSY, and why. */
#pragma once

#include "convofs/base/process.h"
#include "convofs/model/session.h"

/* Whether the file was not written in the last moments. Our own edits keep its mtime. */
gboolean live_check_quiet(const char *path, GError **error);

/* Whether no process has the file open for writing. */
gboolean live_check_closed(const char *path, GError **error);

/*
 * Whether no process of `program` works in the session's directory. `is_elsewhere` is optional,
 * and says which processes are known to have another session open.
 */
gboolean live_check_no_process(const Session *session, const char *program,
                               ProcessTest is_elsewhere, gpointer data, GError **error);

/* Runs `check` on each of a FileStore's files of the session. With none, the session is idle. */
typedef gboolean (*LiveCheck)(const Session *copy, GError **error);
gboolean live_check_copies(Store *store, const char *id, LiveCheck check, GError **error);
