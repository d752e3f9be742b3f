#include "digest.h"

#include "convofs/base/limits.h"

#define MAX_KEPT_PROMPTS 2
#define MAX_KEPT_BYTES (48 * KIB)
#define MAX_REQUEST_BYTES 500
#define MAX_REPLY_BYTES 700
#define MAX_EXCHANGES_BYTES (10 * KIB)
#define MAX_EARLIER_SUMMARY_BYTES (4 * KIB)
#define MAX_FILES 40
#define MAX_PATH_BYTES 200

#define PREAMBLE                                                                                   \
    "This is an extract of the conversation so far, made mechanically by convofs and not written " \
    "by a model. It quotes the start of each request and of each final reply; tool output and "    \
    "reasoning are left out, so read files again before relying on them."

/* A prompt and what followed it. */
typedef struct {
    guint record;
    gsize bytes;
    GString *request;
    GString *reply;
} Exchange;

struct Digest {
    GArray *exchanges;
    guint first_new;   /* the first exchange since the latest summary */
    gsize other_bytes; /* in the context, but in none of those exchanges */
    GString *earlier_summary;
    GPtrArray *edited; /* paths, the most recent last */
    GPtrArray *read;
};

static void exchange_clear(gpointer data)
{
    Exchange *exchange = data;
    g_string_free(exchange->request, TRUE);
    g_string_free(exchange->reply, TRUE);
}

Digest *digest_new(void)
{
    Digest *digest = g_new0(Digest, 1);
    digest->exchanges = g_array_new(FALSE, FALSE, sizeof(Exchange));
    g_array_set_clear_func(digest->exchanges, exchange_clear);
    digest->earlier_summary = g_string_new(NULL);
    digest->edited = g_ptr_array_new_with_free_func(g_free);
    digest->read = g_ptr_array_new_with_free_func(g_free);
    return digest;
}

void digest_free(Digest *digest)
{
    g_ptr_array_unref(digest->read);
    g_ptr_array_unref(digest->edited);
    g_string_free(digest->earlier_summary, TRUE);
    g_array_unref(digest->exchanges);
    g_free(digest);
}

static Exchange *exchange_at(const Digest *digest, guint index)
{
    return &g_array_index(digest->exchanges, Exchange, index);
}

static void note_path(Text path, gpointer data)
{
    GPtrArray *paths = data;
    GString *line = g_string_new(NULL);
    text_append_excerpt(line, path, MAX_PATH_BYTES);
    guint index = 0;
    if (g_ptr_array_find_with_equal_func(paths, line->str, g_str_equal, &index) ||
        paths->len == MAX_FILES)
        g_ptr_array_remove_index(paths, index);
    g_ptr_array_add(paths, g_string_free(line, FALSE));
}

static gsize fields_size(const Fields *fields)
{
    gsize size = 0;
    for (const Field *field = fields->first; field; field = field->next)
        size += field->name.length + field->value.length;
    return size;
}

static gsize part_size(const Part *part)
{
    if (part->kind == PART_TOOL)
        return fields_size(&part->tool.input) + fields_size(&part->tool.output) +
               part->tool.error.length;
    return part->kind == PART_ATTACHMENT ? 0 : part->text.length;
}

static void note_text(Digest *digest, Role role, Text text)
{
    Exchange *latest =
        digest->exchanges->len ? exchange_at(digest, digest->exchanges->len - 1) : NULL;
    /* An extract of our own says nothing that the history before it does not. */
    if (role == ROLE_COMPACTION && !text_contains(text, PREAMBLE))
        text_append(g_string_truncate(digest->earlier_summary, 0),
                    text_head(text_trim(text), MAX_EARLIER_SUMMARY_BYTES));
    else if (latest && role == ROLE_USER && !latest->request->len)
        text_append_excerpt(latest->request, text, MAX_REQUEST_BYTES);
    else if (latest && role == ROLE_ASSISTANT)
        text_append_excerpt(g_string_truncate(latest->reply, 0), text, MAX_REPLY_BYTES);
}

static void note_tool(Digest *digest, const Tool *tool)
{
    ToolKind kind = tool_kind(tool);
    if (tool->state == TOOL_COMPLETED && (kind == TOOL_KIND_EDIT || kind == TOOL_KIND_READ))
        tool_visit_paths(tool, note_path, kind == TOOL_KIND_EDIT ? digest->edited : digest->read);
}

