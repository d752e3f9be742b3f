#include "call.h"

/* Older calls have only a number. */
static const char *const NAMES[] = {
    [1] = "read_semsearch_files",
    [3] = "grep_search",
    [5] = "read_file",
    [6] = "list_dir",
    [7] = "edit_file",
    [8] = "file_search",
    [9] = "codebase_search",
    [11] = "delete_file",
    [12] = "reapply",
    [15] = "run_terminal_cmd",
    [16] = "fetch_rules",
    [18] = "web_search",
    [19] = "mcp",
};

/* Members of `params` and `result` that repeat another, or only serve the editor. */
static const char *const BOOKKEEPING[] = {
    "parsingResult",  "requireApproval", "noCodeblock", "cloudAgentEdit",   "charsLimit",
    "effectiveUri",   "outputRaw",       "exitCode",    "exitCodeV2",       "rejected",
    "notInterrupted", "endedReason",     "isPruned",    "totalLinesInFile", "beforeContentId",
    "afterContentId", "agentId",         NULL,
};

/* Members of `result` that are the output itself, and so need no label. */
static const char *const OUTPUTS[] = {"output", "contents", "resultForModel", "result", NULL};

static const Token *nested(Step *step, const Token *object, const char *path)
{
    return token_parse_nested(step->arena, token_get(object, path));
}

static const char *name_of(Step *step, const Token *member)
{
    return token_text(step->arena, token_key(member)).data;
}

static gboolean has_value(const Fields *fields, Text value)
{
    for (const Field *field = fields->first; field; field = field->next) {
        if (field->value.length == value.length && text_has_prefix(field->value, value.data))
            return TRUE;
    }
    return FALSE;
}

/* rawArgs is what the model wrote, if it was kept; params is what the editor made of that. */
static void add_input(Step *step, Fields *input, const Token *call)
{
    const Token *params = nested(step, call, "params");
    step_add_fields(step, input, "", nested(step, call, "rawArgs"));
    gboolean has_raw = input->first != NULL;
    if (token_type(params) != TOKEN_OBJECT) {
        step_add_fields(step, input, "", has_raw ? NULL : params);
        return;
    }
    TOKEN_FOREACH (member, params) {
        const char *name = name_of(step, member);
        if (g_strv_contains(BOOKKEEPING, name))
            continue;
        Text text = token_text(step->arena, member);
        if (!has_raw || (text.length && !has_value(input, text)))
            step_add_fields(step, input, name, member);
    }
}

static void add_mcp_content(Step *step, Fields *output, const Token *content)
{
    TOKEN_FOREACH (block, content) {
        if (token_is(token_get(block, "type"), "image")) {
            Text mime = token_text(step->arena, token_get(block, "mimeType"));
            attachment_set_base64(step_add_attachment(step, (Text){0}, mime), step,
                                  token_get(block, "data"));
        } else {
            const Token *text = token_get(block, "text");
            step_add_fields(step, output, "", text ? text : block);
        }
    }
}

static void add_result(Step *step, Fields *output, const Token *result)
{
    /* What an MCP server said is JSON in a string once more. */
    const Token *inner = nested(step, result, "result");
    const Token *content = token_get(inner ? inner : result, "content");
    if (token_type(content) == TOKEN_ARRAY) {
        add_mcp_content(step, output, content);
    } else if (token_type(result) != TOKEN_OBJECT) {
        step_add_fields(step, output, "", result);
    } else {
        TOKEN_FOREACH (member, result) {
            const char *name = name_of(step, member);
            if (!g_strv_contains(BOOKKEEPING, name))
                step_add_fields(step, output, g_strv_contains(OUTPUTS, name) ? "" : name,
                                g_str_equal(name, "result") ? inner : member);
        }
    }
}

static void add_diff(Step *step, Fields *output, const Token *lines)
{
    if (!token_first(lines))
        return;
    g_autoptr(GString) diff = g_string_new(NULL);
    TOKEN_FOREACH (line, lines) {
        const Token *type = token_get(line, "type");
        char sign = token_is(type, "added") ? '+' : ' ';
        g_string_append_printf(diff, "%c%s\n", token_is(type, "removed") ? '-' : sign,
                               token_text(step->arena, token_get(line, "content")).data);
    }
    fields_add(output, step->arena, TEXT("diff"), text_copy(step->arena, text_of_buffer(diff)));
}

static Text first_text(Step *step, const Token *preferred, const Token *other)
{
    Text text = token_text(step->arena, preferred);
    return text.length ? text : token_text(step->arena, other);
}

static Text error_text(Step *step, const Token *error)
{
    Text text = first_text(step, token_get(error, "clientVisibleErrorMessage"), error);
    Text for_model = token_text(step->arena, token_get(error, "modelVisibleErrorMessage"));
    if (!for_model.length || text_is(text, for_model.data))
        return text;
    return text.length ? text_printf(step->arena, "%s\n%s", text.data, for_model.data) : for_model;
}

static ToolState state_of(const Token *call, const Token *result)
{
    const Token *status = token_get(call, "status");
    const Token *review = token_get(call, "additionalData.status");
    if (token_is(status, "error"))
        return TOOL_FAILED;
    /* A command that the user turned down is stored as completed. */
    if (token_is(status, "cancelled") || token_is(review, "rejected") ||
        token_is_true(token_get(result, "rejected")))
        return TOOL_CANCELLED;
    return token_is(status, "loading") ? TOOL_PENDING : TOOL_COMPLETED;
}

gboolean call_decode(const Token *call, Step *step)
{
    Text name = token_text(step->arena, token_get(call, "name"));
    gint64 number = token_integer(token_get(call, "tool"), 0);
    if (!name.length && number <= 0 && !token_get(call, "params") && !token_get(call, "rawArgs"))
        return FALSE;
    if (!name.length && (guint64)number < G_N_ELEMENTS(NAMES))
        name = text_of(NAMES[number]);

    const Token *result = nested(step, call, "result");
    const Token *extra = token_get(call, "additionalData");
    Tool *tool = step_add_tool(step, name, state_of(call, result));
    add_input(step, &tool->input, call);
    add_result(step, &tool->output, result);
    add_diff(step, &tool->output, token_get(extra, "precomputedDiff.lines"));
    /* The results of a search are cut down to this summary before they are stored. */
    if (token_is_true(token_get(extra, "isPruned")))
        add_result(step, &tool->output, extra);

    const Token *exit_code = token_get(result, "exitCodeV2");
    tool_set_exit_code(tool, exit_code ? exit_code : token_get(result, "exitCode"));
    tool->error = error_text(step, nested(step, call, "error"));
    tool->child_id =
        first_text(step, token_get(extra, "subagentComposerId"), token_get(result, "agentId"));
    return TRUE;
}
