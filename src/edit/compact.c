/* compact: makes the agent go on from a summary. Nothing is removed. */
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "digest.h"
#include "execute.h"
#include "writable.h"

#define MAX_SUMMARY_BYTES (256 * KIB)
#define BYTES_PER_TOKEN 4 /* the usual rule of thumb */

typedef enum {
    METHOD_NATIVE,
    METHOD_DIGEST,
    METHOD_SUMMARY,
} Method;

static const char *const METHOD_WORDS[] = {"native", "digest", "summary"};

typedef struct {
    Job *job;
    const Entry *entry;
    Session *session;
    Method method;
    Survey survey;
    Digest *digest;
    GString *summary;
} Compaction;

static void compaction_clear(Compaction *compaction)
{
    g_string_free(compaction->summary, TRUE);
    g_clear_pointer(&compaction->digest, digest_free);
    survey_clear(&compaction->survey);
    session_unref(compaction->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compaction, compaction_clear)

static gboolean is_offered(const Editing *editing)
{
    return editing->describe_compact != NULL;
}

/* Closing a database would drop our locks on it, and this job's own file waits for the job. */
static gboolean check_safe_to_read(const char *path, GError **error)
{
    static const char *const ENDINGS[] = {".db",  ".sqlite",      ".vscdb",
                                          "-shm", JOURNAL_SUFFIX, "/control/compact"};
    g_autofree char *real = realpath(path, NULL);
    for (gsize i = 0; real && i < G_N_ELEMENTS(ENDINGS); i++) {
        if (g_str_has_suffix(real, ENDINGS[i]))
            return error_set(error, EINVAL, "%s is a database or control file, not a summary",
                             path);
    }
    return TRUE;
}

static gboolean read_summary(Compaction *compaction, const char *given, GError **error)
{
    g_autofree char *path = job_resolve_path(compaction->job, given, error);
    if (!path || !check_safe_to_read(path, error))
        return FALSE;
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > (off_t)MAX_SUMMARY_BYTES)
        return error_set(error, EINVAL, "%s is too long for a summary: the limit is %zu KiB", path,
                         MAX_SUMMARY_BYTES / KIB);
    g_auto(Fd) fd = file_open(path, error);
    g_autoptr(Arena) arena = arena_new();
    Text text;
    if (fd < 0 || !file_read_all(fd, arena, &text, error))
        return FALSE;
    if (!g_utf8_validate_len(text.data, text.length, NULL))
        return error_set(error, EINVAL, "%s is not UTF-8 text", path);
    text_append(compaction->summary, text_trim(text_clean(arena, text_without_bom(text))));
    return compaction->summary->len || error_set(error, EINVAL, "%s is empty", path);
}

static gboolean check_native(const Session *session, GError **error)
{
    const Editing *editing = session_editing(session);
    if (!editing->check_native_compact)
        return error_set(error, EINVAL,
                         "convofs cannot ask %s to compact; use digest or summary=FILE",
                         session->store->source->agent->label);
    return editing->check_native_compact(session, error);
}

static gboolean choose_method(Compaction *compaction, GError **error)
{
    const char *argument = compaction->job->arguments;
    if (g_str_has_prefix(argument, "summary=")) {
        compaction->method = METHOD_SUMMARY;
        return read_summary(compaction, argument + strlen("summary="), error);
    }
    gboolean wants_native = g_str_equal(argument, "native");
    if (*argument && !wants_native && !g_str_equal(argument, "digest"))
        return error_set(error, EINVAL, "unknown argument");
    gboolean is_native = (wants_native || !*argument) &&
                         check_native(compaction->session, wants_native ? error : NULL);
    compaction->method = is_native ? METHOD_NATIVE : METHOD_DIGEST;
    return is_native || !wants_native;
}

static gboolean read_session(Compaction *compaction, GError **error)
{
    survey_clear(&compaction->survey);
    g_clear_pointer(&compaction->digest, digest_free);
    compaction->digest = digest_new();
    StepVisitor visitor = digest_visitor(compaction->digest);
    return survey_take(&compaction->survey, compaction->session, ALL_MESSAGES, &visitor,
                       &compaction->job->interrupt, error);
}

