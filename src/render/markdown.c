#include "markdown.h"

#include "convofs/base/timestamp.h"

#define SHORTEST_FENCE 3
#define CODE_INDENT 4
#define MAX_LIST_DEPTH 16
#define MAX_LABEL_BYTES 120

void markdown_message_title(GString *out, const Turn *turn, Text model)
{
    const char *role = role_word(turn->role);
    g_string_append_printf(out, "%u · %c%s%s", turn->number, g_ascii_toupper(role[0]), role + 1,
                           turn->undone ? " (undone)" : "");
    if (turn->started)
        timestamp_append(g_string_append(out, " · "), turn->started, TIMESTAMP_READING);
    if (model.length && turn->role == ROLE_ASSISTANT)
        text_append_excerpt(g_string_append(out, " · "), model, MAX_LABEL_BYTES);
    g_string_append_c(out, '\n');
}

void markdown_history(const Markdown *markdown, Text text, gboolean is_conversation)
{
    if (markdown->regions && text.length) {
        Region region = {markdown->out->len, text.length, is_conversation};
        g_array_append_val(markdown->regions, region);
    }
    text_append(markdown->out, text);
}

static void end_line(GString *out)
{
    if (out->len && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}

static gsize run_length(Text text, char byte)
{
    gsize length = 0;
    while (length < text.length && text.data[length] == byte)
        length++;
    return length;
}

/* The length of the "- " or "12. " that `text` starts with, or 0. */
static gsize list_marker_length(Text text)
{
    gsize digits = 0;
    while (digits < text.length && g_ascii_isdigit(text.data[digits]))
        digits++;
    Text rest = text_skip(text, digits);
    gboolean is_marker =
        rest.length >= 2 && rest.data[1] == ' ' && strchr(digits ? ".)" : "-*+", rest.data[0]);
    return is_marker ? digits + 2 : 0;
}

/* As much of CommonMark as it takes to tell which lines are fences. */
typedef struct {
    gsize margins[MAX_LIST_DEPTH + 1]; /* the column at which content starts, at each depth */
    guint depth;
    Text fence; /* empty outside a code block */
} Nesting;

/* Leaves and enters list items. Returns what is left of the line, or nothing if it is indented. */
static Text follow_lists(Nesting *nesting, Text line)
{
    gsize indent = run_length(line, ' ');
    if (indent == line.length || line.data[indent] == '\t')
        return (Text){0};
    for (; indent < nesting->margins[nesting->depth]; nesting->depth--)
        nesting->fence.length = 0;
    if (indent - nesting->margins[nesting->depth] >= CODE_INDENT)
        return (Text){0};
    for (gsize marker; !nesting->fence.length && nesting->depth < MAX_LIST_DEPTH &&
                       (marker = list_marker_length(text_skip(line, indent)));) {
        indent += marker + run_length(text_skip(line, indent + marker), ' ');
        nesting->margins[++nesting->depth] = indent;
    }
    return text_skip(line, indent);
}

static void follow_line(Nesting *nesting, Text line)
{
    Text rest = follow_lists(nesting, line);
    Text marks = {rest.data, MAX(run_length(rest, '`'), run_length(rest, '~'))};
    if (marks.length < SHORTEST_FENCE)
        return;
    Text info = text_trim(text_skip(rest, marks.length));
    if (!nesting->fence.length) {
        if (marks.data[0] == '~' || !text_contains(info, "`"))
            nesting->fence = marks;
    } else if (!info.length && marks.length >= nesting->fence.length &&
               marks.data[0] == nesting->fence.data[0]) {
        nesting->fence.length = 0;
    }
}

static void close_open_fence(GString *out, Text text)
{
    if (!text_contains(text, "```") && !text_contains(text, "~~~"))
        return;
    Nesting nesting = {0};
    for (Text line; text_next_line(&text, &line);)
        follow_line(&nesting, line);
    if (nesting.fence.length)
        g_string_append_printf(out, "%*s%.*s\n", (int)nesting.margins[nesting.depth], "",
                               TEXT_ARGS(nesting.fence));
}

void markdown_prose(const Markdown *markdown, Text text, gboolean is_conversation)
{
    text = text_skip(text, run_length(text, '\n'));
    while (text_has_suffix(text, "\n"))
        text.length--;
    markdown_history(markdown, text, is_conversation);
    g_string_append_c(markdown->out, '\n');
    close_open_fence(markdown->out, text);
}

void markdown_fields(const Markdown *markdown, const Fields *fields)
{
    for (const Field *field = fields->first; field; field = field->next) {
        if (field->name.length) {
            gboolean is_long = text_contains(field->value, "\n");
            text_append(markdown->out, field->name);
            g_string_append(markdown->out, is_long ? ":\n" : ": ");
        }
        markdown_history(markdown, field->value, FALSE);
        end_line(markdown->out);
    }
}

static gsize longest_backtick_run(Text text)
{
    gsize longest = 0;
    for (const char *at; text.length && (at = memchr(text.data, '`', text.length));) {
        text = text_skip(text, (gsize)(at - text.data));
        gsize length = run_length(text, '`');
        longest = MAX(longest, length);
        text = text_skip(text, length);
    }
    return longest;
}

gsize markdown_fence_length(Text text)
{
    gsize longest = longest_backtick_run(text);
    return MAX(SHORTEST_FENCE, longest + 1);
}

static void append_backticks(GString *out, gsize count)
{
    while (count--)
        g_string_append_c(out, '`');
}

void markdown_fence(GString *out, gsize length)
{
    append_backticks(out, length);
    g_string_append_c(out, '\n');
}

void markdown_code_span(GString *out, Text line)
{
    gsize longest = longest_backtick_run(line);
    const char *padding = longest ? " " : "";
    append_backticks(out, longest + 1);
    text_append(g_string_append(out, padding), line);
    append_backticks(g_string_append(out, padding), longest + 1);
}

void markdown_attachment(GString *out, const Attachment *attachment, const GString *file_name,
                         const char *prefix)
{
    g_string_append(out, "Attachment: ");
    if (file_name->len) {
        markdown_code_span(g_string_append_c(out, '['), text_of_buffer(file_name));
        g_string_append_printf(out, "](%sattachments/", prefix);
        g_string_append_uri_escaped(out, file_name->str, NULL, TRUE);
        g_string_append(out, ")\n");
        return;
    }
    g_autoptr(GString) name = g_string_new(NULL);
    text_append_excerpt(name, attachment->name.length ? attachment->name : TEXT("unnamed"),
                        MAX_LABEL_BYTES);
    markdown_code_span(out, text_of_buffer(name));
    g_string_append(out, " (not stored)\n");
}

void markdown_tool_result(GString *out, const Tool *tool)
{
    if (tool->has_exit_code && tool->exit_code != 0)
        g_string_append_printf(out, " (exit %d)", tool->exit_code);
    else if (tool->state != TOOL_COMPLETED)
        g_string_append_printf(out, " (%s)", tool_state_word(tool->state));
}
