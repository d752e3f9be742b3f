/* Plans for many sessions at once, with the outcome that doing them in order would have had. */
#pragma once

#include "job.h"

/* `job` may be a stand-in that lasts for the call. Nothing else may be changed without a lock. */
typedef gboolean (*JobRound)(Job *job, guint index, gpointer data, GError **error);

/*
 * Calls `round` for each index until one fails, and shows the progress. A plan's rounds run side by
 * side; changes are made one by one.
 */
gboolean job_spread(Job *job, guint count, JobRound round, gpointer data, GError **error);
