/* Joins steps into numbered messages, by the rule in step.h. */
#pragma once

#include "convofs/model/step.h"

/* Plain data, so a copy resumes the count. All zeroes comes before the first step. */
typedef struct {
    guint number; /* from 1; 0 for what comes before anyone speaks */
    Role role;
    gboolean is_open;
    gboolean undone;
    gint64 started;
    gint64 time; /* of the latest step that had one */
} Turn;

/* Moves on to `step`. Returns whether it starts a message. */
gboolean turn_advance(Turn *turn, const Step *step, gboolean undone);

/* "0007-assistant", or "0007-assistant.undone". */
void turn_append_name(const Turn *turn, GString *out);
