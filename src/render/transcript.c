/*
 * transcript.md. It may only grow while a session runs, so it holds nothing that can change later:
 * no counts, and no title, which agents set after the first prompt.
 */
#include "convofs/base/file.h"
#include "markdown.h"
#include "writers.h"

#define MAX_SUBJECT_BYTES 160
#define SHORT_BODY_LINES 12
#define SHORT_BODY_BYTES 1200

static GString *out_of(const Renderer *renderer)
{
    return renderer->out[STREAM_TRANSCRIPT];
}

static void count_lines_since(Renderer *renderer, gsize offset)
{
    Text added = text_skip(text_of_buffer(out_of(renderer)), offset);
    renderer->at.transcript_lines += text_count_newlines(added);
}

void transcript_open(Renderer *renderer, const Session *session)
{
    GString *out = out_of(renderer);
    g_string_append_printf(out, "# %s session ", session->store->source->agent->label);
    text_append_excerpt(out, text_of(session->id), MAX_SUBJECT_BYTES);
    g_string_append_c(out, '\n');
    renderer->at.transcript_lines++;
}

/* A heading waits for something to show under it. Returns its line, or 0 if it was there. */
static guint64 ensure_heading(Renderer *renderer)
{
    const Turn *turn = &renderer->at.turn;
    if (renderer->at.message.in_transcript)
        return 0;
    renderer->at.message.in_transcript = TRUE;
    gsize start = out_of(renderer)->len;
    g_string_append(out_of(renderer), turn->role == ROLE_ASSISTANT ? "\n## " : "\n---\n\n## ");
    markdown_message_title(out_of(renderer), turn, renderer->step->model);
    count_lines_since(renderer, start);
    guint64 line = renderer->at.transcript_lines;
    if (turn->role == ROLE_COMPACTION) {
        g_string_append(
            out_of(renderer),
            "\n*From here on, the model sees this summary in place of what came before.*\n");
        renderer->at.transcript_lines += 2;
    }
    return line;
}

/* "read src/tax.js", "shell: npm test (exit 1)" */
static void append_summary(GString *out, const Tool *tool, ToolKind kind, const char *directory)
{
    Text subject = tool_subject(tool);
    if (kind == TOOL_KIND_SHELL) {
        g_string_append(out, "shell:");
    } else {
        g_autofree char *path = text_dup(text_head(subject, PATH_MAX));
        const char *relative = path_below(path, directory);
        if (relative && *relative)
            subject = text_skip(subject, (gsize)(relative - path));
        /* Agents have many names for reading and editing; only a few tell the reader more. */
        gboolean is_telling =
            kind == TOOL_KIND_EDIT
                ? g_ascii_strncasecmp(tool->name.data, "delete", MIN(tool->name.length, 6)) == 0
                : kind != TOOL_KIND_READ;
        text_append_excerpt(out, is_telling ? tool->name : text_of(tool_kind_word(kind)),
                            MAX_SUBJECT_BYTES);
    }
    if (subject.length)
        text_append_excerpt(g_string_append_c(out, ' '), subject, MAX_SUBJECT_BYTES);
    markdown_tool_result(out, tool);
}

static Text short_body(Text body)
{
    Text rest = text_head(body, SHORT_BODY_BYTES);
    Text line;
    for (int i = 0; i < SHORT_BODY_LINES && text_next_line(&rest, &line); i++)
        continue;
    return (Text){body.data, (gsize)(rest.data - body.data)};
}

static void add_body(Renderer *renderer, const char *label, const Fields *fields)
{
    if (!fields->first)
        return;
    g_autoptr(GString) buffer = g_string_new(NULL);
    markdown_fields(&(Markdown){buffer, NULL}, fields);
    Text body = text_of_buffer(buffer);
    Text shown = renderer->style.preset->bodies == BODIES_SHORT ? short_body(body) : body;
    Text hidden = text_skip(body, shown.length);

    GString *out = out_of(renderer);
    gsize fence = markdown_fence_length(shown);
    markdown_fence(g_string_append(out, label), fence);
    text_append(out, shown);
    markdown_fence(g_string_append(out, text_has_suffix(shown, "\n") ? "" : "\n"), fence);
    if (text_trim(hidden).length) {
        gsize lines = text_count_newlines(hidden);
        g_string_append_printf(out, "*%zu more line%s (%zu bytes) in messages/", lines,
                               lines == 1 ? "" : "s", hidden.length);
        turn_append_name(&renderer->at.turn, out);
        g_string_append(out, ".md*\n");
    }
    renderer->at.message.in_list = FALSE;
}

