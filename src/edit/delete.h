#pragma once

#include "job.h"

/* Deletes a session with its descendants, from every store that has them, or plans to. */
gboolean delete_family(Job *job, const Entry *head, GError **error);
