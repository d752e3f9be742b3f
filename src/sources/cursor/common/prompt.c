#include "prompt.h"

#include <time.h>

#include "convofs/base/timestamp.h"

#define MAX_DATE_BYTES 100

/* How a message with no query starts when Cursor wrote it. People type tags of their own too. */
static const char *const INJECTED_TAGS[] = {
    "<user_info>",           "<timestamp>",      "<rules>",           "<system_reminder>",
    "<system_notification>", "<attached_files>", "<cursor_commands>", NULL,
};

/* Reads the "+5:30)" or ")" that follows "(UTC", as seconds east. */
static gboolean parse_zone(const char *zone, gint64 *seconds)
{
    struct tm offset = {0};
    gboolean has_offset =
        (*zone == '+' || *zone == '-') &&
        (strptime(zone + 1, "%H:%M)", &offset) || strptime(zone + 1, "%H)", &offset));
    *seconds = (gint64)(*zone == '-' ? -60 : 60) * (offset.tm_hour * 60 + offset.tm_min);
    return has_offset || *zone == ')';
}

/* Reads "Monday, Aug 24, 2026, 3:01 PM (UTC-5)". 0 for what is no date. */
static gint64 parse_date(Text text)
{
    static const char *const FORMATS[] = {"%a, %b %d, %Y, %I:%M %p (UTC",
                                          "%a, %b %d, %Y, %H:%M (UTC"};
    if (!text.length || text.length > MAX_DATE_BYTES)
        return 0;
    /* JavaScript may put a narrow no-break space before "PM". */
    g_autofree char *plain = g_utf8_normalize(text.data, (gssize)text.length, G_NORMALIZE_NFKC);
    for (gsize i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        struct tm date = {0};
        gint64 east = 0;
        const char *zone = strptime(plain, FORMATS[i], &date);
        if (zone && parse_zone(zone, &east))
            return timestamp_checked((timegm(&date) - east) * 1000);
    }
    return timestamp_parse(text);
}

static void add_injected(Step *step, Text text)
{
    Text before;
    Text date;
    Text after;
    if (!step->time && text_split(text, "<timestamp>", &before, &after) &&
        text_split(after, "</timestamp>", &date, &after) && (step->time = parse_date(date))) {
        step_add_text(step, PART_INJECTED, text_trim(before));
        text = after;
    }
    step_add_text(step, PART_INJECTED, text_trim(text));
}

/* The tag counts at the start of a line or after another tag, not in mid-sentence. */
static gboolean split_at_query(Text text, Text *before, Text *after)
{
    for (*after = text; text_split(*after, "<user_query>", before, after);) {
        *before = (Text){text.data, (gsize)(before->data - text.data) + before->length};
        Text trimmed = text_trim(*before);
        if (!trimmed.length || text_has_suffix(*before, "\n") || text_has_suffix(trimmed, ">"))
            return TRUE;
    }
    return FALSE;
}

gboolean prompt_has_query(Text text)
{
    Text before;
    Text after;
    return split_at_query(text, &before, &after);
}

/* Takes what follows the last closing tag off `query`, which may quote that tag. */
static Text take_trailer(Text *query)
{
    Text start = *query;
    Text trailer = {0};
    for (Text rest = start, piece; text_split(rest, "</user_query>", &piece, &rest);) {
        query->length = (gsize)(piece.data - start.data) + piece.length;
        trailer = rest;
    }
    return trailer;
}

/* Takes Cursor's own blocks off the start of a message that has no query. */
static Text take_preamble(Text *text)
{
    Text preamble = {text->data, 0};
    gboolean is_injected = text_match_prefix(text_trim(*text), INJECTED_TAGS) != NULL;
    for (Text rest = *text, line; is_injected && text_next_line(&rest, &line);) {
        if (text_has_suffix(text_trim(line), ">") && text_contains(line, "</"))
            preamble.length = text->length - rest.length;
    }
    *text = text_skip(*text, preamble.length);
    return preamble;
}

/* Drops the white space that sets a query off from its tags, but not its indentation. */
static Text unwrap(Text query)
{
    Text core = text_trim(query);
    while (core.length && core.data > query.data && core.data[-1] != '\n')
        core = (Text){core.data - 1, core.length + 1};
    return core;
}

void prompt_decode(Step *step, Text text, gboolean is_framed)
{
    Text before;
    Text typed;
    Text after = {0};
    gboolean has_query = split_at_query(text, &before, &typed);
    if (has_query) {
        after = take_trailer(&typed);
    } else if (is_framed) {
        before = text;
        typed = (Text){0};
    } else {
        typed = text;
        before = take_preamble(&typed);
    }
    add_injected(step, before);
    if (step_add_text(step, PART_TEXT, unwrap(typed)) || has_query)
        step->role = ROLE_USER;
    add_injected(step, after);
}
