/* Cursor's own full-text index, beside the global database: a second copy of titles and text. */
#pragma once

#include "convofs/base/rows.h"
#include "convofs/model/changes.h"

/* Takes the set of `ids` out of the set's database, which `connection` reads. */
gboolean search_index_remove(Connection *connection, GHashTable *ids, ChangeSet *set,
                             GError **error);
