#include "survey.h"

#include "convofs/base/hash.h"
#include "convofs/sources/stepper.h"

static guint64 hash_text(guint64 hash, Text text)
{
    return hash_bytes(hash, text.data, text.length);
}

static guint64 hash_fields(guint64 hash, const Fields *fields)
{
    for (const Field *field = fields->first; field; field = field->next)
        hash = hash_text(hash_text(hash, field->name), field->value);
    return hash;
}

static guint64 hash_part(guint64 hash, const Part *part)
{
    hash = hash_number(hash, part->kind);
    if (part->kind == PART_ATTACHMENT)
        return hash_text(hash, part->attachment.name);
    if (part->kind != PART_TOOL)
        return hash_text(hash, part->text);
    const Tool *tool = &part->tool;
    hash = hash_text(hash_text(hash_number(hash, tool->state), tool->name), tool->error);
    return hash_fields(hash_fields(hash, &tool->input), &tool->output);
}

static void add_to_digests(Survey *survey, const Record *record, guint64 hash)
{
    survey->digest = hash_number(survey->digest, hash);
    if (!record->inherited)
        survey->own_digest = hash_number(survey->own_digest, hash);
}

static void add_step(Survey *survey, const Step *step, Role speaker, guint index)
{
    const Record *record = outline_record(survey->outline, index);
    guint calls = 0;
    guint reasoning = 0;
    gboolean is_unfinished = step->is_open;
    gboolean is_unreadable = FALSE;
    for (const Part *part = step->parts; part; part = part->next) {
        add_to_digests(survey, record, hash_part(0, part));
        calls += part->kind == PART_TOOL;
        reasoning += part->kind == PART_REASONING;
        is_unfinished |= part->unfinished;
        is_unreadable |= part->kind == PART_SKIPPED;
    }
    survey->tool_calls += calls;
    survey->unfinished_steps += is_unfinished;
    survey->unreadable_steps += is_unreadable;
    /* A command that the user ran is part of what they said. */
    if (calls + reasoning == 0 || is_unfinished || is_unreadable || speaker == ROLE_USER)
        return;
    if (record->inherited) {
        survey->inherited_steps++;
        return;
    }
    g_array_append_val(survey->strippable, index);
    survey->strippable_calls += calls;
    survey->strippable_reasoning += reasoning;
}

static gboolean read_up_to(Survey *survey, const Session *session, MessageRange range, guint last,
                           const StepVisitor *visitor, const Interrupt *interrupt, GError **error)
{
    g_auto(Stepper) stepper = stepper_start(session, FALSE);
    *survey = (Survey){.strippable = g_array_new(FALSE, FALSE, sizeof(guint))};
    survey->outline = stepper_outline(&stepper, NULL, error);
    Turn turn = {0};
    for (guint i = 0; survey->outline && i < survey->outline->records->len; i++) {
        const Record *record = outline_record(survey->outline, i);
        if (!interrupt_check(interrupt, error) || !stepper_read(&stepper, record, error))
            return FALSE;
        gboolean starts_message = turn_advance(&turn, &stepper.step, record->undone);
        if (turn.number > last)
            break;
        survey->all_messages = turn.number;
        if (turn.number > range.last)
            continue;
        survey->last_message = turn.number;
        if (turn.number < range.first)
            continue;
        if (starts_message)
            add_to_digests(survey, record, (guint64)turn.role << 1 | !!turn.undone);
        survey->messages += starts_message;
        survey->last_time = MAX(survey->last_time, stepper.step.time);
        add_step(survey, &stepper.step, turn.role, i);
        if (visitor)
            visitor->visit(&stepper.step, &turn, i, starts_message, visitor->data);
    }
    return survey->outline != NULL;
}

gboolean survey_take(Survey *survey, const Session *session, MessageRange range,
                     const StepVisitor *visitor, const Interrupt *interrupt, GError **error)
{
    return read_up_to(survey, session, range, range.last, visitor, interrupt, error);
}

gboolean survey_take_and_count(Survey *survey, const Session *session, MessageRange range,
                               const Interrupt *interrupt, GError **error)
{
    return read_up_to(survey, session, range, G_MAXUINT, NULL, interrupt, error);
}

void survey_clear(Survey *survey)
{
    g_clear_pointer(&survey->outline, outline_free);
    g_clear_pointer(&survey->strippable, g_array_unref);
}
