/* messages/NNNN-role.json. Written a part to a line, so that no message is ever held whole. */
#include "convofs/render/describe.h"
#include "markdown.h"
#include "writers.h"

static json_t *string_of(Text clean)
{
    return json_stringn_nocheck(clean.data ? clean.data : "", clean.length);
}

static json_t *string_or_null(Text clean)
{
    return clean.length ? string_of(clean) : json_null();
}

static void begin(Renderer *renderer)
{
    const Turn *turn = &renderer->at.turn;
    GString *out = renderer->out[STREAM_MESSAGES];
    describe_append(out,
                    json_pack("{s:I, s:s, s:b, s:o, s:o, s:[]}", "number", (json_int_t)turn->number,
                              "role", role_word(turn->role), "undone", turn->undone, "time",
                              describe_time(turn->started), "model",
                              string_or_null(renderer->step->model), "parts"),
                    FALSE);
    g_string_truncate(out, out->len - strlen("]}\n"));
}

static void end(Renderer *renderer)
{
    g_string_append(renderer->out[STREAM_MESSAGES], "\n]}\n");
}

static json_t *describe_input(const Fields *fields)
{
    json_t *input = json_object();
    g_autoptr(GString) name = g_string_new(NULL);
    for (const Field *field = fields->first; field; field = field->next) {
        text_append(g_string_truncate(name, 0), field->name.length ? field->name : TEXT("text"));
        while (json_object_get(input, name->str))
            g_string_append_printf(name, "#%zu", json_object_size(input) + 1);
        json_object_set_new_nocheck(input, name->str, string_of(field->value));
    }
    return input;
}

static json_t *describe_tool(const Tool *tool)
{
    /* Plain output is given exactly; several fields read as they do in the message file. */
    const Field *first = tool->output.first;
    gboolean is_plain = first && !first->next && !first->name.length;
    g_autoptr(GString) output = g_string_new(NULL);
    if (!is_plain)
        markdown_fields(&(Markdown){output, NULL}, &tool->output);
    return json_pack("{s:s, s:o, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "type", "tool", "name",
                     string_of(tool->name), "kind", tool_kind_word(tool_kind(tool)), "state",
                     tool_state_word(tool->state), "exit_code",
                     tool->has_exit_code ? json_integer(tool->exit_code) : json_null(), "input",
                     describe_input(&tool->input), "output",
                     string_of(is_plain ? first->value : text_of_buffer(output)), "error",
                     string_of(tool->error), "subsession", string_or_null(tool->child_id));
}

static json_t *describe_part(const Renderer *renderer, const Part *part)
{
    static const char *const TEXT_TYPES[] = {
        [PART_TEXT] = "text",     [PART_REASONING] = "reasoning", [PART_INJECTED] = "injected",
        [PART_NOTICE] = "notice", [PART_SKIPPED] = "skipped",
    };
    if (part->kind == PART_TOOL)
        return describe_tool(&part->tool);
    if (part->kind != PART_ATTACHMENT)
        return json_pack("{s:s, s:o}", "type", TEXT_TYPES[part->kind], "text",
                         string_of(part->text));
    return json_pack("{s:s, s:o, s:o, s:o}", "type", "attachment", "name",
                     string_or_null(part->attachment.name), "mime",
                     string_or_null(part->attachment.mime), "file",
                     string_or_null(text_of_buffer(renderer->file_name)));
}

static void add_part(Renderer *renderer, const Part *part)
{
    GString *out = renderer->out[STREAM_MESSAGES];
    json_t *value = describe_part(renderer, part);
    json_object_set_new(value, "unfinished", json_boolean(part->unfinished));
    describe_append(g_string_append(out, renderer->at.message.has_parts ? ",\n" : "\n"), value,
                    FALSE);
    g_string_truncate(out, out->len - 1);
}

const MessageWriter json_message_writer = {begin, add_part, end};
