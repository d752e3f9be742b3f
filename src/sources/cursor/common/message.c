#include "message.h"

#include "convofs/base/hex.h"
#include "prompt.h"

#define REDACTED "[REDACTED]"
#define OUTCOME "providerOptions.cursor.highLevelToolCallResult"
#define MODEL "providerOptions.cursor.modelName"

typedef struct {
    const Token *block; /* NULL once a call has taken it */
    const Token *message;
    Text call_id;
} Result;

typedef struct {
    Step *step;
    MessageForm form;
    GArray *results; /* of Result */
    guint first_free;
} Reply;

const Token *message_content(const Token *message)
{
    return token_either(message, "message.content", "content");
}

static gboolean has_type(const Token *block, const char *type, const char *other_type)
{
    const Token *actual = token_get(block, "type");
    return token_is(actual, type) || token_is(actual, other_type);
}

static gboolean is_result(const Token *block)
{
    return has_type(block, "tool-result", "tool_result");
}

static gboolean is_call(const Token *block)
{
    return has_type(block, "tool-call", "tool_use");
}

static gboolean is_reasoning(const Token *block)
{
    return has_type(block, "reasoning", "thinking");
}

gboolean message_block_is_work(const Token *block)
{
    return is_call(block) || is_result(block) || is_reasoning(block) ||
           has_type(block, "redacted-reasoning", "redacted_thinking");
}

static gboolean is_text(const Token *block)
{
    return token_is(token_get(block, "type"), "text");
}

static gboolean has_only_results(const Token *message)
{
    TOKEN_FOREACH (block, message_content(message)) {
        if (!is_result(block))
            return FALSE;
    }
    return token_first(message_content(message)) != NULL;
}

Speaker message_speaker(const Token *message)
{
    const Token *role = token_get(message, "role");
    if (token_is(role, "assistant"))
        return SPEAKER_ASSISTANT;
    if (token_is(role, "user"))
        return has_only_results(message) ? SPEAKER_TOOL : SPEAKER_USER;
    if (token_is(role, "tool"))
        return SPEAKER_TOOL;
    return token_is(role, "system") ? SPEAKER_SYSTEM : SPEAKER_NONE;
}

/* Adds an image or a file. FALSE for any other block. */
static gboolean add_attachment(Step *step, const Token *block)
{
    if (!has_type(block, "image", "file"))
        return FALSE;
    Arena *arena = step->arena;
    Attachment *attachment =
        step_add_attachment(step, token_text(arena, token_get(block, "filename")),
                            token_text(arena, token_either(block, "mimeType", "mediaType")));
    const Token *data = token_either(block, "image", "data");
    const Token *hex = token_get(data, "hex");
    if (token_type(hex) != TOKEN_STRING)
        attachment_set_base64(attachment, step, data);
    else if (!step->wants_bytes || hex_decode(arena, token_text(arena, hex), &attachment->bytes))
        attachment->stored = TRUE;
    return TRUE;
}

static const Token *output_of(const Token *block)
{
    static const char *const PATHS[] = {"result", "content", "output", "text", "message.content"};
    const Token *output = NULL;
    for (gsize i = 0; !output && i < G_N_ELEMENTS(PATHS); i++)
        output = token_get(block, PATHS[i]);
    return output;
}

static void add_output(Step *step, Tool *tool, const Token *output)
{
    if (token_type(output) != TOKEN_ARRAY) {
        step_add_fields(step, &tool->output, "", output);
        return;
    }
    TOKEN_FOREACH (item, output) {
        if (!add_attachment(step, item))
            step_add_fields(step, &tool->output, "",
                            is_text(item) ? token_get(item, "text") : item);
    }
}

/* A shell's result starts "Exit code: 1". */
static void find_exit_code(Tool *tool)
{
    Text output = tool->output.first ? tool->output.first->value : (Text){0};
    if (!text_has_prefix(output, "Exit code: ") || tool_kind(tool) != TOOL_KIND_SHELL)
        return;
    const char *digits = output.data + strlen("Exit code: ");
    char *end = NULL;
    tool->exit_code = (int)g_ascii_strtoll(digits, &end, 10);
    tool->has_exit_code = end != digits;
}

static void complete_tool(Step *step, Tool *tool, const Result *result)
{
    const Token *output = output_of(result->block);
    const Token *outcome = token_get(result->message, OUTCOME);
    add_output(step, tool, output);
    /* This repeats the text, but only it has the images. */
    TOKEN_FOREACH (item, token_get(result->block, "experimental_content")) {
        if (!add_attachment(step, item) && !output)
            step_add_fields(step, &tool->output, "", token_get(item, "text"));
    }
    find_exit_code(tool);
    tool->child_id = token_text(step->arena, token_get(outcome, "output.success.agentId"));
    if (token_is_true(token_either(result->block, "isError", "is_error")) ||
        token_is_true(token_either(outcome, "isError", "output.isError")))
        tool->state = TOOL_FAILED;
}

static void collect_result(Reply *reply, const Token *block, const Token *message)
{
    Result result = {
        block, message,
        token_text(reply->step->arena, token_either(block, "toolCallId", "tool_use_id"))};
    g_array_append_val(reply->results, result);
}

static void collect_results(Reply *reply, const Token *message)
{
    gboolean is_answer = message_speaker(message) == SPEAKER_TOOL;
    if (is_answer && token_type(message_content(message)) == TOKEN_STRING)
        collect_result(reply, message, message);
    TOKEN_FOREACH (block, message_content(message)) {
        if (is_answer || is_result(block))
            collect_result(reply, block, message);
    }
}

