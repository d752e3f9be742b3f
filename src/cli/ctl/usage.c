/* usage.tsv for people: the totals by kind, and the largest lines, with bars. */
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/file.h"
#include "verb.h"

#define BAR_WIDTH 20
#define LINES_SHOWN 20
#define WAITING "measuring..."

/* The columns of usage.tsv. */
enum {
    BYTES,
    KIND,
    AGENT,
    TEXT_BYTES,
    TOOL_BYTES,
    REASONING_BYTES,
    ATTACHMENT_BYTES,
    OTHER_BYTES,
    WHAT,
    PATH,
    STORE,
    COMMAND,
    COLUMNS,
};

/* Each is one column of the lines of one kind. */
static const struct {
    const char *kind;
    int column;
    const char *label;
} TOTALS[] = {
    {"session", TEXT_BYTES, "text"},
    {"session", TOOL_BYTES, "tool calls (convofsctl strip)"},
    {"session", REASONING_BYTES, "reasoning (convofsctl strip)"},
    {"session", ATTACHMENT_BYTES, "attachments"},
    {"session", OTHER_BYTES, "other copies and metadata"},
    {"shared", BYTES, "shared"},
    {"orphaned", BYTES, "orphaned (convofsctl reclaim)"},
    {"free", BYTES, "free (convofsctl reclaim)"},
    {"overhead", BYTES, "overhead"},
    {"unread", BYTES, "unread"},
};

static guint64 number_in(GStrv cells, int column)
{
    return g_ascii_strtoull(cells[column], NULL, 10);
}

/* For a session, the lines of it and of its sub-sessions, from its workspace's file. */
static GPtrArray *read_lines(const Place *place, GError **error)
{
    const char *owner = path_below(place->owner, place->top);
    g_auto(GStrv) names = g_strsplit(owner, "/", 3);
    gboolean is_session = g_strv_length(names) == 3;
    g_autofree char *path =
        *owner ? g_build_filename(place->top, names[0], names[1], "usage.tsv", NULL)
               : g_build_filename(place->top, "usage.tsv", NULL);
    g_autofree char *table = NULL;
    if (!g_file_get_contents(path, &table, NULL, error))
        return NULL;
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_auto(GStrv) rows = g_strsplit(table, "\n", -1);
    for (guint i = 0; rows[i]; i++) {
        g_auto(GStrv) cells = g_strsplit(rows[i], "\t", COLUMNS);
        if (i > 0 && g_strv_length(cells) == COLUMNS &&
            (!is_session || path_below(cells[PATH], owner)))
            g_ptr_array_add(lines, g_steal_pointer(&cells));
    }
    return lines;
}

static guint64 sum(const GPtrArray *lines, guint first, const char *kind, int column)
{
    guint64 bytes = 0;
    for (guint i = first; i < lines->len; i++) {
        GStrv cells = lines->pdata[i];
        bytes += !kind || g_str_equal(cells[KIND], kind) ? number_in(cells, column) : 0;
    }
    return bytes;
}

static void print_bar(guint64 bytes, guint64 whole, const char *label)
{
    g_autofree char *size = g_format_size(bytes);
    g_autoptr(GString) plain = g_string_new(size);
    g_string_replace(plain, "\u00a0", " ", 0);
    g_autofree char *bar = g_strnfill(whole ? (bytes * BAR_WIDTH + whole / 2) / whole : 0, '#');
    printf("%10s  %-*s  %s\n", plain->str, BAR_WIDTH, bar, label);
}

static void print_line(GStrv cells, guint64 largest)
{
    gboolean is_session = g_str_equal(cells[KIND], "session");
    g_autoptr(GString) label = g_string_new(NULL);
    if (is_session) {
        g_string_append(label, cells[PATH]);
    } else {
        g_string_printf(label, "%s, %s: %s", cells[AGENT], cells[KIND], cells[WHAT]);
        if (*cells[STORE])
            g_string_append_printf(label, " in %s", cells[STORE]);
        if (*cells[COMMAND])
            g_string_append_printf(label, " (%s)", cells[COMMAND]);
    }
    print_bar(number_in(cells, BYTES), largest, label->str);
}

gboolean run_usage(const Request *request, GError **error)
{
    gboolean shows_all = g_str_equal(request->arguments, "all");
    if (*request->arguments && !shows_all)
        return error_set(error, EINVAL, "unknown argument");
    /* The first time, this reads all of the history. */
    gboolean is_watched = isatty(STDERR_FILENO);
    if (is_watched)
        g_printerr(WAITING);
    g_autoptr(GPtrArray) lines = read_lines(&request->place, error);
    if (is_watched)
        g_printerr("\r%*s\r", (int)strlen(WAITING), "");
    if (!lines)
        return FALSE;
    guint64 whole = sum(lines, 0, NULL, BYTES);
    print_bar(whole, 0, "in all");
    for (gsize i = 0; i < G_N_ELEMENTS(TOTALS); i++) {
        guint64 bytes = sum(lines, 0, TOTALS[i].kind, TOTALS[i].column);
        if (bytes)
            print_bar(bytes, whole, TOTALS[i].label);
    }
    puts("\nLargest first:");
    guint shown = shows_all ? lines->len : MIN(lines->len, LINES_SHOWN);
    for (guint i = 0; i < shown; i++)
        print_line(lines->pdata[i], number_in(lines->pdata[0], BYTES));
    g_autofree char *more = g_strdup_printf("%u more; add 'all' after PATH", lines->len - shown);
    if (shown < lines->len)
        print_bar(sum(lines, shown, NULL, BYTES), 0, more);
    return TRUE;
}
