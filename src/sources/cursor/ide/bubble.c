#include "bubble.h"

#include "call.h"
#include "images.h"

#define MAX_RICH_TEXT_DEPTH 32
/* Smaller numbers in timingInfo count from the start of the editor. */
#define FIRST_PLAUSIBLE_TIME G_GINT64_CONSTANT(1000000000000)

Role bubble_role(const Token *bubble)
{
    const Token *type = token_get(bubble, "type");
    if (token_integer(type, 0) == 1 || token_is(type, "user"))
        return ROLE_USER;
    return token_integer(type, 0) == 2 || token_is(type, "ai") ? ROLE_ASSISTANT : ROLE_NONE;
}

gboolean bubble_is_prompt(const Token *bubble)
{
    return bubble_role(bubble) == ROLE_USER &&
           !token_is_true(token_get(bubble, "isSimulatedMsg")) &&
           !text_has_prefix(token_raw(token_get(bubble, "text")), "\"<system_notification>");
}

gboolean bubble_is_work(const Token *bubble)
{
    gint64 capability = token_integer(token_get(bubble, "capabilityType"), 0);
    return capability == TOOL_CAPABILITY || capability == THINKING_CAPABILITY;
}

gint64 bubble_time(const Token *bubble)
{
    static const char *const MEMBERS[] = {
        "createdAt",
        "startedAtMs",
        "timingInfo.clientRpcSendTime",
        "timingInfo.clientEndTime",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(MEMBERS); i++) {
        gint64 time = token_time(token_get(bubble, MEMBERS[i]));
        if (time >= FIRST_PLAUSIBLE_TIME)
            return time;
    }
    return 0;
}

/* The editor's tree is Lexical's, with `children`, or ProseMirror's, with `content`. */
/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_RICH_TEXT_DEPTH. */
static void append_node(GString *out, Arena *arena, const Token *node, int depth)
{
    const Token *type = token_get(node, "type");
    const Token *children = token_get(node, token_get(node, "content") ? "content" : "children");
    const Token *text = token_get(node, "text");
    text_append(out, token_text(arena, text ? text : token_get(node, "attrs.label")));
    TOKEN_FOREACH (child, depth < MAX_RICH_TEXT_DEPTH ? children : NULL)
        append_node(out, arena, child, depth + 1);
    gboolean is_block = depth == 1 || token_is(type, "paragraph");
    if (is_block || token_is(type, "linebreak") || token_is(type, "hardBreak"))
        g_string_append_c(out, '\n');
}

static Text rich_text(Arena *arena, const Token *string)
{
    const Token *tree = token_parse_nested(arena, string);
    if (token_type(tree) != TOKEN_OBJECT)
        return token_text(arena, tree);
    g_autoptr(GString) out = g_string_new(NULL);
    append_node(out, arena, token_get(tree, "root") ? token_get(tree, "root") : tree, 0);
    return text_copy(arena, text_trim(text_of_buffer(out)));
}

Text bubble_text(Arena *arena, const Token *bubble)
{
    static const char *const PLAIN[] = {"text", "rawText", "delegate.a"};
    static const char *const RICH[] = {"richText", "initText"};
    Text text = {0};
    for (gsize i = 0; i < G_N_ELEMENTS(PLAIN) && !text.length; i++)
        text = token_text(arena, token_get(bubble, PLAIN[i]));
    for (gsize i = 0; i < G_N_ELEMENTS(RICH) && !text.length; i++)
        text = rich_text(arena, token_get(bubble, RICH[i]));
    return text;
}

Text bubble_model(Arena *arena, const Token *bubble)
{
    const Token *model = token_get(bubble, "modelInfo.modelName");
    return token_text(arena, model ? model : token_get(bubble, "modelType"));
}

/* Adds `member` of each object in an array. */
static void add_each(Step *step, PartKind kind, const Token *array, const char *member)
{
    TOKEN_FOREACH (item, array)
        step_add_string(step, kind, token_get(item, member));
}

