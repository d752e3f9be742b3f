/* Puts back what one unit of a trash entry changed. The caller has the turn to edit. */
#pragma once

#include "convofs/catalog/catalog.h"
#include "journal.h"

/*
 * Undoes the unit's pieces, last first, dropping each when it is done: after any failure, trying
 * again goes on from there. ESTALE where something has changed since; EBUSY where the agent is
 * back.
 */
gboolean undo_pieces(Journal *journal, const Unit *unit, Store *store, GError **error);

/* The same under the agent's lock, and then drops and frees the unit. */
gboolean undo_unit(Journal *journal, const Unit *unit, Store *store, GError **error);

/* The unit's store, or NULL where this mount does not have it. */
Store *unit_store(const Unit *unit, Catalog *catalog);
