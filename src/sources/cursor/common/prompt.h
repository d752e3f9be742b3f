/* A user message as the model is given it: what was typed, inside the text that Cursor adds. */
#pragma once

#include "convofs/model/step.h"

/* Whether the text marks what was typed, so that the message's other texts were not. */
gboolean prompt_has_query(Text text);

/*
 * Adds clean text as typed and injected parts, and takes the step's time from it. Typed text makes
 * it the user's step. `is_framed` says that one of the message's texts has a query.
 */
void prompt_decode(Step *step, Text text, gboolean is_framed);
