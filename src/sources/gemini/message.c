#include "message.h"

/* Room for the longest opening below, even with each character escaped. */
#define OPENING_BYTES 256

static const char *const CONTEXT_OPENINGS[] = {
    "<session_context>",
    "<hook_context>",
    "System: Please continue.",
    NULL,
};
static const char *const SUMMARY_OPENINGS[] = {"<state_snapshot>", NULL};

/* The files that a prompt names with "@" follow this part. */
#define FILES_HEADING "--- Content from referenced files ---"

static gboolean opens_with(Text text, const char *const *openings)
{
    return text_match_prefix(text_trim(text), openings) != NULL;
}

const Token *gemini_first_part(const Token *content)
{
    if (token_type(content) == TOKEN_ARRAY)
        return token_first(content);
    return token_type(content) == TOKEN_NULL ? NULL : content;
}

const Token *gemini_next_part(const Token *content, const Token *part)
{
    return token_type(content) == TOKEN_ARRAY ? token_next(content, part) : NULL;
}

const Token *gemini_find_part(const Token *content, const char *member)
{
    const Token *part = gemini_first_part(content);
    while (part && !token_get(part, member))
        part = gemini_next_part(content, part);
    return part;
}

const Token *gemini_part_text(const Token *part)
{
    const Token *text = token_type(part) == TOKEN_OBJECT ? token_get(part, "text") : part;
    gboolean is_thought = token_is_true(token_get(part, "thought"));
    return token_type(text) == TOKEN_STRING && !is_thought ? text : NULL;
}

Text gemini_content_text(Arena *arena, const Token *content)
{
    const Token *first = gemini_first_part(content);
    if (!gemini_next_part(content, first))
        return token_text(arena, gemini_part_text(first));
    g_autoptr(GString) joined = g_string_new(NULL);
    TOKEN_FOREACH (part, content)
        text_append(joined, token_text(arena, gemini_part_text(part)));
    return text_copy(arena, text_of_buffer(joined));
}

static MessageKind user_kind(Arena *arena, const Token *message)
{
    const Token *content = token_get(message, "content");
    if (gemini_find_part(content, "functionResponse"))
        return MESSAGE_RESPONSES;
    if (token_get(message, "displayContent"))
        return MESSAGE_PROMPT;
    const Token *part = gemini_first_part(content);
    do {
        Text opening = token_text_start(arena, gemini_part_text(part), OPENING_BYTES);
        if (!opens_with(opening, CONTEXT_OPENINGS))
            return opens_with(opening, SUMMARY_OPENINGS) ? MESSAGE_SUMMARY : MESSAGE_PROMPT;
    } while ((part = gemini_next_part(content, part)));
    return MESSAGE_CONTEXT;
}

MessageKind gemini_message_kind(Arena *arena, const Token *message)
{
    const Token *type = token_get(message, "type");
    if (token_is(type, "gemini"))
        return MESSAGE_REPLY;
    if (token_is(type, "user"))
        return user_kind(arena, message);
    if (token_is(type, "info"))
        return MESSAGE_INFO;
    if (token_is(type, "warning"))
        return MESSAGE_WARNING;
    return token_is(type, "error") ? MESSAGE_ERROR : MESSAGE_UNKNOWN;
}

gboolean gemini_is_header(const Token *line)
{
    return token_type(token_get(line, "sessionId")) == TOKEN_STRING &&
           token_get(line, "projectHash");
}

gboolean gemini_add_file(Step *step, const Token *part)
{
    const Token *file = token_get(part, "inlineData");
    if (!file)
        file = token_get(part, "fileData");
    if (!file)
        return FALSE;
    Attachment *attachment =
        step_add_attachment(step, token_text(step->arena, token_get(file, "fileUri")),
                            token_text(step->arena, token_get(file, "mimeType")));
    attachment_set_base64(attachment, step, token_get(file, "data"));
    return TRUE;
}

/* `displayContent`, where there is one, is what was typed; the content is what it grew into. */
void gemini_add_prompt(Step *step, const Token *message, const Token *content)
{
    Text typed = gemini_content_text(step->arena, token_get(message, "displayContent"));
    gboolean is_expanded = step_add_text(step, PART_TEXT, typed) != NULL;
    for (const Token *part = gemini_first_part(content); part;
         part = gemini_next_part(content, part)) {
        if (gemini_add_file(step, part))
            continue;
        if (!gemini_part_text(part))
            step_skip(step, "a part of a prompt is neither text nor a file");
        Text text = token_text(step->arena, gemini_part_text(part));
        is_expanded |= text_is(text_trim(text), FILES_HEADING);
        if (!is_expanded && !opens_with(text, CONTEXT_OPENINGS))
            step_add_text(step, PART_TEXT, text);
        else if (!text_is(text, typed.data))
            step_add_text(step, PART_INJECTED, text);
    }
}
