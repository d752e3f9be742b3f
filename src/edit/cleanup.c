/* cleanup: deletes sessions that hold nothing of their own. In doubt, it keeps them. */
#include "convofs/base/timestamp.h"
#include "delete.h"
#include "execute.h"
#include "survey.h"
#include "writable.h"

typedef struct {
    Job *job;
    gint64 inactive_since;
    GHashTable *doomed; /* of Entry, descendants included */
} Cleanup;

typedef struct {
    const char *word;
    const char *reason;
    gboolean (*applies)(const Cleanup *cleanup, const Entry *entry);
} Rule;

static gboolean survey_copy(const Cleanup *cleanup, const Session *copy, MessageRange range,
                            Survey *survey)
{
    g_autoptr(GError) failure = NULL;
    gboolean ok = survey_take(survey, copy, range, NULL, &cleanup->job->interrupt, &failure);
    job_note_failure(cleanup->job, failure);
    return ok && !survey->unreadable_steps;
}

static gboolean survey_entry(const Cleanup *cleanup, const Entry *entry, MessageRange range,
                             Survey *survey)
{
    g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
    return survey_copy(cleanup, session, range, survey);
}

static gboolean has_waiting_input(const Session *session)
{
    const Editing *editing = session_editing(session);
    return !editing || (editing->has_waiting_input && editing->has_waiting_input(session));
}

/* Every copy, because the one that is served may be the only empty one. */
static gboolean is_empty(const Cleanup *cleanup, const Entry *entry)
{
    g_autoptr(GPtrArray) copies = conversation_copies(entry->conversation);
    gboolean empty = !entry->children->len;
    for (guint i = 0; empty && i < copies->len; i++) {
        const Session *copy = copies->pdata[i];
        g_auto(Survey) survey = {0};
        empty = copy->updated && timestamp_now() - copy->updated >= MS_PER_DAY &&
                survey_copy(cleanup, copy, (MessageRange){0, 1}, &survey) && !survey.last_message &&
                !has_waiting_input(copy);
    }
    return empty;
}

static gboolean is_finished_subagent(const Cleanup *cleanup, const Entry *entry)
{
    if (!entry->parent)
        return FALSE;
    g_autoptr(Session) parent = conversation_session(entry->parent->conversation, NULL);
    g_autoptr(GPtrArray) family = g_ptr_array_new();
    entry_collect_family(entry, family);
    g_autoptr(GError) refusal = NULL;
    gboolean finished = edit_check(parent, EDIT_DELETE, &refusal);
    job_note_failure(cleanup->job, refusal);
    for (guint i = 0; finished && i < family->len; i++) {
        const Entry *member = family->pdata[i];
        g_autoptr(Session) session = conversation_session(member->conversation, NULL);
        g_auto(Survey) survey = {0};
        finished = session->updated <= cleanup->inactive_since &&
                   survey_entry(cleanup, member, ALL_MESSAGES, &survey) &&
                   !survey.unfinished_steps && !has_waiting_input(session);
    }
    return finished;
}

/* One that is left only in a backup does not: the agent cannot open that. */
static gboolean holds_copy_of(const Cleanup *cleanup, const Entry *source, const Survey *fork)
{
    g_auto(Survey) start = {0};
    return source && !((const Session *)source->copies->pdata[0])->store->backup &&
           !g_hash_table_contains(cleanup->doomed, source) &&
           survey_entry(cleanup, source, (MessageRange){0, fork->last_message}, &start) &&
           start.digest == fork->digest;
}

/* Only the served copy is compared, and another that would go with it may have gone further. */
static gboolean has_other_live_copy(const Entry *entry)
{
    g_autoptr(GPtrArray) copies = conversation_copies(entry->conversation);
    return copies->len > 1 && !((const Session *)copies->pdata[1])->store->backup;
}

