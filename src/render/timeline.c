/* timeline.tsv: where each message and tool call is in the transcript. */
#include "convofs/base/timestamp.h"
#include "convofs/render/tsv.h"
#include "writers.h"

#define MAX_EXCERPT_BYTES 120
#define MAX_SUMMARY_BYTES 400 /* already short, and ends in the call's result */

void timeline_open(Renderer *renderer)
{
    g_string_append(renderer->out[STREAM_TIMELINE], "number\ttime\tkind\texcerpt\tline\n");
}

static void add_row(Renderer *renderer, const char *kind, Text excerpt, gsize max_bytes,
                    guint64 line)
{
    GString *out = renderer->out[STREAM_TIMELINE];
    g_string_append_printf(out, "%u\t", renderer->at.turn.number);
    if (renderer->at.turn.time)
        timestamp_append(out, renderer->at.turn.time, TIMESTAMP_ISO);
    g_string_append_c(g_string_append(g_string_append_c(out, '\t'), kind), '\t');
    tsv_append_text(out, excerpt, max_bytes);
    g_string_append_printf(out, "\t%" G_GUINT64_FORMAT "\n", line);
}

void timeline_add_message(Renderer *renderer, Text excerpt, guint64 line)
{
    if (renderer->at.message.in_timeline)
        return;
    renderer->at.message.in_timeline = TRUE;
    add_row(renderer, role_word(renderer->at.turn.role), excerpt, MAX_EXCERPT_BYTES, line);
}

void timeline_add_tool(Renderer *renderer, Text summary, guint64 line)
{
    add_row(renderer, "tool", summary, MAX_SUMMARY_BYTES, line);
}