static void visit(const Step *step, const Turn *turn, guint record, gboolean starts_message,
                  gpointer data)
{
    Digest *digest = data;
    if (turn->undone)
        return;
    if (starts_message && turn->role == ROLE_COMPACTION) {
        digest->first_new = digest->exchanges->len;
        digest->other_bytes = 0;
    } else if (starts_message && turn->role == ROLE_USER) {
        Exchange exchange = {record, 0, g_string_new(NULL), g_string_new(NULL)};
        g_array_append_val(digest->exchanges, exchange);
    }
    gsize *bytes = digest_new_prompts(digest)
                       ? &exchange_at(digest, digest->exchanges->len - 1)->bytes
                       : &digest->other_bytes;
    for (const Part *part = step->parts; part; part = part->next) {
        *bytes += part_size(part);
        if (part->kind == PART_TEXT)
            note_text(digest, turn->role, part->text);
        else if (part->kind == PART_TOOL)
            note_tool(digest, &part->tool);
    }
}

StepVisitor digest_visitor(Digest *digest)
{
    return (StepVisitor){visit, digest};
}

guint digest_new_prompts(const Digest *digest)
{
    return digest->exchanges->len - digest->first_new;
}

gsize digest_context_bytes(const Digest *digest)
{
    gsize bytes = digest->other_bytes;
    for (guint i = digest->first_new; i < digest->exchanges->len; i++)
        bytes += exchange_at(digest, i)->bytes;
    return bytes;
}

KeptTurns digest_kept_turns(const Digest *digest)
{
    KeptTurns kept = {.record = G_MAXUINT};
    /* At least one turn is summarised, or there would be nothing gained. */
    while (kept.prompts < MAX_KEPT_PROMPTS && kept.prompts + 1 < digest_new_prompts(digest)) {
        const Exchange *exchange = exchange_at(digest, digest->exchanges->len - 1 - kept.prompts);
        if (kept.bytes + exchange->bytes > MAX_KEPT_BYTES)
            break;
        kept = (KeptTurns){kept.prompts + 1, exchange->record, kept.bytes + exchange->bytes};
    }
    return kept;
}

static void write_exchange(const Exchange *exchange, GString *out)
{
    g_string_append_printf(out, "\nUser: %s\n",
                           exchange->request->len ? exchange->request->str : "(no text)");
    if (exchange->reply->len)
        g_string_append_printf(out, "Assistant: %s\n", exchange->reply->str);
}

/* The first, which says what the session is for, and as many of the latest as fit. */
static void write_exchanges(const Digest *digest, GString *out)
{
    guint end = digest->exchanges->len - digest_kept_turns(digest).prompts;
    if (!end)
        return;
    guint start = end;
    for (gsize bytes = 0; start > 1 && bytes < MAX_EXCHANGES_BYTES; start--)
        bytes += exchange_at(digest, start - 1)->request->len +
                 exchange_at(digest, start - 1)->reply->len + strlen("\nUser: \nAssistant: \n");
    g_string_append(out, "\n## Requests and final replies\n");
    write_exchange(exchange_at(digest, 0), out);
    if (start > 1)
        g_string_append_printf(out, "\n(%u more left out here)\n", start - 1);
    for (guint i = start; i < end; i++)
        write_exchange(exchange_at(digest, i), out);
}

static void write_paths(const char *heading, const GPtrArray *paths, GString *out)
{
    if (paths->len)
        g_string_append_printf(out, "\n## %s\n\n", heading);
    for (guint i = 0; i < paths->len; i++)
        g_string_append_printf(out, "- %s\n", (const char *)paths->pdata[i]);
}

void digest_write(const Digest *digest, GString *out)
{
    g_string_append(out, PREAMBLE "\n");
    if (digest->earlier_summary->len)
        g_string_append_printf(out, "\n## An earlier summary\n\n%s\n",
                               digest->earlier_summary->str);
    write_exchanges(digest, out);
    write_paths("Files edited", digest->edited, out);
    write_paths("Files read", digest->read, out);
}
