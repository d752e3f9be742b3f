/* What erasing a session does about the earlier changes to it that are in the trash. */
#pragma once

#include "job.h"

/*
 * Takes their part out of each entry, or plans to, for a set of Entry that has been erased. The
 * rest of an entry can still be restored. What has to stay is added to the job's `left`.
 */
void trash_forget(Job *job, GHashTable *erased);
