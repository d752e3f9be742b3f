#include "convofs/base/hash.h"
#include "convofs/catalog/names.h"
#include "writers.h"

#define MAX_FILE_NAME_BYTES 200

Renderer renderer_start(const Style *style, const Bookmark *at)
{
    Renderer renderer = {
        .style = *style,
        .at = *at,
        .regions = g_array_new(FALSE, FALSE, sizeof(Region)),
        .starts = g_array_new(FALSE, FALSE, sizeof(MessageStart)),
        .file_name = g_string_new(NULL),
    };
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        renderer.out[stream] = g_string_new(NULL);
    return renderer;
}

void renderer_clear(Renderer *renderer)
{
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        g_string_free(renderer->out[stream], TRUE);
    g_string_free(renderer->file_name, TRUE);
    g_array_unref(renderer->starts);
    g_array_unref(renderer->regions);
}

void renderer_drain(Renderer *renderer)
{
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        g_string_truncate(renderer->out[stream], 0);
    g_array_set_size(renderer->regions, 0);
    g_array_set_size(renderer->starts, 0);
}

static const MessageWriter *message_writer(const Renderer *renderer)
{
    return renderer->style.format == FORMAT_JSON ? &json_message_writer : &markdown_message_writer;
}

void renderer_open(Renderer *renderer, const Session *session)
{
    if (!renderer->style.preset)
        return;
    transcript_open(renderer, session);
    timeline_open(renderer);
}

void renderer_close(Renderer *renderer)
{
    if (renderer->at.turn.is_open && message_writer(renderer)->end)
        message_writer(renderer)->end(renderer);
}

gboolean renderer_begin_step(Renderer *renderer, const Step *step, gboolean undone)
{
    Turn turn = renderer->at.turn;
    gboolean starts_message = turn_advance(&turn, step, undone);
    if (starts_message)
        renderer_close(renderer);
    renderer->at.turn = turn;
    renderer->step = step;
    renderer->step_is_hidden = undone || turn.undone || !renderer->style.preset;
    if (starts_message) {
        MessageStart start = {renderer->out[STREAM_MESSAGES]->len, turn};
        g_array_append_val(renderer->starts, start);
        renderer->at.message = (MessageProgress){0};
        message_writer(renderer)->begin(renderer);
    }
    return starts_message;
}

static void append_extension(GString *name, Text mime)
{
    Text subtype = {0};
    text_split(mime, "/", NULL, &subtype);
    gsize length = 0;
    while (length < MIN(subtype.length, 8) && g_ascii_isalnum(subtype.data[length]))
        length++;
    if (text_has_prefix(mime, "text/plain"))
        g_string_append(name, ".txt");
    else if (length && length < 8 && !text_has_prefix(subtype, "octet"))
        g_string_append_len(g_string_append_c(name, '.'), subtype.data, (gssize)length);
}

/* "0001-shot.png"; "0001.2-shot.png" for a message's second attachment, if the name may be taken.
 */
static void name_attachment(Renderer *renderer, const Attachment *attachment)
{
    Text last = attachment->name;
    while (text_split(last, "/", NULL, &last) || text_split(last, "\\", NULL, &last))
        continue;
    g_autofree char *name = name_from_text(last, MAX_FILE_NAME_BYTES, "attachment");
    GString *out = g_string_assign(renderer->file_name, name);
    if (!strchr(name, '.'))
        append_extension(out, attachment->mime);

    MessageProgress *message = &renderer->at.message;
    guint64 bit = G_GUINT64_CONSTANT(1) << hash_string(0, out->str) % 64;
    guint number = renderer->at.turn.number;
    message->attachments++;
    g_autofree char *prefix = message->attachment_names & bit
                                  ? g_strdup_printf("%04u.%u-", number, message->attachments)
                                  : g_strdup_printf("%04u-", number);
    message->attachment_names |= bit;
    g_string_prepend(out, prefix);
}

void renderer_add_part(Renderer *renderer, const Part *part)
{
    g_string_truncate(renderer->file_name, 0);
    if (part->kind == PART_ATTACHMENT && part->attachment.stored)
        name_attachment(renderer, &part->attachment);
    message_writer(renderer)->add_part(renderer, part);
    renderer->at.message.has_parts = TRUE;
    if (!renderer->step_is_hidden)
        transcript_add_part(renderer, part);
}

void renderer_add_step(Renderer *renderer, const Step *step, gboolean undone)
{
    renderer_begin_step(renderer, step, undone);
    for (const Part *part = step->parts; part; part = part->next)
        renderer_add_part(renderer, part);
}
