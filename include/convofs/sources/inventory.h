/* The sessions of one store, kept from one listing to the next. One thread at a time. */
#pragma once

#include "convofs/model/session.h"

typedef struct Inventory Inventory;

/* For a source's list(). Sessions that it neither keeps nor adds are gone. */

/* Keeps the session at `locator` if its stamp is the same. FALSE asks for inventory_add(). */
gboolean inventory_keep(Inventory *inventory, const char *locator, guint64 stamp);

/* Takes ownership. */
void inventory_add(Inventory *inventory, Session *session);

/* Keeps every session not yet mentioned, and the problems of the last listing. */
void inventory_keep_rest(Inventory *inventory);

/* Names, in `status`, something that cannot be listed. Must not quote history. */
void inventory_add_problem(Inventory *inventory, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Says that the store was written. If this listing then finds no session changed, another program
 * has edited rows directly, and every session is read afresh.
 */
void inventory_note_write(Inventory *inventory);

/* For the catalog. */

typedef enum {
    INVENTORY_SAME,
    INVENTORY_CHANGED,  /* sessions came, went or were replaced */
    INVENTORY_IN_DOUBT, /* any session may have changed, with no sign of it */
} InventoryChange;

/* Takes ownership of `store`. */
Inventory *inventory_new(Store *store);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Runs the source's list(). */
InventoryChange inventory_refresh(Inventory *inventory);

Store *inventory_store(const Inventory *inventory);

/* These belong to the inventory and last until the next refresh. */
const GPtrArray *inventory_sessions(const Inventory *inventory); /* of Session */
const GPtrArray *inventory_added(const Inventory *inventory);    /* those new in this refresh */
const GPtrArray *inventory_problems(const Inventory *inventory); /* of strings */