static void add_tool(Renderer *renderer, const Tool *tool, Text summary)
{
    markdown_code_span(g_string_append(out_of(renderer), "- "), summary);
    g_string_append_c(out_of(renderer), '\n');
    if (renderer->style.preset->bodies == BODIES_HIDDEN)
        return;
    Field error = {.value = tool->error};
    add_body(renderer, "\nInput:\n", &tool->input);
    add_body(renderer, "\nOutput:\n", &tool->output);
    add_body(renderer, "\nError:\n", &(Fields){.first = error.value.length ? &error : NULL});
}

static void add_quote(GString *out, const char *label, Text text)
{
    g_string_append_printf(out, "> **%s**\n>\n", label);
    text = text_trim(text);
    for (Text line; text_next_line(&text, &line);) {
        text_append(g_string_append(out, line.length ? "> " : ">"), line);
        g_string_append_c(out, '\n');
    }
}

static void add_content(Renderer *renderer, const Part *part, Text summary)
{
    static const char *const QUOTE_LABELS[] = {
        [PART_REASONING] = "Reasoning",
        [PART_INJECTED] = "Injected by the agent",
        [PART_NOTICE] = "Stopped",
        [PART_SKIPPED] = "Not shown",
    };
    GString *out = out_of(renderer);
    if (part->kind == PART_TEXT)
        markdown_prose(&(Markdown){out, NULL}, part->text, TRUE);
    else if (part->kind == PART_TOOL)
        add_tool(renderer, &part->tool, summary);
    else if (part->kind == PART_ATTACHMENT)
        markdown_attachment(g_string_append(out, "- "), &part->attachment, renderer->file_name, "");
    else
        add_quote(out, QUOTE_LABELS[part->kind], part->text);
}

/* Returns the part's first line. */
static guint64 add_shown_part(Renderer *renderer, const Part *part, Text summary)
{
    MessageProgress *message = &renderer->at.message;
    gboolean is_item = part->kind == PART_TOOL || part->kind == PART_ATTACHMENT;
    if (!is_item || !message->in_list) {
        g_string_append_c(out_of(renderer), '\n');
        renderer->at.transcript_lines++;
    }
    message->in_list = is_item;
    guint64 line = renderer->at.transcript_lines + 1;
    gsize start = out_of(renderer)->len;
    add_content(renderer, part, summary);
    count_lines_since(renderer, start);
    return line;
}

static void add_tool_part(Renderer *renderer, const Part *part)
{
    ToolKind kind = tool_kind(&part->tool);
    gboolean is_shown = preset_shows_tool(renderer->style.preset, kind);
    if (!is_shown && part->tool.state != TOOL_PENDING)
        return;
    g_autoptr(GString) summary = g_string_new(NULL);
    append_summary(summary, &part->tool, kind, renderer->style.directory);
    guint64 line = renderer->at.transcript_lines;
    if (is_shown) {
        guint64 heading_line = ensure_heading(renderer);
        line = add_shown_part(renderer, part, text_of_buffer(summary));
        if (renderer->at.turn.role != ROLE_ASSISTANT)
            timeline_add_message(renderer, text_of_buffer(summary),
                                 heading_line ? heading_line : line);
    }
    timeline_add_tool(renderer, text_of_buffer(summary), line);
}

void transcript_add_part(Renderer *renderer, const Part *part)
{
    const Preset *preset = renderer->style.preset;
    if (part->kind == PART_TOOL) {
        add_tool_part(renderer, part);
        return;
    }
    if ((part->kind == PART_REASONING && !preset->reasoning) ||
        (part->kind == PART_INJECTED && !preset->injected))
        return;
    guint64 heading_line = ensure_heading(renderer);
    guint64 line = add_shown_part(renderer, part, (Text){0});
    /* A reply's marker waits for its first words, so that a step of tools alone gets none. */
    if (part->kind == PART_ATTACHMENT && renderer->at.turn.role != ROLE_ASSISTANT)
        timeline_add_message(renderer, part->attachment.name, heading_line ? heading_line : line);
    else if (part->kind == PART_TEXT || part->kind == PART_NOTICE || part->kind == PART_SKIPPED)
        timeline_add_message(renderer, part->text, heading_line ? heading_line : line);
}
