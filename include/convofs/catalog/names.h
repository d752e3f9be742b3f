/* File names from untrusted text. None is empty, starts with "-" or ".", or passes 255 bytes. */
#pragma once

#include "convofs/sources/source.h"

/* `clean` with as little changed as will do; `fallback` where nothing is left. For g_free(). */
char *name_from_text(Text clean, gsize max_bytes, const char *fallback);

/* Whether it would change nothing. */
gboolean name_is_usable(const char *clean);

/* "2027-01-02_fix-login-redirect_opencode-3fa9c1", with `digits` of the key. */
void name_append_session(GString *name, gint64 created, const char *title, const Agent *agent,
                         guint64 key, int digits);

/* Whether `other` is what `session_name` would be, or once was, under some title. */
gboolean names_differ_only_in_title(const char *session_name, const char *other);

/* Whether a path with sessions' names in it shows this text, as it would from a title. */
gboolean name_shows_text(const char *name, const char *text);
