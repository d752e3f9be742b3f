/* A search's hits as files. Each needs its page, or every page, to be ready. */
#pragma once

#include "convofs/search/searcher.h"

gboolean results_has_next(Search *search, guint number);

/* results.txt and status. `next` is the path to give for the following page. */
gboolean results_write_page(Search *search, guint number, const char *next, GString *out,
                            GError **error);
gboolean results_write_status(Search *search, guint number, const char *next, GString *out,
                              GError **error);

typedef struct {
    char *name;
    char *target; /* from the top of the tree */
} ResultLink;

/* A new array of ResultLink: one for each file with a hit on the page. */
GPtrArray *results_links(Search *search, guint number, GError **error);

/* The files that cover every page. They may be far larger than memory. */
typedef enum {
    LISTING_LINES,    /* all.txt */
    LISTING_JSON,     /* all.jsonl */
    LISTING_SESSIONS, /* sessions.txt */
    LISTING_COUNT,
} ResultListing;

gboolean results_listing_size(Search *search, ResultListing listing, guint64 *size, GError **error);

/* Appends what the listing has of `range`. */
gboolean results_listing_read(Search *search, ResultListing listing, Span range, GString *out,
                              GError **error);
