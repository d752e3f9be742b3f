/*
 * The sessions in a search's reach as they were at one moment, the most recently active first.
 * Constant. Putting thousands in order takes longer than most searches, so searches share it.
 */
#pragma once

#include "convofs/catalog/catalog.h"
#include "matrix.h"

typedef struct {
    const Entry *entry;
    guint64 revision;
    gint64 created;
    gint64 updated;
    gboolean is_member; /* of the matrix; then the next two are the member's */
    guint number;
    guint messages;
} Seat;

typedef struct {
    guint64 catalog_version;
    View *view;
    Reach reach;
    Matrix *matrix; /* may be NULL */
    GArray *seats;
} Roster;

/* A reference to `earlier` if that still holds, else to a new one. Either pointer may be NULL. */
Roster *roster_for(Catalog *catalog, Reach reach, const Matrix *matrix, const Roster *earlier);
void roster_unref(Roster *roster);
