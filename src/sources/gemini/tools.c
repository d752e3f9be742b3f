/*
 * A call is stored in `toolCalls`, and may be again as a part of the content. Its result is stored
 * with it, and again in the next message. The copies are used only where the first is missing.
 */
#include "../files/sidefile.h"
#include "gemini.h"
#include "message.h"

#define SHELL_TOOL "run_shell_command"
#define MASKED "<tool_output_masked>"

typedef struct {
    Step *step;
    const Session *session;
    const Token *partner;
} Decoding;

/* Output that is too long, or too old, gives way to an excerpt and the path of a file. */
static Text whole_output(const Decoding *decoding, Text output)
{
    Text rest = {0};
    if (text_has_prefix(output, "Output too large."))
        text_split(output, "For full output see: ", NULL, &rest);
    else if (text_has_prefix(output, MASKED))
        text_split(output, "Full output available at: ", NULL, &rest);
    Text path;
    if (!text_next_line(&rest, &path))
        return output;
    g_autofree char *folder = gemini_project_folder(decoding->session->locator);
    Text saved =
        folder ? sidefile_output(decoding->step, folder, "tool-outputs/*/*", path) : (Text){0};
    return saved.length ? saved : output;
}

static Text unwrap(Text text, const char *start, const char *end)
{
    if (!text_has_prefix(text, start) || !text_has_suffix(text_skip(text, strlen(start)), end))
        return text;
    return (Text){text.data + strlen(start), text.length - strlen(start) - strlen(end)};
}

/* Cuts off the last line if it starts with `label`, and gives the rest of that line. */
static gboolean take_last_line(Text *text, const char *label, Text *value)
{
    const char *newline = memrchr(text->data, '\n', text->length);
    Text line = newline ? text_skip(*text, (gsize)(newline + 1 - text->data)) : (Text){0};
    if (!text_has_prefix(line, label))
        return FALSE;
    *value = text_skip(line, strlen(label));
    text->length -= line.length + 1;
    return TRUE;
}

/* The shell's report is "Output: ...", then lines for whatever is notable, then the group's id. */
static Text take_shell_report(Tool *tool, Text report)
{
    Text value;
    if (!text_has_prefix(report, "Output: "))
        return report;
    Text output = text_skip(report, strlen("Output: "));
    gboolean has_ended = take_last_line(&output, "Process Group PGID: ", &value);
    Text rest = output;
    take_last_line(&rest, "Background PIDs: ", &value);
    gboolean is_plain = rest.length == output.length;
    gboolean was_killed = take_last_line(&rest, "Signal: ", &value);
    tool->has_exit_code = has_ended && !was_killed && tool->state == TOOL_COMPLETED;
    if (take_last_line(&rest, "Exit Code: ", &value) && value.length &&
        g_ascii_isdigit(value.data[0])) {
        tool->has_exit_code = TRUE;
        tool->exit_code = (int)g_ascii_strtoll(value.data, NULL, 10);
        return is_plain && !was_killed ? rest : output;
    }
    return output;
}

static void add_output_text(const Decoding *decoding, Tool *tool, const Token *string)
{
    Text text = whole_output(decoding, token_text(decoding->step->arena, string));
    text = unwrap(text, "<untrusted_context>\n", "\n</untrusted_context>");
    if (text_is(tool->name, SHELL_TOOL))
        text = take_shell_report(tool, text);
    fields_add(&tool->output, decoding->step->arena, (Text){0}, text);
}

static void add_response(const Decoding *decoding, Tool *tool, const Token *response)
{
    Step *step = decoding->step;
    if (token_type(response) != TOKEN_OBJECT) {
        step_add_fields(step, &tool->output, "", response);
        return;
    }
    TOKEN_FOREACH (value, response) {
        const Token *key = token_key(value);
        if (token_type(value) == TOKEN_STRING && token_is(key, "output"))
            add_output_text(decoding, tool, value);
        else if (token_type(value) == TOKEN_STRING && token_is(key, "error"))
            tool->error = token_text(step->arena, value);
        else
            step_add_fields(step, &tool->output, token_text(step->arena, key).data, value);
    }
}