static gboolean describe(const GPtrArray *sessions, gpointer data, ChangeSet *set, GError **error)
{
    const Compaction *compaction = data;
    const Outline *outline = compaction->survey.outline;
    guint first_kept = digest_kept_turns(compaction->digest).record;
    const Compacting compacting = {sessions->pdata[0], outline, text_of_buffer(compaction->summary),
                                   MIN(first_kept, outline->records->len)};
    set->is_indivisible = TRUE;
    return session_editing(compaction->session)->describe_compact(&compacting, set, error);
}

static gboolean compact_offline(Compaction *compaction, char **after, GError **error)
{
    if (compaction->method == METHOD_DIGEST)
        digest_write(compaction->digest, compaction->summary);
    g_autoptr(GPtrArray) sessions = g_ptr_array_new();
    g_ptr_array_add(sessions, compaction->session);
    Edit edit = {compaction->entry, EDIT_COMPACT, sessions, compaction->survey.last_message + 1,
                 describe,          compaction};
    KeptTurns kept = digest_kept_turns(compaction->digest);
    g_autofree char *turns = counted(kept.prompts, "turn");
    gsize bytes = compaction->summary->len + kept.bytes;
    *after = g_strdup_printf("about %zu tokens (the summary and the latest %s)%s",
                             bytes / BYTES_PER_TOKEN, turns,
                             bytes < digest_context_bytes(compaction->digest)
                                 ? ""
                                 : "; no smaller, so there is nothing to gain");
    return job_edit(compaction->job, &edit, error);
}

static gboolean compact_natively(Compaction *compaction, char **after, GError **error)
{
    Job *job = compaction->job;
    if (job->mode == JOB_PLAN) {
        *after = g_strdup("known once the model has written the summary");
        return TRUE;
    }
    job_touch(job, compaction->entry);
    if (!session_editing(compaction->session)
             ->native_compact(compaction->session, &job->interrupt, error) ||
        !read_session(compaction, error))
        return FALSE;
    *after = g_strdup_printf("about %zu tokens, and any turns that the agent kept",
                             digest_context_bytes(compaction->digest) / BYTES_PER_TOKEN);
    return TRUE;
}

static gboolean perform(Job *job, GError **error)
{
    const Entry *entry = job->entries->pdata[0];
    g_auto(Compaction) compaction = {.job = job,
                                     .entry = entry,
                                     .session = conversation_session(entry->conversation, NULL),
                                     .summary = g_string_new(NULL)};
    if (!store_check_writable(compaction.session->store, error))
        return FALSE;
    if (!is_offered(session_editing(compaction.session)))
        return error_set(error, EROFS, "its format cannot be compacted");
    if (!choose_method(&compaction, error) ||
        !edit_check(compaction.session, EDIT_COMPACT, error) || !read_session(&compaction, error))
        return FALSE;
    g_autofree char *label = entry_label(entry);
    if (!digest_new_prompts(compaction.digest) &&
        (compaction.method != METHOD_SUMMARY || !compaction.survey.last_message)) {
        job_say(job, "nothing to compact in %s: it has no turn that is not already in a summary",
                label);
        return TRUE;
    }
    gsize before = digest_context_bytes(compaction.digest);
    guint64 digest = hash_bytes(compaction.survey.digest + compaction.method,
                                compaction.summary->str, compaction.summary->len);
    g_autofree char *after = NULL;
    if (!job_pledge(job, entry->key, compaction.survey.last_message, digest, error) ||
        !(compaction.method == METHOD_NATIVE ? compact_natively : compact_offline)(&compaction,
                                                                                   &after, error))
        return FALSE;
    job_fulfil(job);
    job_say(job, "%s %s", job_tense(job, "would compact", "compacted"), label);
    job_say(job, "method: %s%s", METHOD_WORDS[compaction.method],
            compaction.method == METHOD_NATIVE ? " (calls the agent's model, and cannot be undone)"
                                               : "");
    job_say(job, "context before: about %zu tokens", before / BYTES_PER_TOKEN);
    job_say(job, "context after: %s", after);
    return TRUE;
}

const Operation compact_operation = {
    .verb = "compact",
    .arguments = "[native|digest|summary=FILE]",
    .is_offered = is_offered,
    .perform = perform,
};
