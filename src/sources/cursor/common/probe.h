/* Tells Cursor's directories from other agents', cheaply enough to ask every second. */
#pragma once

#include <glib.h>

/* Whether `name` is in `directory` or up to `depth` levels down. Gives up in a large tree. */
gboolean probe_finds(const char *directory, const char *name, int depth);

/* Whether this is an existing ~/.cursor/NAME or ~/.config/cursor/NAME, which needs no probing. */
gboolean probe_is_standard(const char *directory, const char *name);
