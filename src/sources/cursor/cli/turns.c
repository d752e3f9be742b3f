/*
 * Every tool has a message type of its own, and the wire format names no field. The common tools
 * are known by number; beyond their main fields, whatever is text is shown with no name.
 */
#include "turns.h"

#include "convofs/base/error.h"
#include "protobuf.h"

#define MAX_DEPTH 8

enum {
    PROMPT_TEXT = 1,
    PROMPT_IS_SIMULATED = 5,
    PROMPT_LONG_TEXT = 18,
    STEP_SPEECH = 1,
    STEP_CALL = 2,
    STEP_THOUGHT = 3,
    WORDS_TEXT = 1,
    CALL_SHELL = 1,
    CALL_ARGUMENTS = 1,
    CALL_RESULT = 2,
    RESULT_SUCCESS = 1,
    RESULT_SHELL_FAILURE = 2,
    RESULT_EXIT_CODE = 3,
    TURN_OF_SHELL = 2,
    SHELL_COMMAND = 1,
    SHELL_OUTPUT = 2,
};

typedef struct {
    const char *name;
    const char *arguments[2]; /* the names of fields 1 and 2 */
} KnownTool;

static const KnownTool TOOLS[] = {
    [CALL_SHELL] = {"Shell", {"command", "working_directory"}},
    [3] = {"Delete", {"path"}},
    [4] = {"Glob", {"target_directory", "glob_pattern"}},
    [5] = {"Grep", {"pattern", "path"}},
    [8] = {"Read", {"path"}},
    [9] = {"TodoWrite", {NULL}},
    [12] = {"Edit", {"path"}},
    [13] = {"LS", {"path"}},
    [14] = {"ReadLints", {NULL}},
    [15] = {"CallMcpTool", {"name"}},
    [16] = {"SemanticSearch", {"query"}},
    [17] = {"CreatePlan", {NULL}},
    [18] = {"WebSearch", {"search_term"}},
    [19] = {"Task", {"description", "prompt"}},
    [23] = {"AskQuestion", {NULL}},
    [24] = {"WebFetch", {"url"}},
};

static gboolean is_plain_text(Text bytes)
{
    for (gsize i = 0; i < bytes.length; i++) {
        if (g_ascii_iscntrl(bytes.data[i]) && !g_ascii_isspace(bytes.data[i]) &&
            bytes.data[i] != '\033')
            return FALSE;
    }
    return g_utf8_validate_len(bytes.data, bytes.length, NULL);
}

/* A message that starts with its first field, a string, starts with a newline and may pass for
 * text. */
static gboolean is_nested(Text bytes)
{
    return proto_is_valid(bytes) && (text_has_prefix(bytes, "\n") || !is_plain_text(bytes));
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_DEPTH. */
static void add_strings(Arena *arena, Fields *fields, Text bytes, int depth)
{
    if (depth < MAX_DEPTH && is_nested(bytes)) {
        for (ProtoField field; proto_next(&bytes, &field);)
            add_strings(arena, fields, field.bytes, depth + 1);
    } else if (bytes.length && g_utf8_validate_len(bytes.data, bytes.length, NULL)) {
        fields_add(fields, arena, (Text){0}, text_clean(arena, bytes));
    }
}

static void add_arguments(Arena *arena, Tool *tool, const KnownTool *known, Text arguments)
{
    for (ProtoField field; proto_next(&arguments, &field);) {
        gboolean is_known = field.number <= G_N_ELEMENTS(known->arguments);
        const char *name = is_known ? known->arguments[field.number - 1] : NULL;
        if (name)
            fields_add(&tool->input, arena, text_of(name), text_clean(arena, field.bytes));
        else
            add_strings(arena, &tool->input, field.bytes, 0);
    }
}

static void add_output(Arena *arena, Tool *tool, Text result, gboolean has_exit_code)
{
    tool->has_exit_code = has_exit_code;
    tool->exit_code = has_exit_code ? (int)proto_integer(result, RESULT_EXIT_CODE) : 0;
    for (ProtoField field; proto_next(&result, &field);)
        add_strings(arena, &tool->output, field.bytes, 0);
}

static void add_call(Step *step, guint32 number, Text call)
{
    const KnownTool *known = &TOOLS[number < G_N_ELEMENTS(TOOLS) ? number : 0];
    Text result = proto_bytes(call, CALL_RESULT);
    ProtoField outcome = {0};
    gboolean has_result = proto_next(&result, &outcome);
    gboolean ran = outcome.number == RESULT_SUCCESS ||
                   (number == CALL_SHELL && outcome.number == RESULT_SHELL_FAILURE);
    ToolState state = ran ? TOOL_COMPLETED : TOOL_FAILED;
    Tool *tool = step_add_tool(step, text_of(known->name), has_result ? state : TOOL_PENDING);
    add_arguments(step->arena, tool, known, proto_bytes(call, CALL_ARGUMENTS));
    add_output(step->arena, tool, outcome.bytes, ran && number == CALL_SHELL);
}

static void add_words(Step *step, PartKind kind, Text words)
{
    step_add_text(step, kind, text_clean(step->arena, proto_bytes(words, WORDS_TEXT)));
}

void turns_decode_step(Text message, Step *step)
{
    ProtoField body = {0};
    ProtoField call = {0};
    step->role = ROLE_ASSISTANT;
    proto_next(&message, &body);
    if (!proto_is_valid(body.bytes))
        step_skip(step, "a step is not valid protobuf");
    else if (body.number == STEP_SPEECH)
        add_words(step, PART_TEXT, body.bytes);
    else if (body.number == STEP_THOUGHT)
        add_words(step, PART_REASONING, body.bytes);
    else if (body.number == STEP_CALL && proto_next(&body.bytes, &call))
        add_call(step, call.number, call.bytes);
    else
        step_skip(step, "a step of an unknown kind");
}

gboolean turns_decode_prompt(Chat *chat, Text prompt, Step *step, GError **error)
{
    gboolean is_typed = !proto_integer(prompt, PROMPT_IS_SIMULATED);
    Text text = proto_bytes(prompt, PROMPT_TEXT);
    Text long_text = proto_bytes(prompt, PROMPT_LONG_TEXT);
    step->role = is_typed ? ROLE_USER : ROLE_NONE;
    if (!text.length && long_text.length &&
        !chat_read_blob(chat, blob_id_of(long_text).hex, step->arena, &text, error))
        return FALSE;
    step_add_text(step, is_typed ? PART_TEXT : PART_INJECTED, text_clean(step->arena, text));
    return TRUE;
}

static gboolean follow(Chat *chat, Text shell, guint32 number, Step *step, Text *message,
                       GError **error)
{
    Text reference = proto_bytes(shell, number);
    *message = (Text){0};
    return !reference.length ||
           chat_read_proto(chat, blob_id_of(reference).hex, step->arena, message, error);
}

gboolean turns_decode_shell(Chat *chat, Text turn, Step *step, GError **error)
{
    Text shell = proto_bytes(turn, TURN_OF_SHELL);
    Text command;
    Text output;
    if (!shell.data)
        return error_set(error, EBADMSG, "a turn of an unknown kind");
    step->role = ROLE_USER;
    if (!follow(chat, shell, SHELL_COMMAND, step, &command, error) ||
        !follow(chat, shell, SHELL_OUTPUT, step, &output, error))
        return FALSE;
    Tool *tool = step_add_tool(step, text_of(TOOLS[CALL_SHELL].name), TOOL_COMPLETED);
    add_arguments(step->arena, tool, &TOOLS[CALL_SHELL], command);
    add_output(step->arena, tool, output, output.data != NULL);
    return TRUE;
}