/* Results mostly come in the order of their calls, so the search is short. */
static Result *find_result(Reply *reply, Text call_id)
{
    for (guint i = reply->first_free; i < reply->results->len; i++) {
        Result *result = &g_array_index(reply->results, Result, i);
        if (result->block && text_is(result->call_id, call_id.data))
            return result;
        if (!result->block && i == reply->first_free)
            reply->first_free++;
    }
    return NULL;
}

static void add_call(Reply *reply, const Token *block)
{
    Step *step = reply->step;
    Text id = token_text(step->arena, token_either(block, "toolCallId", "id"));
    Result *result = find_result(reply, id);
    gboolean is_pending = !result && id.length && reply->form == MESSAGE_WHOLE;
    Tool *tool =
        step_add_tool(step, token_text(step->arena, token_either(block, "toolName", "name")),
                      is_pending ? TOOL_PENDING : TOOL_COMPLETED);
    step_add_fields(step, &tool->input, "",
                    token_parse_nested(step->arena, token_either(block, "args", "input")));
    if (result) {
        complete_tool(step, tool, result);
        result->block = NULL;
    }
}

static void add_unclaimed_results(const Reply *reply)
{
    Step *step = reply->step;
    for (guint i = reply->first_free; i < reply->results->len; i++) {
        const Result *result = &g_array_index(reply->results, Result, i);
        if (!result->block)
            continue;
        Text name = token_text(step->arena, token_either(result->block, "toolName", "name"));
        complete_tool(step, step_add_tool(step, name, TOOL_COMPLETED), result);
    }
}

void message_add_abridged(Step *step, Text text)
{
    while (text_has_prefix(text, REDACTED "\n\n"))
        text = text_skip(text, strlen(REDACTED "\n\n"));
    while (text_has_suffix(text, "\n" REDACTED) || text_is(text, REDACTED)) {
        text.length -= strlen(REDACTED);
        while (text_has_suffix(text, "\n"))
            text.length--;
    }
    step_add_text(step, PART_TEXT, text);
}

static void add_text(const Reply *reply, Speaker speaker, const Token *string, gboolean is_framed)
{
    Step *step = reply->step;
    if (speaker == SPEAKER_SYSTEM) {
        step_add_string(step, PART_INJECTED, string);
        return;
    }
    if (token_type(string) != TOKEN_STRING || step->role == ROLE_COMPACTION) {
        step_add_string(step, PART_TEXT, string);
        return;
    }
    Text text = token_text(step->arena, string);
    if (speaker == SPEAKER_USER)
        prompt_decode(step, text, is_framed);
    else if (reply->form == MESSAGE_ABRIDGED)
        message_add_abridged(step, text);
    else
        step_add_text(step, PART_TEXT, text);
}

static gboolean has_query_among_blocks(Arena *arena, const Token *content)
{
    if (!token_next(content, token_first(content)))
        return FALSE;
    TOKEN_FOREACH (block, content) {
        if (prompt_has_query(token_text(arena, token_get(block, "text"))))
            return TRUE;
    }
    return FALSE;
}

static void add_blocks(Reply *reply, Speaker speaker, const Token *content)
{
    Step *step = reply->step;
    gboolean is_framed = speaker == SPEAKER_USER && has_query_among_blocks(step->arena, content);
    TOKEN_FOREACH (block, content) {
        if (!step->model.length)
            step->model = token_text(step->arena, token_get(block, MODEL));
        if (is_text(block))
            add_text(reply, speaker, token_get(block, "text"), is_framed);
        else if (is_call(block))
            add_call(reply, block);
        else if (is_reasoning(block))
            step_add_string(step, PART_REASONING, token_either(block, "text", "thinking"));
        else if (!add_attachment(step, block) && !message_block_is_work(block))
            step_skip(step, "a block of an unknown type");
    }
}

static gboolean is_only_injected(const Step *step)
{
    for (const Part *part = step->parts; part; part = part->next) {
        if (part->kind != PART_INJECTED)
            return FALSE;
    }
    return step->parts != NULL;
}

void message_decode(Step *step, MessageForm form, const Token *message, const GPtrArray *answers)
{
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(Result));
    Reply reply = {step, form, results, 0};
    collect_results(&reply, message);
    for (guint i = 0; answers && i < answers->len; i++)
        collect_results(&reply, answers->pdata[i]);

    Speaker speaker = message_speaker(message);
    const Token *content = message_content(message);
    step->time = token_time(token_get(message, "timestamp"));
    step->model = token_text(step->arena, token_either(message, "model", MODEL));
    if (token_is_true(token_get(message, "providerOptions.cursor.isSummary")))
        step->role = ROLE_COMPACTION;
    else if (speaker == SPEAKER_ASSISTANT || speaker == SPEAKER_TOOL)
        step->role = ROLE_ASSISTANT;

    if (speaker == SPEAKER_NONE || !content)
        step_skip(step, "not a message of a known kind");
    else if (speaker != SPEAKER_TOOL && token_type(content) == TOKEN_ARRAY)
        add_blocks(&reply, speaker, content);
    else if (speaker != SPEAKER_TOOL)
        add_text(&reply, speaker, content, FALSE);
    add_unclaimed_results(&reply);
    if (speaker == SPEAKER_USER && step->role == ROLE_NONE && !is_only_injected(step))
        step->role = ROLE_USER;
}
