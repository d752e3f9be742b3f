/* Reads a session through, to learn what an edit would touch and to notice if that changes. */
#pragma once

#include "convofs/base/interrupt.h"
#include "convofs/model/turn.h"
#include "convofs/sources/source.h"

/* Message numbers, both included. */
typedef struct {
    guint first;
    guint last;
} MessageRange;

#define ALL_MESSAGES ((MessageRange){0, G_MAXUINT})

/* Of the range, but for the outline. */
typedef struct {
    Outline *outline;
    guint last_message; /* the number of the last one read */
    guint all_messages; /* the same for the whole session, where they were counted */
    guint messages;
    guint tool_calls;
    gint64 last_time;
    guint64 digest;     /* of the content alone: a fork has its source's */
    guint64 own_digest; /* the same without what is inherited */

    GArray *strippable; /* the records with tool calls or reasoning, and nothing in doubt */
    guint strippable_calls;
    guint strippable_reasoning;
    guint unfinished_steps;
    guint unreadable_steps;
    guint inherited_steps; /* that would otherwise be strippable */
} Survey;

/* Optional: sees each step of the range too. */
typedef struct {
    void (*visit)(const Step *step, const Turn *turn, guint record, gboolean starts_message,
                  gpointer data);
    gpointer data;
} StepVisitor;

/* Clear the survey even on failure. */
gboolean survey_take(Survey *survey, const Session *session, MessageRange range,
                     const StepVisitor *visitor, const Interrupt *interrupt, GError **error);

/* The same, and reads on past the range to count all messages. */
gboolean survey_take_and_count(Survey *survey, const Session *session, MessageRange range,
                               const Interrupt *interrupt, GError **error);

void survey_clear(Survey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)
