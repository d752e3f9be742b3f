/* Finds the stores, watches them, and keeps the view of their sessions. Safe from any thread. */
#pragma once

#include "convofs/catalog/view.h"

/* Where to look. With no homes and no sources, that is the user's own home. Paths are absolute. */
typedef struct {
    GStrv homes;
    GStrv sources;
    const char *mountpoint;      /* never looked into, because we are the ones who would answer */
    const char *cache_directory; /* NULL for none */
} Places;

typedef struct Catalog Catalog;

/*
 * Lists every store once. Borrows `places`. Fails with ENOENT, saying where it looked, if there is
 * no store at all, and with EINVAL for a place that cannot be one.
 */
Catalog *catalog_new(const Places *places, GError **error);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* Starts the thread that follows the stores. `changed` runs after each change, on any thread. */
void catalog_watch(Catalog *catalog, void (*changed)(gpointer data), gpointer data);
void catalog_unwatch(Catalog *catalog);

const char *catalog_mountpoint(const Catalog *catalog);

/* Catches up with the stores now. */
void catalog_refresh(Catalog *catalog);

/* The same, but never looks for new stores. */
void catalog_relist(Catalog *catalog);

/* Says that a session is not what it was, though its store gave no sign. */
void catalog_doubt(Catalog *catalog, Conversation *conversation);

/* Takes every title out of the cache, for the rest of this mount. */
void catalog_forget_erased(Catalog *catalog);

/* Refreshes, to tell whether a read failed only because its session has just been deleted. */
gboolean catalog_has_lost(Catalog *catalog, guint64 key);

/* A reference to the latest view. Never waits for I/O. */
View *catalog_view(Catalog *catalog);

/* Grows with every change to any session. */
guint64 catalog_version(Catalog *catalog);

typedef struct {
    Store *store;
    guint sessions;
    GStrv problems;
} StoreReport;

/* A reference to a constant array of StoreReport, one for each store found. */
GPtrArray *catalog_stores(Catalog *catalog);

/* Adds a line to `problems` for each directory, store or session that cannot be listed. */
void catalog_collect_problems(Catalog *catalog, GPtrArray *problems);
