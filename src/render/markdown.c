#include "markdown.h"

#include "convofs/base/timestamp.h"

#define SHORTEST_FENCE 3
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

/* The fence of a code block that `text` opens and never closes, with its indentation. */
static Text open_fence(Text text)
{
    Text open = {0};
    gsize open_length = 0;
    if (!text_split(text, "```", NULL, NULL) && !text_split(text, "~~~", NULL, NULL))
        return open;
    for (Text line; text_next_line(&text, &line);) {
        gsize indent = run_length(line, ' ');
        Text marks = text_skip(line, indent);
        gsize length = MAX(run_length(marks, '`'), run_length(marks, '~'));
        if (length < SHORTEST_FENCE)
            continue;
        Text info = text_trim(text_skip(marks, length));
        if (!open.length && !text_split(info, "`", NULL, NULL)) {
            open = (Text){line.data, indent + length};
            open_length = length;
        } else if (open.length && !info.length && length >= open_length &&
                   marks.data[0] == open.data[open.length - 1]) {
            open.length = 0;
        }
    }
    return open;
}

void markdown_prose(const Markdown *markdown, Text text, gboolean is_conversation)
{
    text = text_skip(text, run_length(text, '\n'));
    while (text_has_suffix(text, "\n"))
        text.length--;
    markdown_history(markdown, text, is_conversation);
    g_string_append_c(markdown->out, '\n');
    text_append(markdown->out, open_fence(text));
    end_line(markdown->out);
}

void markdown_fields(const Markdown *markdown, const Fields *fields)
{
    for (const Field *field = fields->first; field; field = field->next) {
        if (field->name.length) {
            gboolean is_long = text_split(field->value, "\n", NULL, NULL);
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
