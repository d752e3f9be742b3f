/*
 * Errors are GErrors whose code is an errno value. The code reaches the calling program and the
 * message reaches the person, so a message names its cause and never quotes history.
 */
#pragma once

#include <errno.h>
#include <glib.h>

/* Sets `error`, which may be NULL. Returns FALSE, for `return error_set(...)`. */
gboolean error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The same for a failed system call: the code is errno, and its text ends the message. */
gboolean error_from_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same with a copy of `failure`. */
gboolean error_pass(GError **error, const GError *failure);

/* The errno value of `error`: 0 for NULL, EIO for an error from a library. */
int error_code(const GError *error);

/* Whether one record is malformed (EBADMSG) or past a limit (EFBIG), so a retry cannot help. */
gboolean error_is_bad_record(const GError *error);

/* Whether the disk is failing or full. That says nothing of what is stored, and may pass. */
gboolean error_is_disk_failure(const GError *error);
