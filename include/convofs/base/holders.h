/*
 * Who has an SQLite database open. In WAL mode even an idle connection holds a lock on the file,
 * which /proc/locks shows. Asking by descriptor would drop our own locks when that was closed.
 */
#pragma once

#include "convofs/base/process.h"

/* Finds a process that has it open, other than a convofs. One that is hidden from us has pid 0. */
gboolean database_find_holder(const char *path, Process *holder);

/* EBUSY, naming the process, where there is one. */
gboolean database_check_closed(const char *path, GError **error);
