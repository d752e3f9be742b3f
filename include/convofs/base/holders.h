/*
 * Who has an SQLite database open. In WAL mode even an idle connection holds a lock on the file,
 * which /proc/locks shows. Asking by descriptor would drop our own locks when that was closed.
 */
#pragma once

#include "convofs/base/process.h"

/*
 * Finds a process that has it open, other than a convofs, and passes `test` unless that is NULL.
 * One that is hidden from us has pid 0.
 */
gboolean database_find_holder(const char *path, ProcessTest test, gpointer data, Process *holder);

/* Whether this process is seen to have this very file open. */
gboolean database_is_held_by(const char *path, pid_t pid);

/* EBUSY, naming the process, where there is one. */
gboolean database_check_closed(const char *path, GError **error);

/* The same, and another convofs counts too. */
gboolean database_check_unshared(const char *path, GError **error);
