#pragma once

#include "job.h"

/*
 * Deletes a session with its descendants, from every store that has them, or plans to. Adds each
 * Entry that goes to the set `deleted`.
 */
gboolean delete_family(Job *job, const Entry *head, GHashTable *deleted, GError **error);
