/* messages/ and attachments/. */
#include "tree.h"

static const char *extension(Format format)
{
    return format == FORMAT_JSON ? ".json" : ".md";
}

static Format format_of(const char *name)
{
    return g_str_has_suffix(name, extension(FORMAT_JSON)) ? FORMAT_JSON : FORMAT_MARKDOWN;
}

static GString *file_name(const Message *message, Format format)
{
    GString *name = g_string_new(NULL);
    turn_append_name(&message->turn, name);
    return g_string_append(name, extension(format));
}

static const Message *message_numbered(const Layout *layout, const char *digits)
{
    guint64 number = g_ascii_strtoull(digits, NULL, 10);
    return number <= G_MAXUINT ? layout_message(layout, (guint)number) : NULL;
}

/* The message whose file has exactly this name. The call's layout is then in its format. */
static const Message *message_named(Call *call, const char *name, GError **error)
{
    const Layout *layout = call_layout(call, format_of(name), error);
    if (!layout)
        return NULL;
    const Message *message = message_numbered(layout, name);
    g_autoptr(GString) actual = message ? file_name(message, layout->format) : NULL;
    if (actual && g_str_equal(actual->str, name))
        return message;
    error_set(error, ENOENT, "no such message");
    return NULL;
}

static Rendition *rendition_message(Call *call, GError **error)
{
    const Message *message = message_named(call, call->node->name, error);
    return message ? rendition_of_message(call->layout, message) : NULL;
}

static const NodeType message_file = {RENDERED_FILE, .rendition = rendition_message,
                                      .foretells_neighbours = TRUE};

/* The first or last of the conversation as it stands: neither undone nor the agent's preamble. */
static const Message *outermost_message(const Layout *layout, gboolean last)
{
    for (guint i = 0; i < layout->messages->len; i++) {
        const Message *message =
            &g_array_index(layout->messages, Message, last ? layout->messages->len - 1 - i : i);
        if (!message->turn.undone && message->turn.role != ROLE_NONE)
            return message;
    }
    return NULL;
}

static gboolean generate_shortcut(Call *call, GString *target, GError **error)
{
    const char *name = call->node->name;
    const Layout *layout = call_layout(call, FORMAT_MARKDOWN, error);
    if (!layout)
        return FALSE;
    const Message *message = g_ascii_isdigit(name[0])
                                 ? message_numbered(layout, name)
                                 : outermost_message(layout, g_str_equal(name, "last"));
    if (!message)
        return error_set(error, ENOENT, "no such message");
    turn_append_name(&message->turn, target);
    g_string_append(target, extension(FORMAT_MARKDOWN));
    return TRUE;
}

static const NodeType shortcut_link = {
    .mode = MODE_LINK, .is_volatile = TRUE, .stat = session_stat, .generate = generate_shortcut};

static gboolean list_messages(Call *call, GPtrArray *children, GError **error)
{
    const Layout *layout = call_layout(call, FORMAT_MARKDOWN, error);
    for (guint i = 0; layout && i < layout->messages->len; i++) {
        g_autoptr(GString) name =
            file_name(&g_array_index(layout->messages, Message, i), FORMAT_MARKDOWN);
        g_ptr_array_add(children, node_new(call->node, &message_file, name->str));
    }
    return layout != NULL;
}

/* Whether the message is there is left to its rendition, which every lookup asks for next. */
static Node *find_message(Call *call, const char *name, GError **error G_GNUC_UNUSED)
{
    gsize digits = strspn(name, G_CSET_DIGITS);
    return digits ? node_new(call->node, name[digits] ? &message_file : &shortcut_link, name)
                  : NULL;
}

static const NodeEntry MESSAGES_ENTRIES[] = {
    {"first", &shortcut_link, ENTRY_UNLISTED, NULL},
    {"last", &shortcut_link, ENTRY_UNLISTED, NULL},
    {0},
};

const NodeType messages_directory = {
    .mode = MODE_DIRECTORY,
    .stat = session_stat,
    .entries = MESSAGES_ENTRIES,
    .list = list_messages,
    .find = find_message,
};

static const Fact *attachment_named(Call *call, GError **error)
{
    const Layout *layout = call_layout(call, FORMAT_MARKDOWN, error);
    const Fact *attachment = layout ? layout_attachment(layout, call->node->name) : NULL;
    if (layout && !attachment)
        error_set(error, ENOENT, "no such attachment");
    return attachment;
}

static gboolean tie_to_attachment(Call *call, GError **error)
{
    const Fact *attachment = attachment_named(call, error);
    if (attachment)
        call->node->edition = attachment->hash;
    return attachment != NULL;
}

static const Fact *attachment_of(Call *call, GError **error)
{
    const Fact *attachment = attachment_named(call, error);
    if (!attachment || attachment->hash == call->node->edition)
        return attachment;
    error_set(error, ESTALE, "the attachment has been replaced");
    return NULL;
}

static gboolean attachment_stat(Call *call, Attributes *attributes, GError **error)
{
    const Fact *attachment = attachment_of(call, error);
    if (attachment)
        *attributes = (Attributes){.size = attachment->size, .time = attachment->time};
    return attachment != NULL;
}

static gboolean attachment_read(Call *call, Span range, GString *out, GError **error)
{
    const Fact *attachment = attachment_of(call, error);
    g_autoptr(GBytes) bytes =
        attachment ? library_attachment(call->service->library, call_entry(call, NULL),
                                        call->layout, attachment, error)
                   : NULL;
    if (bytes)
        append_range(out, bytes, range);
    return bytes != NULL;
}

static const NodeType attachment_file = {.mode = MODE_FILE,
                                         .choose_edition = tie_to_attachment,
                                         .stat = attachment_stat,
                                         .read = attachment_read};

static gboolean list_attachments(Call *call, GPtrArray *children, GError **error)
{
    const Layout *layout = call_layout(call, FORMAT_MARKDOWN, error);
    for (guint i = 0; layout && i < layout->facts->len; i++) {
        const Fact *fact = &g_array_index(layout->facts, Fact, i);
        if (fact->kind == FACT_ATTACHMENT)
            g_ptr_array_add(children, node_new(call->node, &attachment_file, fact->text));
    }
    return layout != NULL;
}

static Node *find_attachment(Call *call, const char *name, GError **error G_GNUC_UNUSED)
{
    return g_ascii_isdigit(name[0]) ? node_new(call->node, &attachment_file, name) : NULL;
}

const NodeType attachments_directory = {.mode = MODE_DIRECTORY,
                                        .stat = session_stat,
                                        .list = list_attachments,
                                        .find = find_attachment};
