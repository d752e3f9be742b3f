/* Finds the stores in the places that the user named. One thread at a time. */
#pragma once

#include "convofs/catalog/catalog.h"

typedef struct Discovery Discovery;

/* Fails with EINVAL for a home that is no directory, or a source that is no store. */
Discovery *discovery_new(const Places *places, GError **error);
void discovery_free(Discovery *discovery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Discovery, discovery_free)

/* Adds an Inventory to `inventories` for each store not found before, under whatever path. */
void discovery_run(Discovery *discovery, GPtrArray *inventories);

/* Adds a line for each directory that cannot be looked into. Safe from any thread. */
void discovery_collect_problems(const Discovery *discovery, GPtrArray *problems);

/* The directories that it looks in, one to an indented line. For g_free(). */
char *discovery_describe(const Discovery *discovery);
