/* The background work that keeps the index up to date. Safe from any thread. */
#pragma once

#include "convofs/search/searcher.h"
#include "index.h"

typedef struct Indexer Indexer;

/* Borrows both. */
Indexer *indexer_new(Catalog *catalog, Index *index);
void indexer_free(Indexer *indexer);

/* As searcher_pause_filter() and searcher_resume_filter(). */
void indexer_pause(Indexer *indexer);
void indexer_resume(Indexer *indexer);

/* As index_drop_stale(). A failure is for the report. */
void indexer_drop_stale(Indexer *indexer);

/* Fills in what the report says of the filter. */
void indexer_report(Indexer *indexer, SearchReport *report);
