/* The sessions of one store, kept from one listing to the next. One thread at a time. */
#pragma once

#include "convofs/base/fileset.h"
#include "convofs/model/session.h"

typedef struct Inventory Inventory;

/*
 * A finding is what a listing has learnt by reading: a struct in one of GLib's atomic boxes. From
 * its name up to its stamp it has only strings, which it owns, and from there on no pointers.
 */
typedef struct {
    gsize size;
    gsize name; /* these two are offsets */
    gsize stamp;
    GDestroyNotify unref;
} FindingType;

#define FINDING_TYPE(Type, name, unref)                                                    \
    {                                                                                      \
        sizeof(Type), offsetof(Type, name), offsetof(Type, stamp), (GDestroyNotify)(unref) \
    }

extern const FindingType SESSION_FINDING;

/* For a source's list(). Sessions that it neither keeps nor adds are gone. */

/* Keeps the session at `locator` if its stamp is the same. NULL asks for inventory_add(). */
const Session *inventory_keep(Inventory *inventory, const char *locator, guint64 stamp);

/* Takes ownership. One with the same stamp and shape as before is only kept. */
void inventory_add(Inventory *inventory, Session *session);

/* The same two, for a source that makes its sessions from findings of its own: see Source.noted. */
gconstpointer inventory_keep_finding(Inventory *inventory, const char *name, guint64 stamp);
void inventory_add_finding(Inventory *inventory, gpointer finding);

/* Says that what this listing reads could yet change under the same stamps. */
void inventory_note_unsettled(Inventory *inventory);

/* Keeps every session not yet mentioned, and the problems of the last listing. */
void inventory_keep_rest(Inventory *inventory);

/* Names, in `status`, something that cannot be listed. Must not quote history. */
void inventory_add_problem(Inventory *inventory, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for each directory that `files` cannot read. */
void inventory_add_unreadable(Inventory *inventory, const FileSet *files);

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

/* A first refresh, which reads only what the cache does not have. The directory may be NULL. */
void inventory_start(Inventory *inventory, const char *cache_directory);

/*
 * Gives the cache that first listing, less what has changed since, if it lacks it. After TRUE there
 * must be a refresh, which takes back anything that another mount has just erased.
 */
gboolean inventory_save(Inventory *inventory);

/* Leaves the cache with listings of no other stores than these inventories'. */
void inventories_prune_cache(const GPtrArray *inventories, const char *cache_directory);

/* Leaves it with none at all, and has these inventories write none again. */
void inventories_clear_cache(const GPtrArray *inventories, const char *cache_directory);

/* TRUE once, some seconds after the last of a run of writes, which may have hidden a direct edit.
 */
gboolean inventory_has_gone_quiet(Inventory *inventory);

Store *inventory_store(const Inventory *inventory);

/* These belong to the inventory and last until the next refresh. */
const GPtrArray *inventory_sessions(const Inventory *inventory); /* of Session */
const GPtrArray *inventory_added(const Inventory *inventory);    /* those new in this refresh */
const GPtrArray *inventory_problems(const Inventory *inventory); /* of strings */
