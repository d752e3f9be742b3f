/* A bubble's toolFormerData: one tool call and its result, mostly as JSON inside strings. */
#pragma once

#include "convofs/model/step.h"

/* FALSE, adding nothing, for NULL and for the nameless stub that any bubble can carry. */
gboolean call_decode(const Token *call, Step *step);
