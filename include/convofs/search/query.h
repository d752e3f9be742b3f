/* What is asked for, from the names in a path: "+tools/+since=2026-12-01/src%2Fmain.c". */
#pragma once

#include "convofs/catalog/view.h"

/* Plain data. */
typedef struct {
    Reach reach;
    gboolean tools; /* also tools, reasoning and injected text */
    gboolean words; /* each word somewhere in one session, rather than the phrase on one line */
    gint64 since;   /* messages that start from here, and before `until` */
    gint64 until;
    char text[NAME_MAX + 1];
} Query;

Query query_start(Reach reach);

gboolean query_is_modifier(const char *name);

/* Whether tools ask for this name unbidden, so that it cannot be this query's text. */
gboolean query_is_reserved(const Query *query, const char *name);

/* Applies a modifier, or else sets the text. EINVAL for a name that can be neither. */
gboolean query_add(Query *query, const char *name, GError **error);

gboolean query_equal(const Query *a, const Query *b);

/* A name that finds `text`, whatever it holds, in any search directory. For g_free(). */
char *query_name_for(const char *text);

/* For each byte of a line of valid UTF-8, whether it is part of a match; then a 0. For g_free(). */
guint8 *query_mark_matches(const Query *query, Text line);