static gboolean have_same(Arena *arena, const Token *a, const Token *b, const char *member)
{
    return text_is(token_text(arena, token_get(a, member)),
                   token_text(arena, token_get(b, member)).data);
}

/* Parts can answer several calls. This finds the one for `call`, by its id or else its name. */
static const Token *find_answer(Arena *arena, const Token *parts, const Token *call)
{
    for (const Token *part = gemini_first_part(parts); part; part = gemini_next_part(parts, part)) {
        const Token *answer = token_get(part, "functionResponse");
        gboolean have_ids = token_get(answer, "id") && token_get(call, "id");
        if (answer && have_same(arena, answer, call, have_ids ? "id" : "name"))
            return part;
    }
    return NULL;
}

static gboolean is_masked(Arena *arena, const Token *parts, const Token *call)
{
    const Token *output =
        token_get(find_answer(arena, parts, call), "functionResponse.response.output");
    return text_has_prefix(token_text_start(arena, output, 6 * strlen(MASKED)), MASKED);
}

/* An update replaces a result, unless it only hides the result from the model. */
static const Token *result_of(const Decoding *decoding, const Token *call)
{
    Arena *arena = decoding->step->arena;
    const Token *own =
        gemini_first_part(token_get(call, "result")) ? token_get(call, "result") : NULL;
    TOKEN_FOREACH (update, token_get(decoding->partner, "toolCalls")) {
        const Token *result = token_get(update, "result");
        if (result && have_same(arena, update, call, "id") &&
            !(own && is_masked(arena, result, call)))
            return result;
    }
    const Token *responses = token_get(decoding->partner, "content");
    return !own && find_answer(arena, responses, call) ? responses : own;
}

static ToolState state_of(const Token *call, const Token *answer)
{
    const Token *status = token_get(call, "status");
    if (token_is(status, "success"))
        return TOOL_COMPLETED;
    if (token_is(status, "cancelled"))
        return TOOL_CANCELLED;
    if (token_is(status, "error") || token_get(answer, "functionResponse.response.error"))
        return TOOL_FAILED;
    return answer ? TOOL_COMPLETED : TOOL_PENDING;
}

/* Adds the answer at `part`, and the files and text that follow it. */
static void add_answer(const Decoding *decoding, Tool *tool, const Token *parts, const Token *part)
{
    add_response(decoding, tool, token_get(part, "functionResponse.response"));
    TOKEN_FOREACH (file, token_get(part, "functionResponse.parts"))
        gemini_add_file(decoding->step, file);
    do {
        if (!gemini_add_file(decoding->step, part) && gemini_part_text(part))
            add_output_text(decoding, tool, gemini_part_text(part));
        part = gemini_next_part(parts, part);
    } while (part && !token_get(part, "functionResponse"));
}

static void add_call(const Decoding *decoding, const Token *call, const Token *result)
{
    Step *step = decoding->step;
    const Token *answer = find_answer(step->arena, result, call);
    if (!answer)
        answer = gemini_first_part(result);
    Tool *tool = step_add_tool(step, token_text(step->arena, token_get(call, "name")),
                               state_of(call, answer));
    tool->child_id = token_text(step->arena, token_get(call, "agentId"));
    step_add_fields(step, &tool->input, "", token_get(call, "args"));
    if (answer)
        add_answer(decoding, tool, result, answer);
}

void gemini_add_tools(Step *step, const Session *session, const Token *message,
                      const Token *content, const Token *partner)
{
    const Decoding decoding = {step, session, partner};
    const Token *calls = token_get(message, "toolCalls");
    if (token_type(calls) != TOKEN_ARRAY && token_type(calls) != TOKEN_NULL)
        step_skip(step, "tool calls that are not a list");
    TOKEN_FOREACH (call, token_type(calls) == TOKEN_ARRAY ? calls : NULL)
        add_call(&decoding, call, result_of(&decoding, call));
    TOKEN_FOREACH (part, token_first(calls) ? NULL : content) {
        const Token *call = token_get(part, "functionCall");
        if (call)
            add_call(&decoding, call, result_of(&decoding, call));
        else if (token_get(part, "functionResponse"))
            add_call(&decoding, token_get(part, "functionResponse"), content);
    }
}