/* Where a store keeps no link, a fork still shows by messages that are older than itself. */
static gboolean is_unused_fork(const Cleanup *cleanup, const Entry *entry)
{
    g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
    g_auto(Survey) first = {0};
    g_auto(Survey) fork = {0};
    if (entry->children->len || entry->parent || has_other_live_copy(entry) ||
        !survey_entry(cleanup, entry, (MessageRange){0, 1}, &first) ||
        (!session->forked_from && first.last_time >= session->created) ||
        !survey_entry(cleanup, entry, ALL_MESSAGES, &fork) || !fork.last_message ||
        has_waiting_input(session))
        return FALSE;
    if (session->forked_from)
        return holds_copy_of(cleanup,
                             view_entry(cleanup->job->view,
                                        conversation_key_for(entry->agent, session->forked_from)),
                             &fork);
    const GPtrArray *others = entry->workspace->listed;
    for (guint i = 0; fork.last_time && fork.last_time < session->created && i < others->len; i++) {
        const Entry *other = others->pdata[i];
        if (other->agent == entry->agent && other->created <= first.last_time &&
            conversation_updated(other->conversation) >= first.last_time &&
            holds_copy_of(cleanup, other, &fork))
            return TRUE;
    }
    return FALSE;
}

static const Rule RULES[] = {
    {"empty", "empty", is_empty},
    {"subagents", "a finished sub-agent", is_finished_subagent},
    {"forks", "an unused fork", is_unused_fork},
};

/* A bit for each rule that the words choose. */
static gboolean choose_rules(GStrv words, guint *chosen, GError **error)
{
    *chosen = words[0] ? 0 : 1;
    for (char **word = words; *word; word++) {
        gsize rule = 0;
        while (rule < G_N_ELEMENTS(RULES) && !g_str_equal(RULES[rule].word, *word))
            rule++;
        if (rule == G_N_ELEMENTS(RULES))
            return error_set(error, EINVAL, "unknown argument");
        *chosen |= 1U << rule;
    }
    return TRUE;
}

static const Rule *rule_for(const Cleanup *cleanup, const Entry *entry, guint chosen)
{
    if (g_hash_table_contains(cleanup->doomed, entry) ||
        !job_covers(cleanup->job, entry->key, NULL) ||
        conversation_updated(entry->conversation) > cleanup->inactive_since)
        return NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(RULES); i++) {
        if (chosen & 1U << i && RULES[i].applies(cleanup, entry))
            return &RULES[i];
    }
    return NULL;
}

/* Says what became of it. A failure is the job's only if the session was promised or begun. */
static void remove_session(const Cleanup *cleanup, const Entry *entry, const Rule *rule,
                           GError **first_failure)
{
    Job *job = cleanup->job;
    g_autoptr(GError) failure = NULL;
    if (delete_family(job, entry, cleanup->doomed, &failure)) {
        job_say(job, "  because it is %s", rule->reason);
        return;
    }
    g_autofree char *label = entry_label(entry);
    job_say(job, "skipped %s: %s", label, failure->message);
    if (!job_may_skip(job, entry->key, failure) && !*first_failure)
        *first_failure = g_steal_pointer(&failure);
}

static gboolean perform(Job *job, GError **error)
{
    g_auto(Arguments) arguments = {0};
    guint chosen = 0;
    if (!job_parse_arguments(job, &arguments, error) ||
        !choose_rules(arguments.words, &chosen, error))
        return FALSE;
    g_autoptr(GHashTable) doomed = g_hash_table_new(NULL, NULL);
    const Cleanup cleanup = {job, arguments.inactive_since, doomed};
    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < job->entries->len; i++) {
        const Entry *entry = job->entries->pdata[i];
        const Rule *rule = rule_for(&cleanup, entry, chosen);
        if (rule)
            remove_session(&cleanup, entry, rule, &failure);
        job_set_progress(job, i + 1, job->entries->len);
        g_autoptr(GError) stop = NULL;
        if (!interrupt_check(&job->interrupt, &stop)) {
            g_clear_error(&failure);
            failure = g_steal_pointer(&stop);
            break;
        }
    }
    g_autofree char *sessions = counted(g_hash_table_size(doomed), "session");
    job_say(job, "%s %s in all", job_tense(job, "would delete", "deleted"), sessions);
    return !failure || error_pass(error, failure);
}

const Operation cleanup_operation = {
    .verb = "cleanup",
    .arguments = "[empty] [subagents] [forks] [older=DAYS] [erase]",
    .keeps_turn = TRUE,
    .perform = perform,
};
