/* convofsctl: changes history through a mount's control files, after showing the plan. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/process.h"
#include "convofs/base/text.h"
#include "search.h"
#include "verb.h"

#define EXIT_USAGE 2

#define SUMMARY                                                               \
    "Shows what a change to the history would do, asks, and then makes it.\n" \
    "PATH is a session, a workspace or a whole convofs mount, or a file or link in one."

static const Verb VERBS[] = {
    {"delete", "[erase]", "Delete a session and its sub-sessions", FALSE, run_planned},
    {"strip", "[N[-M]] [older=DAYS] [erase]", "Remove finished tool calls and reasoning", FALSE,
     run_on_messages},
    {"compact", "[native|digest|summary=FILE]", "Make the agent go on from a summary", FALSE,
     run_planned},
    {"cleanup", "[empty] [subagents] [forks] [older=DAYS] [erase]",
     "Delete empty sessions, finished sub-agents or unused forks", FALSE, run_planned},
    {"redact", "< TEXT", "Overwrite a secret, read from standard input, for good", FALSE,
     run_with_secret},
    {"backup", "DIR", "Copy all history to a new directory", TRUE, run_planned},
    {"restore", "[NAME|all]", "Undo a change that is in the trash", TRUE, run_on_trash},
    {"purge", "[NAME|all]", "Drop the means to undo a change", TRUE, run_on_trash},
    {"usage", "[all]", "Show what fills the disk; PATH may be left out", FALSE, run_usage},
    {"reclaim", "", "Give free space in the databases back to the disk", TRUE, run_planned},
    {"cancel", "NUMBER|all", "Stop a job that is under way", TRUE, run_directly},
    {"content", "PRESET", "Choose what transcripts show", TRUE, run_directly},
};

static char *describe_verbs(void)
{
    GString *text =
        g_string_new("Verbs:\n  search " SEARCH_USAGE
                     "\n      Print the lines that hold a text; see 'convofsctl search --help'\n");
    for (const Verb *verb = VERBS; verb < VERBS + G_N_ELEMENTS(VERBS); verb++)
        g_string_append_printf(text, "  %s PATH%s%s\n      %s\n", verb->name,
                               *verb->usage ? " " : "", verb->usage, verb->summary);
    g_string_append(text, "\nExit status: 0 done, 1 refused, declined or failed, 2 wrong usage.");
    return g_string_free(text, FALSE);
}

static const Verb *verb_named(const char *name)
{
    for (gsize i = 0; i < G_N_ELEMENTS(VERBS); i++) {
        if (g_str_equal(VERBS[i].name, name))
            return &VERBS[i];
    }
    return NULL;
}

static void request_clear(Request *request)
{
    place_clear(&request->place);
    g_free(request->arguments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

/* A glob that matches several sessions would otherwise make the others unknown arguments. */
static gboolean check_one_path(const Request *request, const char *next, GError **error)
{
    g_auto(Place) other = {0};
    if (!next || !place_find(&other, next, NULL) || !place_is_session(&other))
        return TRUE;
    return error_set(error, EINVAL, "%s takes one PATH, but '%s' is another; use a loop",
                     request->verb->name, next);
}

static gboolean take_words(Request *request, GStrv words, GError **error)
{
    if (!words)
        return error_set(error, EINVAL, "missing verb");
    if (g_str_equal(words[0], "search"))
        return error_set(error, EINVAL, "search comes first, before any option");
    request->verb = verb_named(words[0]);
    if (!request->verb)
        return error_set(error, EINVAL, "unknown verb '%s'", words[0]);
    if (!words[1] && request->verb->run != run_usage)
        return error_set(error, EINVAL, "missing path");
    request->arguments = g_strjoinv(" ", words + (words[1] ? 2 : 1));
    if (!words[1])
        return place_find_default(&request->place, error);
    if (!strchr(words[1], '/') && strchr(words[1], '=') && access(words[1], F_OK) < 0)
        return error_set(error, EINVAL, "missing path before '%s'", words[1]);
    return place_find(&request->place, words[1], error) && check_one_path(request, words[2], error);
}

/* Leaves the request without a verb where only the version was asked for. */
static gboolean parse(Request *request, char **argv, GError **error)
{
    gboolean show_version = FALSE;
    g_auto(GStrv) words = NULL;
    const GOptionEntry entries[] = {
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &request->yes, "Do not ask", NULL},
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &request->dry_run, "Only show the plan", NULL},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &show_version, "Print the version", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL,
         "VERB PATH [ARGUMENT...]"},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree char *verbs = describe_verbs();
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_set_description(context, verbs);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) arguments = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &arguments, error))
        return FALSE;
    if (show_version)
        puts("convofsctl version " CONVOFS_VERSION);
    return show_version || take_words(request, words, error);
}

static int fail(const Verb *verb, const GError *error)
{
    g_autofree char *reason = text_printable(error->message);
    g_printerr("convofsctl: %s\n", reason);
    /* A shell leaves its loop only if the command dies of the signal. */
    if (error_code(error) == EINTR)
        (void)raise(SIGINT);
    if (error->domain != G_OPTION_ERROR && error_code(error) != EINVAL)
        return EXIT_FAILURE;
    if (verb)
        g_printerr("usage: convofsctl %s PATH %s\n", verb->name, verb->usage);
    else
        g_printerr("see 'convofsctl --help' for usage\n");
    return EXIT_USAGE;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    process_fill_standard_streams();
    (void)setlocale(LC_CTYPE, "");
    if (g_strcmp0(argv[1], "search") == 0)
        return search_main(argv + 1);
    g_autoptr(GError) error = NULL;
    g_auto(Request) request = {0};
    if (!parse(&request, argv, &error) || (request.verb && !request.verb->run(&request, &error)))
        return fail(request.verb, error);
    return EXIT_SUCCESS;
}
