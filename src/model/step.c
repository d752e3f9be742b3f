#include "convofs/model/step.h"

#include "convofs/base/limits.h"

/* Deeper values are rare enough to show as the JSON that they are. */
#define MAX_FIELD_DEPTH 16
#define MAX_FIELD_NAME_BYTES 200
#define MAX_SKIPS 16
#define TITLE_BYTES 120
#define URI_HEADER_BYTES 256

const char *role_word(Role role)
{
    static const char *const WORDS[] = {
        [ROLE_NONE] = "context",
        [ROLE_USER] = "user",
        [ROLE_ASSISTANT] = "assistant",
        [ROLE_COMPACTION] = "compaction",
    };
    return WORDS[role];
}

char *step_title(const Step *prompt)
{
    for (const Part *part = prompt->parts; part; part = part->next) {
        if (part->kind == PART_TEXT) {
            GString *title = g_string_new(NULL);
            text_append_excerpt(title, part->text, TITLE_BYTES);
            return g_string_free(title, FALSE);
        }
    }
    return NULL;
}

static Part *append_part(Step *step, PartKind kind)
{
    Part *part = memset(arena_alloc(step->arena, sizeof *part), 0, sizeof *part);
    part->kind = kind;
    *(step->last_part ? &step->last_part->next : &step->parts) = part;
    step->last_part = part;
    return part;
}

/* Past the limit, one skip stands for the rest, and sources fill in a part that nobody reads. */
static Part *add_part(Step *step, PartKind kind)
{
    if (step->part_count++ < LIMIT_STEP_PARTS)
        return append_part(step, kind);
    if (!step->spare) {
        append_part(step, PART_SKIPPED)->text =
            text_printf(step->arena, "more than %zu parts", LIMIT_STEP_PARTS);
        step->spare = arena_alloc(step->arena, sizeof(Part));
    }
    return memset(step->spare, 0, sizeof(Part));
}

Part *step_add_text(Step *step, PartKind kind, Text text)
{
    if (!text_trim(text).length)
        return NULL;
    Part *part = add_part(step, kind);
    part->text = text;
    return part;
}

Part *step_add_string(Step *step, PartKind kind, const Token *string)
{
    if (token_type(string) != TOKEN_STRING && token_type(string) != TOKEN_NULL)
        step_skip(step, "a field that should be text is not");
    return step_add_text(step, kind, token_text(step->arena, string));
}

Tool *step_add_tool(Step *step, Text name, ToolState state)
{
    Part *part = add_part(step, PART_TOOL);
    part->unfinished = state == TOOL_PENDING;
    part->tool.name = name.length ? name : TEXT("tool");
    part->tool.state = state;
    return &part->tool;
}

Attachment *step_add_attachment(Step *step, Text name, Text mime)
{
    Part *part = add_part(step, PART_ATTACHMENT);
    part->attachment.name = name;
    part->attachment.mime = mime;
    return &part->attachment;
}

void step_skip(Step *step, const char *format, ...)
{
    if (step->skip_count++ == MAX_SKIPS)
        step_add_text(step, PART_SKIPPED, TEXT("more parts that cannot be read"));
    if (step->skip_count > MAX_SKIPS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    step_add_text(step, PART_SKIPPED, text_clean(step->arena, text_of(reason)));
}

static gboolean parse_data_uri(Arena *arena, const Token *string, Text *mime)
{
    return text_has_prefix(token_raw(string), "\"data:") &&
           text_split(text_skip(token_text_start(arena, string, URI_HEADER_BYTES), strlen("data:")),
                      ";base64,", mime, NULL) &&
           !text_contains(*mime, " ");
}

/* Output may start with a URI and go on with text, which must not vanish into an attachment. */
static gboolean is_data_uri_alone(Arena *arena, const Token *string, Text *mime)
{
    Text data = {0};
    return parse_data_uri(arena, string, mime) &&
           text_split(text_trim(token_text(arena, string)), ";base64,", NULL, &data) &&
           strspn(data.data, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/=") == data.length;
}

static Text decode_base64(Arena *arena, Text base64)
{
    guchar *bytes = arena_alloc(arena, base64.length / 4 * 3 + 6);
    int state = 0;
    guint saved = 0;
    gsize length = g_base64_decode_step(base64.data, base64.length, bytes, &state, &saved);
    /* GLib holds back a last group that lacks its padding. */
    if (ABS(state) >= 2)
        length +=
            g_base64_decode_step("==", (gsize)(4 - ABS(state)), bytes + length, &state, &saved);
    return (Text){(const char *)bytes, length};
}

gboolean attachment_set_base64(Attachment *attachment, Step *step, const Token *string)
{
    if (token_type(string) != TOKEN_STRING)
        return FALSE;
    Text mime = {0};
    gboolean is_uri = parse_data_uri(step->arena, string, &mime);
    if (!is_uri && text_contains(token_text_start(step->arena, string, URI_HEADER_BYTES), ":"))
        return FALSE;
    if (is_uri && !attachment->mime.length)
        attachment->mime = mime;
    attachment->stored = TRUE;
    if (step->wants_bytes) {
        Text base64 = token_text(step->arena, string);
        if (is_uri)
            text_split(base64, ";base64,", NULL, &base64);
        attachment->bytes = decode_base64(step->arena, base64);
    }
    return TRUE;
}

void attachment_set_bytes(Attachment *attachment, Step *step, Text bytes)
{
    attachment->stored = TRUE;
    if (step->wants_bytes)
        attachment->bytes = text_copy(step->arena, bytes);
}

static Text child_name(Arena *arena, Text parent, const Token *container, const Token *child,
                       guint index)
{
    if (token_type(container) == TOKEN_ARRAY)
        return text_printf(arena, "%.*s[%u]", TEXT_ARGS(parent), index);
    Text key = text_head(token_text(arena, token_key(child)), MAX_FIELD_NAME_BYTES);
    return parent.length ? text_printf(arena, "%.*s.%.*s", TEXT_ARGS(parent), TEXT_ARGS(key)) : key;
}

/* Each item repeats its container's name, so a small record could flatten into gigabytes. */
static gboolean afford_items(Step *step, Text name, const Token *container)
{
    gsize cost = step->field_bytes;
    TOKEN_FOREACH (item, container)
        cost += name.length + sizeof(Field);
    if (cost > LIMIT_RECORD_BYTES)
        return FALSE;
    step->field_bytes = cost;
    return TRUE;
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_FIELD_DEPTH. */
static void flatten(Step *step, Fields *fields, Text name, const Token *value, int depth)
{
    TokenType type = token_type(value);
    Text mime = {0};
    if (type == TOKEN_NULL)
        return;
    if (type == TOKEN_STRING && is_data_uri_alone(step->arena, value, &mime)) {
        attachment_set_base64(step_add_attachment(step, (Text){0}, mime), step, value);
    } else if (type == TOKEN_STRING) {
        fields_add(fields, step->arena, name, token_text(step->arena, value));
    } else if (type == TOKEN_BOOLEAN || type == TOKEN_NUMBER || depth == MAX_FIELD_DEPTH ||
               !afford_items(step, name, value)) {
        fields_add(fields, step->arena, name, text_clean(step->arena, token_raw(value)));
    } else {
        guint index = 0;
        TOKEN_FOREACH (child, value)
            flatten(step, fields, child_name(step->arena, name, value, child, index++), child,
                    depth + 1);
    }
}

void step_add_fields(Step *step, Fields *fields, const char *name, const Token *value)
{
    flatten(step, fields, text_copy(step->arena, text_of(name)), value, 0);
}
