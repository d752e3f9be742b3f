#include "terms.h"

#include "fold.h"

static void add_term(Terms *terms, Text folded)
{
    if (folded.length && terms->count++ < MAX_TERMS) {
        terms->folded[terms->count - 1] = folded;
        terms->grams[terms->count - 1] = grams_of(terms->arena, folded);
    }
}

Terms *terms_new(const Query *query)
{
    Terms *terms = g_new0(Terms, 1);
    terms->arena = arena_new();
    Text text = fold(terms->arena, text_of(query->text));
    const char *word = text.data;
    for (const char *at = word; query->words && at < text.data + text.length;
         at = g_utf8_next_char(at)) {
        if (g_unichar_isspace(g_utf8_get_char(at))) {
            add_term(terms, (Text){word, (gsize)(at - word)});
            word = g_utf8_next_char(at);
        }
    }
    add_term(terms, text_skip(text, (gsize)(word - text.data)));
    return terms;
}

void terms_free(Terms *terms)
{
    arena_free(terms->arena);
    g_free(terms);
}

TermSet terms_all(const Terms *terms)
{
    return terms->count ? G_MAXUINT64 >> (MAX_TERMS - terms->count) : 0;
}

TermSet terms_passing(const Terms *terms, Text filter)
{
    TermSet passing = 0;
    for (guint i = 0; i < terms->count; i++)
        passing |= (TermSet)filter_passes(filter, terms->grams[i]) << i;
    return passing;
}

static const char *find_term(const Matcher *matcher, guint term, gsize offset)
{
    return text_find(text_skip(matcher->text, offset), matcher->terms->folded[term]);
}

void matcher_start(Matcher *matcher, const Terms *terms, Text folded)
{
    matcher->terms = terms;
    matcher->text = folded;
    matcher->found = 0;
    for (guint i = 0; i < terms->count; i++) {
        matcher->next[i] = find_term(matcher, i, 0);
        matcher->found |= (TermSet)(matcher->next[i] != NULL) << i;
    }
}

gboolean matcher_find(Matcher *matcher, gsize offset, gsize *match)
{
    const char *first = NULL;
    for (guint i = 0; offset < matcher->text.length && i < matcher->terms->count; i++) {
        if (matcher->next[i] && matcher->next[i] < matcher->text.data + offset)
            matcher->next[i] = find_term(matcher, i, offset);
        if (matcher->next[i] && (!first || matcher->next[i] < first))
            first = matcher->next[i];
    }
    if (first)
        *match = (gsize)(first - matcher->text.data);
    return first != NULL;
}
