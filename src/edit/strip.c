/* strip: removes finished tool calls and reasoning, and keeps what was said. */
#include "convofs/base/hash.h"
#include "execute.h"
#include "survey.h"
#include "writable.h"

typedef struct {
    Job *job;
    MessageRange range;
    guint sessions;
    guint calls;
    guint reasoning;
    guint passed_over;
    GError *refusal; /* the first reason for passing over a session */
} Strip;

static gboolean is_offered(const Editing *editing)
{
    return editing->describe_strip != NULL;
}

static gboolean describe(const GPtrArray *sessions, gpointer data, ChangeSet *set, GError **error)
{
    const Survey *survey = data;
    const Stripping stripping = {sessions->pdata[0], survey->outline, survey->strippable};
    return session_editing(stripping.session)->describe_strip(&stripping, set, error);
}

static void say_stripped(Strip *strip, const char *subject, guint calls, guint reasoning)
{
    g_autofree char *call_count = counted(calls, "tool call");
    g_autofree char *reasoning_count = counted(reasoning, "reasoning block");
    job_say(strip->job, "%s %s: %s, %s", job_tense(strip->job, "would strip", "stripped"), subject,
            call_count, reasoning_count);
}

static void say_skipped(Job *job, const char *label, guint steps, const char *why)
{
    g_autofree char *count = counted(steps, "step");
    if (steps)
        job_say(job, "skipped %s of %s: %s", count, label, why);
}

static void count_stripped(Strip *strip, const char *label, guint calls, guint reasoning,
                           gboolean is_served)
{
    if (calls + reasoning == 0)
        return;
    say_stripped(strip, label, calls, reasoning);
    if (!is_served)
        return;
    strip->sessions++;
    strip->calls += calls;
    strip->reasoning += reasoning;
}

/* The batches before a failure stay, and only reading the session again tells what they were. */
static void count_partly_stripped(Strip *strip, const Session *copy, const char *label,
                                  const Survey *before, gboolean is_served)
{
    g_auto(Survey) after = {0};
    if (strip->job->journal &&
        survey_take(&after, copy, (MessageRange){strip->range.first, before->last_message}, NULL,
                    &(Interrupt){0}, NULL) &&
        after.strippable_calls <= before->strippable_calls &&
        after.strippable_reasoning <= before->strippable_reasoning)
        count_stripped(strip, label, before->strippable_calls - after.strippable_calls,
                       before->strippable_reasoning - after.strippable_reasoning, is_served);
}

static gboolean count_messages(Job *job, const Session *copy, guint *count, GError **error)
{
    g_auto(Survey) whole = {0};
    gboolean ok = survey_take(&whole, copy, ALL_MESSAGES, NULL, &job->interrupt, error);
    *count = whole.last_message;
    return ok;
}

static gboolean check_strippable(const Session *copy, GError **error)
{
    if (session_editing(copy) && !is_offered(session_editing(copy)))
        return error_set(error, EROFS, "its format cannot be stripped");
    return edit_check(copy, EDIT_STRIP, error);
}

/* `messages` is the served copy's count, or 0 while that is the one at hand. */
static gboolean strip_copy(Strip *strip, const Entry *entry, Session *copy, guint64 key,
                           const char *label, guint *messages, GError **error)
{
    Job *job = strip->job;
    MessageRange range = strip->range;
    gboolean is_served = *messages == 0;
    g_auto(Survey) survey = {0};
    if (!job_covers(job, key, &range.last))
        return TRUE;
    if (!survey_take(&survey, copy, range, NULL, &job->interrupt, error))
        return FALSE;
    guint total = survey.last_message;
    if (range.last != G_MAXUINT && !count_messages(job, copy, &total, error))
        return FALSE;
    if (is_served && strip->range.first > total)
        return error_set(error, EINVAL, "the session has only %u messages", total);
    if (!is_served && strip->range.first && total != *messages)
        return error_set(error, EROFS, "its messages are numbered differently");
    *messages = is_served ? total : *messages;

    if ((survey.strippable->len || job->reach.kind == REACH_SESSION) &&
        !check_strippable(copy, error))
        return FALSE;
    say_skipped(job, label, survey.unfinished_steps, "unfinished work");
    say_skipped(job, label, survey.unreadable_steps, "not wholly readable");
    say_skipped(job, label, survey.inherited_steps,
                "inherited; strip the session that it was forked from");
    if (!survey.strippable->len)
        return TRUE;
    g_autoptr(GPtrArray) sessions = g_ptr_array_new();
    g_ptr_array_add(sessions, copy);
    Edit edit = {entry, EDIT_STRIP, sessions, total, describe, &survey};
    if (!job_pledge(job, key, survey.last_message, survey.own_digest, error))
        return FALSE;
    if (!job_edit(job, &edit, error)) {
        count_partly_stripped(strip, copy, label, &survey, is_served);
        return FALSE;
    }
    job_fulfil(job);
    count_stripped(strip, label, survey.strippable_calls, survey.strippable_reasoning, is_served);
    return TRUE;
}

