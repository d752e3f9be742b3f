/* A loop whose rounds run side by side. */
#pragma once

#include <glib.h>

typedef gboolean (*ParallelRound)(guint index, gpointer data, GError **error);

/*
 * Begins the rounds in order, on the caller's thread and a few others, and waits for them. None is
 * begun after a failure. Of several failures, it gives that of the lowest index.
 */
gboolean parallel_for(guint count, ParallelRound round, gpointer data, GError **error);
