/* What a control file answers, and how much of it a person is shown. */
#pragma once

#include "convofs/base/text.h"

/* Takes the last line off if it starts with `prefix`, and returns the rest of it, for g_free(). */
char *outcome_take_last(GString *outcome, const char *prefix);

/* Puts before it the skips that only its plan has. */
void outcome_add_skips(GString *outcome, const GString *plan);

/*
 * Prints all of it to a file or pipe. A terminal gets long lists cut short, with a pointer to
 * `whole`, and each figure of bytes freed only once.
 */
gboolean outcome_print(const GString *outcome, const char *whole, GError **error);
