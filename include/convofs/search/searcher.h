/*
 * Runs searches on threads of its own, and only while someone waits for one. Safe from any thread.
 *
 * A search fixes its sessions and their order when it is opened, and keeps the hits that it has
 * found, so its pages and files never change once they are ready.
 */
#pragma once

#include "convofs/base/interrupt.h"
#include "convofs/catalog/catalog.h"
#include "convofs/search/query.h"

#define HITS_PER_PAGE 100

/* In place of a page's number, which counts from 1. */
#define EVERY_PAGE 0

typedef struct Searcher Searcher;
typedef struct Search Search;

/* Borrows its arguments. With no `cache_directory` there is no filter, and everything is scanned.
 */
Searcher *searcher_new(Catalog *catalog, const char *mountpoint, const char *cache_directory);
void searcher_free(Searcher *searcher);

/*
 * A reference to the latest search for `query`, or to a new one, which has scanned nothing yet.
 * With `fresh`, one from before the last change to history will not do.
 */
Search *searcher_open(Searcher *searcher, const Query *query, gboolean fresh);

/* A reference, or NULL once the search has expired. */
Search *searcher_find(Searcher *searcher, guint serial);

/* Drops the hits kept for a query, or for all if it is NULL. */
void searcher_forget(Searcher *searcher, const Query *query);

/* After an erasure: drops every hit, and overwrites the filters of all that has changed or gone. */
void searcher_forget_erased(Searcher *searcher);

/* From the first's return until the second, the filter reads no store. */
void searcher_pause_filter(Searcher *searcher);
void searcher_resume_filter(Searcher *searcher);

/* Scans until the page is ready. After EINTR or a failed read, waiting again goes on from there. */
gboolean searcher_wait(Searcher *searcher, Search *search, guint page, const Interrupt *interrupt,
                       GError **error);

typedef struct {
    guint scans_started;
    GPtrArray *scans; /* of strings: those running, and those that failed */
    gboolean has_filter;
    gboolean is_building;
    guint filtered_sessions;
    char *cache_problem; /* may be NULL */
} SearchReport;

SearchReport searcher_report(Searcher *searcher);
void search_report_clear(SearchReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SearchReport, search_report_clear)

void search_unref(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_unref)

guint search_serial(const Search *search);
const Query *search_query(const Search *search);
gboolean search_is_ready(Search *search, guint page);
