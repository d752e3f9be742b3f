/* The lists of chats in a state.vscdb, and its state of windows. A missed one brings a chat back.
 */
#pragma once

#include "convofs/model/changes.h"
#include "state.h"

/* Takes the set of `ids` out of all of them, in the set's database, which `connection` reads. */
gboolean lists_remove(Connection *connection, GHashTable *ids, ChangeSet *set, GError **error);
