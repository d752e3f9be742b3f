/* Edits of the JSON in one row. */
#pragma once

#include "convofs/model/changes.h"
#include "state.h"

/* Splices that are ready for the row's tokens. */
Splices row_splices_start(ChangeSet *set, const StateRow *row);

/* Adds the change to the set. NULL where there are no splices. */
Change *row_splices_finish(ChangeSet *set, const StateRow *row, Splices *splices);

Change *row_delete(ChangeSet *set, const char *table, const char *key);

/* A TokenTest that picks the members of a GHashTable of Tokens. */
gboolean token_is_among(const Token *item, gpointer tokens);
