/* What kinds of thing a session holds. */
#pragma once

#include "convofs/usage/ledger.h"

/* Reads the session through. */
gboolean contents_measure(Contents *contents, const Session *session, const Interrupt *interrupt,
                          GError **error);

gint64 contents_total(const Contents *contents);

/* Scales them down to `bytes`, for history that is compressed or lent by another session. */
void contents_fit(Contents *contents, gint64 bytes);
