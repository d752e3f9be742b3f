/* Takes bubbles out of a chat's order, whether that is an array in its own row or chunks. */
#pragma once

#include "composer.h"
#include "convofs/model/changes.h"

/*
 * `dropped` is a set of bubble ids. Adds the changes to chunks to the set, and those to the chat's
 * own row to `splices`. EROFS where the order is damaged.
 */
gboolean strip_order(Composer *composer, GHashTable *dropped, Splices *splices, ChangeSet *set,
                     GError **error);
