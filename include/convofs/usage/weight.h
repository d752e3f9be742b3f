/* What fills one database, from the sizes of its rows. It reads in short transactions. */
#pragma once

#include "convofs/sources/holdings.h"
#include "convofs/sources/row_rules.h"
#include "convofs/usage/owners.h"

/* Which orphans to take for ordinary rows. */
typedef enum {
    SPARE_NONE,
    SPARE_RESTORABLE,
    SPARE_ALL,
} Sparing;

typedef struct {
    const char *table; /* interned */
    gint64 rowid;
} Orphan;

/* Sizes are in bytes. */
typedef struct {
    GHashTable *by_session; /* &Entry.key -> Share */
    GHashTable *by_class;   /* RowClass, or NULL for any other row -> Share */
    gint64 rows;            /* the sum of those two */
    gint64 pages;
    gint64 used; /* about what a rebuilt file would take, with the orphans */
    gint64 free; /* whole pages, and the gaps in others that rebuilding would close */
    gint64 orphaned;
    gint64 spared;
} Weight;

typedef struct {
    guint64 key;
    gint64 bytes;
} Share;

typedef struct {
    const Store *store;
    const Conventions *conventions;
    const char *path; /* of one of its databases */
    const Owners *owners;
    Sparing sparing;
    GArray *orphans; /* of Orphan, to add to; may be NULL */
    const Interrupt *interrupt;
} Weighing;

/* EROFS for a schema that the source does not know. */
Weight *weight_take(const Weighing *weighing, GError **error);
Weight *weight_ref(Weight *weight);
void weight_unref(Weight *weight);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Weight, weight_unref)

/* `free`, and what a checkpoint would take off the database and its log as they are now. */
gint64 weight_free_on_disk(const Weight *weight, const char *path);
