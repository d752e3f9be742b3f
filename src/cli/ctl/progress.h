/* A progress bar for one job, drawn on standard error if that is a terminal. */
#pragma once

#include <glib.h>

typedef struct Progress Progress;

/* Follows the job of `verb` on `owner`, from a thread of its own. Borrows the strings. */
Progress *progress_start(const char *top, const char *owner, const char *verb);

/* Rubs the bar out. */
void progress_stop(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
