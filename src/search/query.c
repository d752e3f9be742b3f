#include "convofs/search/query.h"

#include "convofs/base/error.h"
#include "fold.h"
#include "terms.h"

/* Any other "%" is itself, so that "100%" and "%s" need no escaping. */
static const char ESCAPED[] = "/+.%";

/* What version control, ignore files and file managers ask of any directory. */
static const char *const PROBED_NAMES[] = {
    ".git",    "HEAD",      ".hg",       ".svn",    ".jj",        ".gitignore",
    ".ignore", ".rgignore", ".fdignore", ".hidden", ".directory", NULL,
};

Query query_start(Reach reach)
{
    return (Query){.reach = reach, .since = G_MININT64, .until = G_MAXINT64};
}

gboolean query_is_modifier(const char *name)
{
    return name[0] == '+';
}

/*
 * A recursive glob tries its last name in every directory, and a workspace's search/ lies among its
 * sessions, in the way of any glob for what is in them.
 */
static gboolean is_from_glob(const Query *query, const char *name)
{
    static const char *const FILES[] = {"transcript.md", "session.json", "timeline.tsv",
                                        "workspace.json", NULL};
    static const char *const DIRECTORIES[] = {"messages", "attachments", "subsessions", NULL};
    const Query unmodified = query_start(query->reach);
    return query_equal(query, &unmodified) &&
           (g_strv_contains(FILES, name) ||
            (query->reach.kind == REACH_WORKSPACE && g_strv_contains(DIRECTORIES, name)));
}

gboolean query_is_reserved(const Query *query, const char *name)
{
    return g_strv_contains(PROBED_NAMES, name) || is_from_glob(query, name);
}

/* The start of a local day, `days` after the one that `date` names. */
static gboolean parse_day(const char *date, int days, gint64 *time, GError **error)
{
    g_autofree char *noon = g_strconcat(date, "T12:00:00", NULL);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) named = strlen(date) == strlen("2026-12-01") && date[7] == '-'
                                     ? g_date_time_new_from_iso8601(noon, local)
                                     : NULL;
    g_autoptr(GDateTime) day = named ? g_date_time_add_days(named, days) : NULL;
    g_autoptr(GDateTime) start =
        day ? g_date_time_new(local, g_date_time_get_year(day), g_date_time_get_month(day),
                              g_date_time_get_day_of_month(day), 0, 0, 0)
            : NULL;
    if (!start)
        return error_set(error, EINVAL, "a date is written as 2026-12-01");
    *time = g_date_time_to_unix(start) * 1000;
    return TRUE;
}

static gboolean add_modifier(Query *query, const char *name, GError **error)
{
    if (g_str_has_prefix(name, "+since="))
        return parse_day(name + strlen("+since="), 0, &query->since, error);
    if (g_str_has_prefix(name, "+until="))
        return parse_day(name + strlen("+until="), 1, &query->until, error);
    if (g_str_equal(name, "+tools"))
        query->tools = TRUE;
    else if (g_str_equal(name, "+words"))
        query->words = TRUE;
    else
        return error_set(
            error, EINVAL,
            "the modifiers are +tools, +words, +since=DATE and +until=DATE; %%2B is a plus sign");
    return TRUE;
}

static char escaped_at(const char *at)
{
    if (at[0] != '%' || !g_ascii_isxdigit(at[1]) || !g_ascii_isxdigit(at[2]))
        return '\0';
    char byte = (char)(g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]));
    return (char)(strchr(ESCAPED, byte) ? byte : '\0');
}

gboolean query_add(Query *query, const char *name, GError **error)
{
    if (query_is_modifier(name))
        return add_modifier(query, name, error);
    if (strlen(name) > NAME_MAX)
        return error_set(error, ENAMETOOLONG, "a query is at most %d bytes", NAME_MAX);
    char *out = query->text;
    for (const char *at = name; *at; at += escaped_at(at) ? strlen("%2F") : 1)
        *out++ = (char)(escaped_at(at) ? escaped_at(at) : *at);
    *out = '\0';
    if (!g_utf8_validate(query->text, -1, NULL) || strchr(query->text, '\n'))
        return error_set(error, EINVAL, "a query is one line of UTF-8 text");
    if (!*name)
        return error_set(error, EINVAL, "the query is empty");
    g_autoptr(Terms) terms = terms_new(query);
    if (!terms->count || terms->count > MAX_TERMS)
        return error_set(error, EINVAL, "give from 1 to %d words", MAX_TERMS);
    return TRUE;
}

gboolean query_equal(const Query *a, const Query *b)
{
    return a->reach.kind == b->reach.kind && a->reach.key == b->reach.key && a->tools == b->tools &&
           a->words == b->words && a->since == b->since && a->until == b->until &&
           g_str_equal(a->text, b->text);
}

char *query_name_for(const char *text)
{
    GString *name = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (*at == '/' || escaped_at(at) || (at == text && (*at == '+' || *at == '.')))
            g_string_append_printf(name, "%%%02X", *at);
        else
            g_string_append_c(name, *at);
    }
    /* What is still reserved starts with a letter, whose case makes no difference to a search. */
    const Query strictest = query_start((Reach){.kind = REACH_WORKSPACE});
    if (query_is_reserved(&strictest, name->str))
        name->str[0] ^= 'a' ^ 'A';
    return g_string_free(name, FALSE);
}

guint8 *query_mark_matches(const Query *query, Text line)
{
    g_autoptr(Terms) terms = terms_new(query);
    guint8 *marks = g_malloc0(line.length + 1);
    const Text folded = fold(terms->arena, line);
    for (guint i = 0; i < terms->count; i++) {
        Text term = terms->folded[i];
        for (const char *at = folded.data;
             (at = memmem(at, folded.length - (gsize)(at - folded.data), term.data, term.length));
             at += term.length) {
            gsize start = fold_source_offset(line, (gsize)(at - folded.data));
            gsize end = fold_source_offset(line, (gsize)(at - folded.data) + term.length);
            memset(marks + start, TRUE, end - start);
        }
    }
    return marks;
}
