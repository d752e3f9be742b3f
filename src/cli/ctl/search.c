/* Reads a query's pages rather than its all.txt, which has to wait for the last hit. */
#include "search.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/search/query.h"
#include "place.h"

#define EXIT_NO_HITS 1
#define EXIT_TROUBLE 2

#define SUMMARY                                                                               \
    "Prints each line of history that holds QUERY, as PATH:LINE:COLUMN: EXCERPT, from the\n"  \
    "most recently active session on. QUERY is literal, and its case does not matter.\n"      \
    "PATH is a session, a workspace or a whole mount. It defaults to the working directory\n" \
    "if that is in a mount, and else to your only mount."
#define DESCRIPTION                               \
    "Put -- before a QUERY that starts with -.\n" \
    "Exit status: 0 something was found, 1 nothing was, 2 trouble."

/* Up to a hit's excerpt, which may well quote another hit. */
#define HIT_PATTERN "^(.*?(?:\\.md|\\.json)):(\\d+:\\d+): "

#define PATH_COLOUR "\033[35m"
#define NUMBER_COLOUR "\033[32m"
#define MATCH_COLOUR "\033[1;31m"
#define PLAIN "\033[m"

typedef struct {
    Place place;
    Query query;
    GString *directory;  /* the query's */
    GRegex *hit_pattern; /* NULL for no colour */
    gboolean has_hits;
} Finder;

static void finder_clear(Finder *finder)
{
    g_clear_pointer(&finder->hit_pattern, g_regex_unref);
    g_string_free(finder->directory, TRUE);
    place_clear(&finder->place);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finder, finder_clear)

/* Checks the name here, because the mount could give only an errno for it. */
static gboolean add_name(Finder *finder, const char *prefix, const char *value, GError **error)
{
    g_autofree char *name = g_strconcat(prefix, value, NULL);
    g_string_append_printf(finder->directory, "/%s", name);
    return query_add(&finder->query, name, error);
}

static gboolean take_words(Finder *finder, GStrv words, GError **error)
{
    if (!words || (words[1] && words[2]))
        return error_set(error, EINVAL,
                         "give a QUERY, quoted if it has spaces, and at most one PATH");
    g_autofree char *name = query_name_for(words[0]);
    if (words[1] && !strchr(words[1], '/') && access(words[1], F_OK) < 0)
        return error_set(error, ENOENT, "there is no PATH '%s'; quote a QUERY that has spaces",
                         words[1]);
    if (!add_name(finder, "", name, error) ||
        !(words[1] ? place_find(&finder->place, words[1], error)
                   : place_find_default(&finder->place, error)))
        return FALSE;
    g_string_prepend(finder->directory, finder->place.owner);
    return TRUE;
}

static gboolean parse(Finder *finder, char **argv, GError **error)
{
    gboolean tools = FALSE;
    gboolean each_word = FALSE;
    g_autofree char *since = NULL;
    g_autofree char *until = NULL;
    g_auto(GStrv) words = NULL;
    const GOptionEntry entries[] = {
        {"tools", 0, 0, G_OPTION_ARG_NONE, &tools, "Also tool calls, reasoning and injected text",
         NULL},
        {"words", 0, 0, G_OPTION_ARG_NONE, &each_word, "Every word somewhere in one session", NULL},
        {"since", 0, 0, G_OPTION_ARG_STRING, &since, "From this day, as in 2026-12-01", "DATE"},
        {"until", 0, 0, G_OPTION_ARG_STRING, &until, "Up to the end of this day", "DATE"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, SEARCH_USAGE},
        G_OPTION_ENTRY_NULL,
    };
    g_set_prgname("convofsctl search");
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_set_description(context, DESCRIPTION);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) arguments = g_strdupv(argv);
    return g_option_context_parse_strv(context, &arguments, error) &&
           (!tools || add_name(finder, "+tools", "", error)) &&
           (!each_word || add_name(finder, "+words", "", error)) &&
           (!since || add_name(finder, "+since=", since, error)) &&
           (!until || add_name(finder, "+until=", until, error)) &&
           take_words(finder, words, error);
}

