/* The pieces of text that pages and listings share. */
#pragma once

#include "search.h"

/* "/MOUNT/workspaces/NAME/NAME" */
void append_session_path(GString *out, const Search *search, const Entry *entry);

/* "SESSION/messages/0007-assistant.md:LINE:COLUMN: excerpt", and a newline. */
void append_hit_line(GString *out, const GString *session_path, const Hit *hit, Text excerpt);
