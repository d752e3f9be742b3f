/* messages/NNNN-role.md: everything in a message, in full. No preset applies. */
#include "markdown.h"
#include "writers.h"

#define MAX_NAME_BYTES 200

static void begin(Renderer *renderer)
{
    GString *out = renderer->out[STREAM_MESSAGES];
    markdown_message_title(g_string_append(out, "# "), &renderer->at.turn, renderer->step->model);
}

static void add_fields(const Markdown *markdown, const char *label, const Fields *fields)
{
    if (!fields->first)
        return;
    gsize fence = 0;
    for (const Field *field = fields->first; field; field = field->next) {
        gsize for_name = markdown_fence_length(field->name);
        gsize for_value = markdown_fence_length(field->value);
        fence = MAX(fence, MAX(for_name, for_value));
    }
    markdown_fence(g_string_append(markdown->out, label), fence);
    markdown_fields(markdown, fields);
    markdown_fence(markdown->out, fence);
}

static void add_tool(const Markdown *markdown, const Tool *tool)
{
    Text names = tool->name;
    Text name = {0};
    text_next_line(&names, &name);
    g_string_append(markdown->out, "## Tool: ");
    markdown_history(markdown, text_head(name, MAX_NAME_BYTES), FALSE);
    markdown_tool_result(markdown->out, tool);
    g_string_append_c(markdown->out, '\n');

    Field error = {.value = tool->error};
    add_fields(markdown, "\nInput:\n", &tool->input);
    add_fields(markdown, "\nOutput:\n", &tool->output);
    add_fields(markdown, "\nError:\n", &(Fields){.first = error.value.length ? &error : NULL});
}

static void add_aside(const Markdown *markdown, const char *heading, Text text)
{
    g_string_append(markdown->out, heading);
    markdown_prose(markdown, text, FALSE);
}

static void add_part(Renderer *renderer, const Part *part)
{
    const Markdown markdown = {renderer->out[STREAM_MESSAGES], renderer->regions};
    MessageProgress *message = &renderer->at.message;
    g_string_append_c(markdown.out, '\n');
    switch (part->kind) {
    case PART_TEXT:
        if (message->after_aside)
            g_string_append(markdown.out, "## Text\n\n");
        markdown_prose(&markdown, part->text, TRUE);
        break;
    case PART_REASONING:
        add_aside(&markdown, "## Reasoning\n\n", part->text);
        break;
    case PART_INJECTED:
        add_aside(&markdown, "## Injected by the agent\n\n", part->text);
        break;
    case PART_NOTICE:
        add_aside(&markdown, "## Stopped\n\n", part->text);
        break;
    case PART_SKIPPED:
        add_aside(&(Markdown){markdown.out, NULL}, "## Not shown\n\n", part->text);
        break;
    case PART_TOOL:
        add_tool(&markdown, &part->tool);
        break;
    case PART_ATTACHMENT:
        markdown_attachment(markdown.out, &part->attachment, renderer->file_name, "../");
        return;
    }
    message->after_aside = part->kind != PART_TEXT;
}

const MessageWriter markdown_message_writer = {begin, add_part, NULL};