static gboolean strip_session(Strip *strip, const Entry *entry, GError **error)
{
    Job *job = strip->job;
    g_autoptr(GPtrArray) copies = conversation_copies(entry->conversation);
    g_autofree char *path = entry_label(entry);
    guint messages = 0;
    for (guint i = 0; i < copies->len; i++) {
        Session *copy = copies->pdata[i];
        guint64 key = hash_string(hash_string(0, copy->store->path), copy->locator);
        g_autofree char *label =
            i ? g_strdup_printf("the copy of %s in %s", path, copy->store->path) : g_strdup(path);
        g_autoptr(GError) failure = NULL;
        if (strip_copy(strip, entry, copy, key, label, &messages, &failure))
            continue;
        if ((i == 0 && job->reach.kind == REACH_SESSION) || !job_may_skip(job, key, failure))
            return error_set(error, error_code(failure), "%s: %s", label, failure->message);
        job_say(job, "skipped %s: %s", label, failure->message);
        if (i > 0)
            continue;
        if (!strip->passed_over++)

            strip->refusal = g_steal_pointer(&failure);
        break;
    }
    return TRUE;
}

static gboolean parse_range(const char *word, MessageRange *range)
{
    g_auto(GStrv) ends = g_strsplit(word, "-", 2);
    guint64 first = 0;
    guint64 last = 0;
    if (!g_ascii_string_to_unsigned(ends[0], 10, 1, G_MAXINT, &first, NULL) ||
        !g_ascii_string_to_unsigned(ends[1] ? ends[1] : ends[0], 10, first, G_MAXINT, &last, NULL))
        return FALSE;
    *range = (MessageRange){(guint)first, (guint)last};
    return TRUE;
}

static gboolean read_arguments(Strip *strip, const Arguments *arguments, GError **error)
{
    const char *word = arguments->words[0];
    if (strip->job->reach.kind != REACH_SESSION)
        return !word ||
               error_set(error, EINVAL,
                         "unknown argument; message numbers are for a session's own control/strip");
    if (arguments->inactive_since != G_MAXINT64)
        return error_set(error, EINVAL,
                         "older= is for a workspace's control/strip, or the top one");
    return !word || (!arguments->words[1] && parse_range(word, &strip->range)) ||
           error_set(error, EINVAL, "give one message number, or a range such as 3-8");
}

static gboolean perform(Job *job, GError **error)
{
    g_auto(Arguments) arguments = {0};
    Strip strip = {.job = job, .range = ALL_MESSAGES};
    gboolean ok =
        job_parse_arguments(job, &arguments, error) && read_arguments(&strip, &arguments, error);
    if (!ok)
        return FALSE;
    guint count = job->reach.kind == REACH_SESSION ? 1 : job->entries->len;
    for (guint i = 0; ok && i < count; i++) {
        const Entry *entry = job->entries->pdata[i];
        if (conversation_updated(entry->conversation) <= arguments.inactive_since)
            ok = strip_session(&strip, entry, error);
        job_set_progress(job, i + 1, count);
    }
    g_autoptr(GError) refusal = strip.refusal;
    g_autofree char *sessions = counted(strip.sessions, "session");
    if (strip.sessions > 1 || (ok && !strip.sessions))
        say_stripped(&strip, sessions, strip.calls, strip.reasoning);
    /* The lines that name them may have scrolled far out of sight. */
    g_autofree char *passed_over = counted(strip.passed_over, "session");
    if (strip.passed_over && strip.sessions > 1)
        job_say(job, "skipped %s, as listed above", passed_over);
    if (ok && refusal && !strip.sessions && job->mode == JOB_RUN)
        return error_pass(error, refusal);
    return ok;
}

const Operation strip_operation = {
    .verb = "strip",
    .arguments = "[N[-M]] in a session, [older=DAYS] above one; [erase]",
    .is_offered = is_offered,
    .perform = perform,
};
