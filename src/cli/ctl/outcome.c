#include "outcome.h"

#include <stdio.h>
#include <unistd.h>

#include "convofs/base/error.h"

/* Of a list's lines. The last is often its total. */
#define SHOWN_FIRST 6
#define SHOWN_LAST 1
#define FEWEST_HIDDEN 5

/* How the lines of each list begin. A copy that is left is never hidden. */
static const char *const LISTS[] = {
    "would strip ", "stripped ", "would delete ", "deleted ", "would overwrite ", "overwrote ",
    "would undo ",  "undid ",    "would purge ",  "purged ",  "skipped ",         "session: ",
};

typedef struct {
    guint length;
    guint seen;
} List;

char *outcome_take_last(GString *outcome, const char *prefix)
{
    Text last = {0};
    for (Text rest = text_of_buffer(outcome), line; text_next_line(&rest, &line);)
        last = line;
    if (!text_has_prefix(last, prefix))
        return NULL;
    char *value = text_dup(text_skip(last, strlen(prefix)));
    g_string_truncate(outcome, (gsize)(last.data - outcome->str));
    return value;
}

void outcome_add_skips(GString *outcome, const GString *plan)
{
    g_auto(GStrv) said = g_strsplit(outcome->str, "\n", -1);
    g_autoptr(GHashTable) is_said = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = said; *line; line++)
        g_hash_table_add(is_said, *line);
    g_auto(GStrv) planned = g_strsplit(plan->str, "\n", -1);
    g_autoptr(GString) skips = g_string_new(NULL);
    for (char **line = planned; *line; line++) {
        if (g_str_has_prefix(*line, "skipped ") && !g_hash_table_contains(is_said, *line))
            g_string_append_printf(skips, "%s\n", *line);
    }
    g_string_prepend(outcome, skips->str);
}

static List *list_of(List *lists, Text line)
{
    for (gsize i = 0; i < G_N_ELEMENTS(LISTS); i++) {
        if (text_has_prefix(line, LISTS[i]))
            return &lists[i];
    }
    return NULL;
}

/* Returns whether the list's next line is hidden, and says so in place of the last that is. */
static gboolean pass_line(List *list, GString *out)
{
    if (!list || ++list->seen <= SHOWN_FIRST || list->seen + SHOWN_LAST > list->length ||
        list->length < SHOWN_FIRST + FEWEST_HIDDEN + SHOWN_LAST)
        return FALSE;
    if (list->seen + SHOWN_LAST == list->length)
        g_string_append_printf(out, "... and %u more\n", list->seen - SHOWN_FIRST);
    return TRUE;
}

/* Whether a stage frees no more than the one before, whose figure is in `latest`. */
static gboolean repeats_figure(Text line, Text *latest)
{
    Text before = *latest;
    return text_has_prefix(line, "freed ") && text_split(line, ": ", NULL, latest) &&
           before.length == latest->length && memcmp(before.data, latest->data, before.length) == 0;
}

static void abridge(Text outcome, const char *whole, GString *out)
{
    List lists[G_N_ELEMENTS(LISTS)] = {0};
    for (Text rest = outcome, line; text_next_line(&rest, &line);) {
        List *list = list_of(lists, line);
        if (list)
            list->length++;
    }
    gboolean is_cut = FALSE;
    gboolean is_hidden = FALSE;
    Text figure = {0};
    for (Text line; text_next_line(&outcome, &line);) {
        /* An indented line goes with the one above. */
        if (!text_has_prefix(line, " "))
            is_hidden = pass_line(list_of(lists, line), out);
        is_cut |= is_hidden;
        if (!is_hidden && !repeats_figure(line, &figure))
            g_string_append_printf(out, "%.*s\n", TEXT_ARGS(line));
    }
    if (is_cut && access(whole, F_OK) == 0)
        g_string_append_printf(out, "every line is in %s\n", whole);
}

gboolean outcome_print(const GString *outcome, const char *whole, GError **error)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    gboolean is_terminal = isatty(STDOUT_FILENO);
    if (is_terminal)
        abridge(text_of_buffer(outcome), whole, brief);
    return (fputs(is_terminal ? brief->str : outcome->str, stdout) >= 0 && fflush(stdout) == 0) ||
           error_from_errno(error, "cannot print the outcome");
}
