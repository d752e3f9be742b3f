/*
 * How each store stood at one moment. The stamps of sessions in a database may miss a direct edit,
 * and these do not. A store of files has 0, since files vouch for themselves.
 */
#pragma once

#include "convofs/catalog/catalog.h"

typedef struct {
    guint64 value;
    gboolean is_quiet; /* nothing has written it for QUIET_MS */
} Fingerprint;

#define QUIET_MS G_GINT64_CONSTANT(60000)

/* A new table from Store to Fingerprint. */
GHashTable *fingerprints_take(Catalog *catalog);

/* For a store that was found since, one that matches no other. */
Fingerprint fingerprint_of(GHashTable *fingerprints, const Session *session);

gboolean fingerprints_have_path(GHashTable *fingerprints, const char *path);
