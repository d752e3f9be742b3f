/* A query's text, folded and ready to be looked for: the phrase, or each of the words. Constant. */
#pragma once

#include "convofs/search/query.h"
#include "grams.h"

#define MAX_TERMS 64

/* A bit for each term. */
typedef guint64 TermSet;

typedef struct {
    Arena *arena;
    guint count; /* past MAX_TERMS, the rest are counted but not kept */
    Text folded[MAX_TERMS];
    Grams grams[MAX_TERMS];
} Terms;

Terms *terms_new(const Query *query);
void terms_free(Terms *terms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Terms, terms_free)

TermSet terms_all(const Terms *terms);

/* Those that the text behind `filter` may hold. */
TermSet terms_passing(const Terms *terms, Text filter);

/* Finds the matches in folded text, in order. */
typedef struct {
    const Terms *terms;
    Text text;
    const char *next[MAX_TERMS]; /* each term's next match, or NULL */
    TermSet found;               /* those that occur anywhere in the text */
} Matcher;

void matcher_start(Matcher *matcher, const Terms *terms, Text folded);

/* The first match at or after `offset`. FALSE where there is none. */
gboolean matcher_find(Matcher *matcher, gsize offset, gsize *match);
