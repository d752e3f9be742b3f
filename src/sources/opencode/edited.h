/*
 * The sessions that we have changed since they were listed. A redaction can alter the first prompt,
 * and so a title, with no sign in any stamp.
 */
#pragma once

#include <glib.h>

typedef struct Edited Edited;

Edited *edited_new(void);
void edited_free(Edited *edited);

/* Safe from any thread. The rest are for the one that lists. */
void edited_add(Edited *edited, const char *id);

/* Takes in those that were added, and returns whether it now has any. */
gboolean edited_update(Edited *edited);
gboolean edited_has(const Edited *edited, const char *id);

/* Drops those that it has taken in. */
void edited_clear(Edited *edited);
