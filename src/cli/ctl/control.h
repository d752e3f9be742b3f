/* Talking to a control file. */
#pragma once

#include "convofs/base/file.h"
#include "verb.h"

/* It stays open throughout, because a deletion takes away the very name of its control file. */
typedef struct {
    const Request *request;
    const char *directory; /* the session, workspace or top that it belongs to */
    char *path;
    Fd fd;
} Control;

/* Never settles for the file of something wider than PATH. Clear `control` even on failure. */
gboolean control_open(Control *control, const Request *request, GError **error);
void control_clear(Control *control);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Control, control_clear)

/*
 * Writes a command, and gives its outcome after a failure too, but for the reason, which becomes
 * `error`. EINTR after Ctrl-C.
 */
gboolean control_send(const Control *control, const char *command, GString *outcome,
                      GError **error);