/* The cause of a failed scan is in the mount's status. */
static gboolean explain_failure(const Finder *finder, const GError *failure, GError **error)
{
    g_autofree char *path = g_build_filename(finder->place.top, "status.json", NULL);
    g_autofree char *text = text_printable(finder->query.text);
    g_autofree char *start = g_strdup_printf("'%s': failed: ", text);
    json_t *status = json_load_file(path, 0, NULL);
    const json_t *searches = json_object_get(status, "searches");
    const char *reason = failure->message;
    for (gsize i = json_array_size(searches); i-- > 0;) {
        Text line = text_of(json_string_value(json_array_get(searches, i)));
        if (text_has_prefix(line, start))
            reason = line.data + strlen(start);
    }
    error_set(error, error_code(failure), "the search failed: %s", reason);
    json_decref(status);
    return FALSE;
}

/* Ctrl-Z interrupts the wait, and asking again goes on from there. */
static gboolean read_in_page(const Finder *finder, const char *page, const char *name, Arena *arena,
                             Text *text, GError **error)
{
    g_autofree char *path = g_build_filename(finder->directory->str, page, name, NULL);
    for (;;) {
        g_autoptr(GError) failure = NULL;
        g_auto(Fd) fd = file_open(path, &failure);
        if (fd >= 0 && file_read_all(fd, arena, text, &failure))
            return TRUE;
        if (error_code(failure) != EINTR)
            return explain_failure(finder, failure, error);
    }
}

static void append_excerpt(const Finder *finder, Text excerpt, GString *out)
{
    g_autofree guint8 *marks = query_mark_matches(&finder->query, excerpt);
    for (gsize i = 0; i < excerpt.length; i++) {
        if (marks[i] && (i == 0 || !marks[i - 1]))
            g_string_append(out, MATCH_COLOUR);
        g_string_append_c(out, excerpt.data[i]);
        if (marks[i] && !marks[i + 1])
            g_string_append(out, PLAIN);
    }
}

static void append_hit(const Finder *finder, Text line, GString *out)
{
    g_autofree char *string = finder->hit_pattern ? text_dup(line) : NULL;
    g_auto(GStrv) pieces =
        string ? g_regex_split_full(finder->hit_pattern, string, -1, 0, 0, 2, NULL) : NULL;
    if (pieces && pieces[1]) {
        g_string_append_printf(out, PATH_COLOUR "%s" PLAIN ":" NUMBER_COLOUR "%s" PLAIN ": ",
                               pieces[1], pieces[2]);
        append_excerpt(finder, text_of(pieces[3]), out);
    } else {
        text_append(out, line);
    }
    g_string_append_c(out, '\n');
}

/* Prints the hits of a results.txt, and gives its last line. */
static gboolean print_page(Finder *finder, Text results, Text *figures, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    while (text_next_line(&results, figures)) {
        if (text_has_prefix(*figures, "/"))
            append_hit(finder, *figures, out);
    }
    finder->has_hits |= out->len > 0;
    return (fputs(out->str, stdout) >= 0 && fflush(stdout) == 0) ||
           error_from_errno(error, "cannot print the hits");
}

/* The last page's status covers the pages before it. */
static gboolean report_skips(const Finder *finder, const char *page, Arena *arena, GError **error)
{
    Text status = {0};
    if (!read_in_page(finder, page, "status", arena, &status, error))
        return FALSE;
    if (text_split(status, "\nskipped: ", NULL, &status))
        (void)fprintf(stderr, "convofsctl: skipped: %.*s", TEXT_ARGS(status));
    return TRUE;
}

static gboolean print_pages(Finder *finder, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    for (g_autofree char *page = g_strdup("");; arena_reset(arena)) {
        Text results = {0};
        Text figures = {0};
        if (!read_in_page(finder, page, "results.txt", arena, &results, error) ||
            !print_page(finder, results, &figures, error))
            return FALSE;
        if (text_has_suffix(figures, "no more pages"))
            return text_contains(figures, ", 0 skipped") ||
                   report_skips(finder, page, arena, error);
        /* Unlike the link `next`, this names a page of the very search that was read. */
        g_free(page);
        page = g_strdup(path_name(text_copy(arena, figures).data));
    }
}

int search_main(char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(Finder) finder = {.directory = g_string_new("/search")};
    const char *no_colour = g_getenv("NO_COLOR");
    if (isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
        g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        finder.hit_pattern = g_regex_new(HIT_PATTERN, G_REGEX_RAW, 0, NULL);
    if (parse(&finder, argv, &error) && print_pages(&finder, &error))
        return finder.has_hits ? EXIT_SUCCESS : EXIT_NO_HITS;
    g_autofree char *reason = text_printable(error->message);
    g_printerr("convofsctl: %s\n", reason);
    return EXIT_TROUBLE;
}
