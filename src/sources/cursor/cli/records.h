/* A chat's entries as records, and those as steps. */
#pragma once

#include "chat.h"

gboolean records_outline(Chat *chat, Outline *outline, GError **error);
gboolean records_decode(Chat *chat, const Record *record, Step *step, GError **error);
