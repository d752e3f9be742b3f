/* Finds the session whose id is in a key or a file's name. Constant once filled. */
#pragma once

#include "convofs/catalog/view.h"

typedef struct Owners Owners;

Owners *owners_new(void);
void owners_free(Owners *owners);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Owners, owners_free)

/* One agent's sessions, by their ids. Borrows the view. */
Owners *owners_of_agent(const View *view, const Agent *agent);

void owners_add(Owners *owners, Text name, const Entry *entry);

/* The first name in `text` with no letter or digit next to it, and there the longest; or NULL. */
const Entry *owners_find(const Owners *owners, Text text);

/* The same for the last component of `path` that has one. */
const Entry *owners_find_in_path(const Owners *owners, const char *path);

/* Differs with the set of names. */
guint64 owners_digest(const Owners *owners);