static void add_prompt(Step *step, const Token *bubble)
{
    gboolean is_typed = bubble_is_prompt(bubble);
    step->role = is_typed ? ROLE_USER : ROLE_NONE;
    step_add_text(step, is_typed ? PART_TEXT : PART_INJECTED, bubble_text(step->arena, bubble));
    add_each(step, PART_INJECTED, token_get(bubble, "selections"), "text");
    add_each(step, PART_INJECTED, token_get(bubble, "context.selections"), "text");
    add_each(step, PART_INJECTED, token_get(bubble, "context.terminalSelections"), "text");
}

/* Code that the editor offered to apply can be missing from the text that introduces it. */
static void add_code_blocks(Step *step, const Token *bubble, Text text)
{
    TOKEN_FOREACH (block, token_get(bubble, "codeBlocks")) {
        Text code = token_text(step->arena, token_get(block, "content"));
        Text bare = text_trim(code);
        if (!bare.length || text_find(text, bare))
            continue;
        const char *fence = text_contains(code, "```") ? "~~~~~~" : "```";
        Text language = token_text(step->arena, token_get(block, "languageId"));
        step_add_text(step, PART_TEXT,
                      text_printf(step->arena, "%s%.*s\n%.*s\n%s", fence, TEXT_ARGS(language),
                                  TEXT_ARGS(code), fence));
    }
}

static void add_failure(Step *step, const Token *failure)
{
    const Token *explained = token_parse_nested(step->arena, token_get(failure, "error"));
    if (!step_add_string(step, PART_NOTICE, token_get(explained, "details.detail")))
        step_add_string(step, PART_NOTICE, token_get(failure, "message"));
}

static void add_reply(Step *step, const Token *bubble, const Token *call)
{
    step->role = ROLE_ASSISTANT;
    const Token *thinking = token_parse_nested(step->arena, token_get(bubble, "thinking"));
    if (token_type(thinking) == TOKEN_OBJECT)
        thinking = token_get(thinking, "text");
    if (!step_add_string(step, PART_REASONING, thinking))
        add_each(step, PART_REASONING, token_get(bubble, "allThinkingBlocks"), "text");

    Text text = bubble_text(step->arena, bubble);
    step_add_text(step, PART_TEXT, text);
    const Token *own_call = token_get(bubble, "toolFormerData");
    if (!call_decode(own_call, step) && !call_decode(call, step))
        add_code_blocks(step, bubble, text);
    add_failure(step, token_get(bubble, "errorDetails"));
}

/* A summary is a compaction where it has a bubble to itself. */
static void add_summary(Step *step, const Token *bubble)
{
    const Token *summary =
        token_parse_nested(step->arena, token_get(bubble, "conversationSummary"));
    gboolean is_alone = !step->parts && step->role == ROLE_ASSISTANT && !bubble_is_work(bubble);
    PartKind kind = is_alone ? PART_TEXT : PART_INJECTED;
    if (step_add_string(step, kind, token_get(summary, "summary")) && is_alone)
        step->role = ROLE_COMPACTION;
}

void bubble_decode(const Token *bubble, const Token *call, const char *storage, Step *step)
{
    step->model = bubble_model(step->arena, bubble);
    step->time = bubble_time(bubble);
    step->usage.input = token_integer(token_get(bubble, "tokenCount.inputTokens"), 0);
    step->usage.output = token_integer(token_get(bubble, "tokenCount.outputTokens"), 0);

    Role role = bubble_role(bubble);
    if (role == ROLE_USER)
        add_prompt(step, bubble);
    else
        add_reply(step, bubble, call);
    images_decode(bubble, storage, step);
    add_summary(step, bubble);

    TokenType text_type = token_type(token_get(bubble, "text"));
    if (text_type != TOKEN_STRING && text_type != TOKEN_NULL)
        step_skip(step, "its text is not a string");
    else if (role == ROLE_NONE && !step->parts)
        step_skip(step, "not a kind of message that is known");
}
