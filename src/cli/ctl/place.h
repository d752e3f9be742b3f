/* Where a path is in a mount. */
#pragma once

#include <glib.h>

/* Paths are absolute, with no symlink. */
typedef struct {
    char *path;
    char *top;   /* the mountpoint */
    char *owner; /* the innermost session or workspace that is or holds `path`; else the top */
} Place;

/* ENOENT for a path that is in no convofs mount. Clear `place` even on failure. */
gboolean place_find(Place *place, const char *path, GError **error);

/* The same for the working directory if that is in a mount, else for the user's only mount. */
gboolean place_find_default(Place *place, GError **error);

void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* Whether the path is the very directory of a session. */
gboolean place_is_session(const Place *place);

/* The name of what the path is, if that is directly in the owner's `directory`; else NULL. */
const char *place_name_in(const Place *place, const char *directory);
