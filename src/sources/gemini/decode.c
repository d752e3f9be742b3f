#include "convofs/base/error.h"
#include "gemini.h"
#include "message.h"

/* What the client puts in the place of a reply when it resumes a session that was cut off. */
#define INTERRUPTED "[The previous response was interrupted"

static void add_thought(Step *step, const Token *thought)
{
    Text subject = token_text(step->arena, token_get(thought, "subject"));
    Text description = token_text(step->arena, token_get(thought, "description"));
    if (subject.length)
        description =
            text_printf(step->arena, "**%.*s** %.*s", TEXT_ARGS(subject), TEXT_ARGS(description));
    step_add_text(step, PART_REASONING, description);
}

/* The content may hold a copy of the thoughts. */
static void add_thoughts(Step *step, const Token *thoughts, const Token *content)
{
    TOKEN_FOREACH (thought, thoughts)
        add_thought(step, thought);
    TOKEN_FOREACH (part, token_first(thoughts) ? NULL : content) {
        if (token_is_true(token_get(part, "thought")))
            step_add_string(step, PART_REASONING, token_get(part, "text"));
    }
}

static Usage usage_of(const Token *tokens)
{
    gint64 cached = MAX(token_integer(token_get(tokens, "cached"), 0), 0);
    return (Usage){
        .input = MAX(token_integer(token_get(tokens, "input"), 0), cached) - cached,
        .output = token_integer(token_get(tokens, "output"), 0),
        .reasoning = token_integer(token_get(tokens, "thoughts"), 0),
        .cache_read = cached,
    };
}

static void add_words(Step *step, const Token *message, const Token *content)
{
    step->model = token_text(step->arena, token_get(message, "model"));
    step->usage = usage_of(token_get(message, "tokens"));
    add_thoughts(step, token_get(message, "thoughts"), content);
    Text text = text_trim(gemini_content_text(step->arena, content));
    step->ends_run = !step->model.length && text_has_prefix(text, INTERRUPTED);
    step_add_text(step, step->ends_run ? PART_NOTICE : PART_TEXT, text);
    for (const Token *part = gemini_first_part(content); part;
         part = gemini_next_part(content, part)) {
        if (token_type(part) != TOKEN_OBJECT && token_type(part) != TOKEN_STRING)
            step_skip(step, "a field that should be text is not");
        gemini_add_file(step, part);
    }
}

static void add_whole_text(Step *step, Role role, PartKind kind, const Token *content)
{
    step->role = role;
    step_add_text(step, kind, gemini_content_text(step->arena, content));
}

static gboolean decode_message(Step *step, const Session *session, const Token *message,
                               const Token *content, const Token *partner)
{
    MessageKind kind = gemini_message_kind(step->arena, message);
    if (kind == MESSAGE_PROMPT) {
        step->role = ROLE_USER;
        gemini_add_prompt(step, message, content);
    } else if (kind == MESSAGE_REPLY || kind == MESSAGE_RESPONSES) {
        step->role = ROLE_ASSISTANT;
        if (kind == MESSAGE_REPLY)
            add_words(step, message, content);
        gemini_add_tools(step, session, message, content, partner);
    } else if (kind == MESSAGE_ERROR) {
        step->ends_run = TRUE;
        add_whole_text(step, ROLE_ASSISTANT, PART_NOTICE, content);
    } else {
        add_whole_text(step, ROLE_NONE, kind == MESSAGE_WARNING ? PART_NOTICE : PART_INJECTED,
                       content);
    }
    return kind != MESSAGE_UNKNOWN;
}

/* An update has no type, which tells it from a message of answers. */
static const Token *latest_content(const Token *message, const Token *partner)
{
    const Token *updated = token_get(partner, "type") ? NULL : token_get(partner, "content");
    return updated ? updated : token_get(message, "content");
}

gboolean gemini_decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    Fd fd = ((FileReader *)reader)->fd;
    const Token *message = jsonl_read(fd, record->span, step->arena, error);
    const Token *partner = NULL;
    if (message && record->partner.length)
        partner = jsonl_read(fd, record->partner, step->arena, error);
    if (!message || (record->partner.length && !partner))
        return FALSE;
    const Token *content = latest_content(message, partner);
    step->time = token_time(token_get(message, "timestamp"));
    switch (record->kind) {
    case GEMINI_RECORD_WORDS:
        step->role = ROLE_ASSISTANT;
        add_words(step, message, content);
        return TRUE;
    case GEMINI_RECORD_CALLS:
        step->role = ROLE_ASSISTANT;
        gemini_add_tools(step, reader->session, message, token_get(message, "content"), partner);
        return TRUE;
    case GEMINI_RECORD_SUMMARY:
        add_whole_text(step, ROLE_COMPACTION, PART_TEXT, content);
        return TRUE;
    case GEMINI_RECORD_INJECTED:
        add_whole_text(step, ROLE_NONE, PART_INJECTED, content);
        return TRUE;
    default:
        return decode_message(step, reader->session, message, content, partner) ||
               error_set(error, EBADMSG, "a message of an unknown type");
    }
}
