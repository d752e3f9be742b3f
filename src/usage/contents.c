#include "contents.h"

#include "convofs/sources/stepper.h"

static gsize fields_size(const Fields *fields)
{
    gsize size = 0;
    for (const Field *field = fields->first; field; field = field->next)
        size += field->value.length;
    return size;
}

static void add_part(gint64 *bytes, const Part *part)
{
    const Tool *tool = &part->tool;
    if (part->kind == PART_TEXT)
        bytes[CONTENT_TEXT] += (gint64)part->text.length;
    else if (part->kind == PART_REASONING)
        bytes[CONTENT_REASONING] += (gint64)part->text.length;
    else if (part->kind == PART_ATTACHMENT)
        bytes[CONTENT_ATTACHMENTS] += (gint64)part->attachment.bytes.length;
    else if (part->kind == PART_TOOL)
        bytes[CONTENT_TOOLS] +=
            (gint64)(fields_size(&tool->input) + fields_size(&tool->output) + tool->error.length);
}

gboolean contents_measure(Contents *contents, const Session *session, const Interrupt *interrupt,
                          GError **error)
{
    g_auto(Stepper) stepper = stepper_start(session, TRUE);
    g_autoptr(Outline) outline = stepper_outline(&stepper, NULL, error);
    for (guint i = 0; outline && i < outline->records->len; i++) {
        if (!interrupt_check(interrupt, error) ||
            !stepper_read(&stepper, outline_record(outline, i), error))
            return FALSE;
        for (const Part *part = stepper.step.parts; part; part = part->next)
            add_part(contents->bytes, part);
    }
    return outline != NULL;
}

gint64 contents_total(const Contents *contents)
{
    gint64 total = 0;
    for (int kind = 0; kind < CONTENT_KINDS; kind++)
        total += contents->bytes[kind];
    return total;
}

void contents_fit(Contents *contents, gint64 bytes)
{
    gint64 total = contents_total(contents);
    for (int kind = 0; total > bytes && kind < CONTENT_KINDS; kind++)
        contents->bytes[kind] =
            (gint64)((double)contents->bytes[kind] * (double)bytes / (double)total);
}
