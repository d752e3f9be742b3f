#include "closing.h"
#include "convofs/base/ticker.h"
#include "convofs/base/timestamp.h"
#include "convofs/catalog/names.h"
#include "estimate.h"
#include "job.h"
#include "trash.h"
#include "writable.h"

#define MAX_OUTCOMES 20
#define TIDY_EVERY_MS ((gint64)60 * 60 * 1000)
#define TIDY_AGAIN_MS 500

static const Operation *const OPERATIONS[] = {
    &backup_operation,  &cleanup_operation, &compact_operation, &delete_operation, &purge_operation,
    &reclaim_operation, &redact_operation,  &restore_operation, &strip_operation,
};

struct Editor {
    Catalog *catalog;
    Searcher *searcher;
    const EditOptions *options;
    Ticker *tidier;

    GMutex lock; /* guards the rest */
    guint jobs_started;
    GQueue jobs;
    GQueue plans;
    GQueue outcomes;  /* of strings, oldest first */
    GPtrArray *notes; /* about the trash */
    _Atomic guint redactions;
    _Atomic guint erasures;
};

/* A job, and the caller's own way of stopping it. */
typedef struct {
    Job job;
    const Interrupt *caller;
} Running;

static gint64 tidy(gpointer data)
{
    Editor *editor = data;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    if (!trash_tidy(editor->options, editor->catalog, notes))
        return TIDY_AGAIN_MS;
    if (notes->len)
        catalog_refresh(editor->catalog);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    for (guint i = 0; i < notes->len; i++) {
        g_autofree char *note = text_printable(notes->pdata[i]);
        if (!g_ptr_array_find_with_equal_func(editor->notes, note, g_str_equal, NULL))
            g_ptr_array_add(editor->notes, g_steal_pointer(&note));
    }
    return TIDY_EVERY_MS;
}

Editor *editor_new(Catalog *catalog, Searcher *searcher, const EditOptions *options)
{
    Editor *editor = g_new0(Editor, 1);
    editor->catalog = catalog;
    editor->searcher = searcher;
    editor->options = options;
    editor->notes = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&editor->lock);
    if (!options->read_only)
        editor->tidier = ticker_new("trash", tidy, editor, tidy(editor));
    return editor;
}

void editor_free(Editor *editor)
{
    g_clear_pointer(&editor->tidier, ticker_free);
    g_queue_clear_full(&editor->plans, (GDestroyNotify)plan_free);
    g_queue_clear_full(&editor->outcomes, g_free);
    g_ptr_array_unref(editor->notes);
    g_mutex_clear(&editor->lock);
    g_free(editor);
}

static const Operation *operation_named(const char *verb)
{
    for (gsize i = 0; i < G_N_ELEMENTS(OPERATIONS); i++) {
        if (g_str_equal(OPERATIONS[i]->verb, verb))
            return OPERATIONS[i];
    }
    g_assert_not_reached();
}

gboolean editor_offers(const char *verb, const Entry *entry)
{
    const Operation *operation = operation_named(verb);
    const Editing *editing = session_editing(entry->copies->pdata[0]);
    return !operation->is_offered || (editing && operation->is_offered(editing));
}

static gboolean check_mount_writable(const Editor *editor, GError **error)
{
    return !editor->options->read_only ||
           error_set(error, EROFS, "the history is mounted with -o ro");
}

gboolean editor_check_writable(const Editor *editor, const Entry *entry, GError **error)
{
    g_autoptr(Session) session = conversation_session(entry->conversation, NULL);
    return check_mount_writable(editor, error) && store_check_writable(session->store, error);
}

gboolean editor_may_write(const Editor *editor, const Store *store)
{
    return check_mount_writable(editor, NULL) && store_check_writable(store, NULL);
}

/* What follows `word` at the start of `line`, or NULL. */
static const char *after_word(const char *line, const char *word)
{
    const char *rest = g_str_has_prefix(line, word) ? line + strlen(word) : NULL;
    return rest && (!*rest || g_ascii_isspace(*rest)) ? rest + strspn(rest, " \t") : NULL;
}

static gboolean read_command(Editor *editor, Job *job, const Command *command, GError **error)
{
    const char *id = after_word(command->line, "confirm");
    job->directory = command->directory;
    if (id && *id) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
        job->mode = JOB_CONFIRM;
        job->plan = plans_take(&editor->plans, id, command->verb, command->reach);
        if (!job->plan)
            return error_set(error, ESTALE, "this file has no such plan waiting; plan again");
        job->arguments = job->plan->arguments;
        job->directory = job->plan->directory;
    } else if ((job->arguments = after_word(command->line, "plan"))) {
        job->mode = JOB_PLAN;
        job->plan = plan_new(job->operation->verb, command->reach, job->arguments, job->directory);
    } else {
        job->mode = JOB_RUN;
        job->arguments = after_word(command->line, "run");
        /* One word only: "would purge trash/NAME", written back, must not purge it. */
        if (!job->arguments && !id && job->operation->takes_bare_arguments &&
            !strpbrk(command->line, " \t"))
            job->arguments = command->line;
        if (!job->arguments || job->operation->needs_plan)
            return error_set(error, EINVAL,
                             job->arguments ? "this cannot be undone, so it must be planned first"
                                            : "unknown command");
    }
    return job->operation->only_reads || check_mount_writable(editor, error);
}

static gboolean check_wanted(gpointer data, GError **error)
{
    const Running *running = data;
    if (running->job.is_cancelled)
        return error_set(error, ECANCELED, "cancelled");
    return interrupt_check(running->caller, error);
}

static char *subject_of(const View *view, Reach reach)
{
    const Entry *entry = reach.kind == REACH_SESSION ? view_entry(view, reach.key) : NULL;
    const Workspace *workspace =
        reach.kind == REACH_WORKSPACE ? view_workspace(view, reach.key) : NULL;
    if (entry)
        return entry_label(entry);
    return workspace ? g_strconcat("workspaces/", workspace->name, NULL) : g_strdup("/");
}

/* Leaves the entry in the trash only if it can undo something. */
static void close_journal(Job *job)
{
    job_discard_empty_journal(job);
    g_autoptr(Journal) journal = g_steal_pointer(&job->journal);
    if (!journal)
        return;
    journal_rollback(journal);
    if (journal_set_stage(journal, JOURNAL_AT_REST, NULL))
        journal_commit(journal, NULL);
    job_say(job, "trash: %s", journal->name);
}

static void look_afresh(Job *job)
{
    catalog_refresh(job->catalog);
    g_clear_pointer(&job->entries, g_ptr_array_unref);
    g_clear_pointer(&job->view, view_unref);
    job->view = catalog_view(job->catalog);
    job->entries = view_reach(job->view, job->reach);
}

static gboolean call_operation(Job *job, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (job->operation->perform(job, &failure) && job->mode == JOB_CONFIRM &&
        plan_count_undone(job->plan))
        error_set(&failure, ESTALE,
                  "%u of the things planned have changed or gone since, and were left alone",
                  plan_count_undone(job->plan));
    /* What could not be read looks changed to a plan. */
    if (job->disk_failure && (!failure || error_code(failure) == ESTALE))
        return error_set(error, job->disk_failure, "some history could not be read: %s",
                         g_strerror(job->disk_failure));
    return !failure || error_pass(error, failure);
}

static gboolean perform(Job *job, GError **error)
{
    if (job->operation->keeps_turn && job->mode != JOB_PLAN) {
        job->turn = job_take_turn(job, error);
        if (job->turn < 0)
            return FALSE;
    }
    /* A fork that was made a moment ago may have to change with its source. */
    if (job->mode != JOB_PLAN && !job->operation->only_reads)
        look_afresh(job);
    if (!job->entries)
        return error_set(error, ENOENT, "it is no longer there");
    gboolean ok = call_operation(job, error);
    say_totals(job);
    close_journal(job);
    if (job->mode != JOB_PLAN)
        catalog_refresh(job->catalog);
    for (guint i = 0; i < job->touched->len; i++)
        catalog_doubt(job->catalog, job->touched->pdata[i]);
    if (ok && job->mode == JOB_PLAN)
        say_plan_id(job);
    return ok;
}

/* Whether it may have to empty a WAL, which any reader would prevent. */
static gboolean needs_readers_gone(const Job *job)
{
    return job->mode != JOB_PLAN &&
           (job->operation->needs_plan || job->operation == &reclaim_operation ||
            strstr(job->arguments, "erase"));
}

static void carry_out(Editor *editor, Job *job, GError **error)
{
    gboolean pauses = needs_readers_gone(job);
    if (pauses)
        searcher_pause_filter(editor->searcher);
    perform(job, error);
    if (job->mode != JOB_PLAN && (job->erase || job->operation->needs_plan)) {
        catalog_forget_erased(editor->catalog);
        searcher_forget_erased(editor->searcher);
        editor->erasures++;
    }
    if (pauses)
        searcher_resume_filter(editor->searcher);
}

static void withhold_line(gpointer *line, const char *secret)
{
    if (name_shows_text(*line, secret)) {
        g_free(*line);
        *line = g_strdup("(an outcome that showed a redacted text)");
    }
}

/* A session's name is made of its title, which may be the secret. Call with the lock held. */
static void hide_secret(Editor *editor, Job *job)
{
    if (name_shows_text(job->subject, job->arguments)) {
        g_free(job->subject);
        job->subject = g_strdup("(name withheld)");
    }
    if (job->mode != JOB_CONFIRM)
        return;
    for (GList *item = editor->outcomes.head; item; item = item->next)
        withhold_line(&item->data, job->arguments);
    for (guint i = 0; i < editor->notes->len; i++)
        withhold_line(&editor->notes->pdata[i], job->arguments);
    editor->redactions++;
}

static void enter(Editor *editor, Job *job)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    if (job->operation->takes_secret && job->arguments)
        hide_secret(editor, job);
    job->number = ++editor->jobs_started;
    g_queue_push_tail(&editor->jobs, job);
}

static void add_outcome(Editor *editor, const char *text)
{
    g_autoptr(GString) line = g_string_new(NULL);
    timestamp_append(line, timestamp_now(), TIMESTAMP_READING);
    g_string_append_printf(line, " %s", text);
    g_queue_push_tail(&editor->outcomes, text_printable(line->str));
    if (editor->outcomes.length > MAX_OUTCOMES)
        g_free(g_queue_pop_head(&editor->outcomes));
}

void editor_note_refusal(Editor *editor, const char *line)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    const char *latest = g_queue_peek_tail(&editor->outcomes);
    /* rm goes on to every other file, and is refused each. */
    if (!latest || !g_str_has_suffix(latest, line))
        add_outcome(editor, line);
}

static void leave(Editor *editor, Job *job, const GError *failure)
{
    g_autofree char *line = g_strdup_printf("job %u, %s %s: %s", job->number, job->operation->verb,
                                            job->subject, failure ? failure->message : "done");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    g_queue_remove(&editor->jobs, job);
    if (failure || job->mode != JOB_PLAN)
        add_outcome(editor, line);
    /* A confirmation that was stopped or refused can be written again, and goes on from there. */
    if (job->plan && (job->mode == JOB_PLAN ? !failure : failure && error_code(failure) != ESTALE))
        plans_keep(&editor->plans, g_steal_pointer(&job->plan));
}

static void running_clear(Running *running)
{
    Job *job = &running->job;
    fd_close(&job->turn);
    g_clear_pointer(&job->plan, plan_free);
    g_clear_pointer(&job->entries, g_ptr_array_unref);
    g_ptr_array_unref(job->touched);
    g_ptr_array_unref(job->left);
    lru_free(job->databases);
    g_free(job->subject);
    view_unref(job->view);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Running, running_clear)

gboolean editor_run(Editor *editor, const Command *command, GString *outcome, GError **error)
{
    g_auto(Running) running = {.caller = &command->interrupt};
    Job *job = &running.job;
    job->operation = operation_named(command->verb);
    job->catalog = editor->catalog;
    job->options = editor->options;
    job->turn = -1;
    job->reach = command->reach;
    look_afresh(job);
    job->subject = subject_of(job->view, job->reach);
    job->interrupt = (Interrupt){check_wanted, &running};
    job->outcome = outcome;
    job->databases = estimate_databases_new();
    job->left = g_ptr_array_new_with_free_func(g_free);
    job->touched = g_ptr_array_new_with_free_func((GDestroyNotify)conversation_unref);

    g_autoptr(GError) failure = NULL;
    gboolean is_understood = read_command(editor, job, command, &failure);
    enter(editor, job);
    if (is_understood)
        carry_out(editor, job, &failure);
    leave(editor, job, failure);
    if (!failure)
        return TRUE;
    const Operation *operation = job->operation;
    if (error_code(failure) == EINVAL)
        job_say(job, "usage: %s%s%s, or confirm ID", operation->needs_plan ? "plan" : "plan|run",
                *operation->arguments ? " " : "", operation->arguments);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

guint editor_erasures(const Editor *editor)
{
    return editor->erasures;
}

guint editor_redactions(const Editor *editor)
{
    return editor->redactions;
}

gboolean editor_cancel(Editor *editor, const char *which, GString *outcome, GError **error)
{
    guint64 number = 0;
    if (!g_str_equal(which, "all") &&
        !g_ascii_string_to_unsigned(which, 10, 1, G_MAXUINT, &number, NULL))
        return error_set(error, EINVAL, "give a job's number from status, or the word all");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    guint count = 0;
    for (const GList *item = editor->jobs.head; item; item = item->next) {
        Job *job = item->data;
        if (number && job->number != number)
            continue;
        job->is_cancelled = TRUE;
        g_string_append_printf(outcome, "cancelling job %u\n", job->number);
        count++;
    }
    if (!count && number)
        return error_set(error, ESRCH, "no job of that number is running");
    g_string_append(outcome, count ? "" : "no job is running\n");
    return TRUE;
}

static void job_report_free(gpointer report)
{
    g_free(((JobReport *)report)->subject);
    g_free(report);
}

GPtrArray *editor_jobs(Editor *editor)
{
    GPtrArray *reports = g_ptr_array_new_with_free_func(job_report_free);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    for (const GList *item = editor->jobs.head; item; item = item->next) {
        const Job *job = item->data;
        JobReport *report = g_new(JobReport, 1);
        *report =
            (JobReport){job->number, job->operation->verb, g_strdup(job->subject), job->progress};
        g_ptr_array_add(reports, report);
    }
    return reports;
}

GPtrArray *editor_outcomes(Editor *editor)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&editor->lock);
    for (guint i = 0; i < editor->notes->len; i++)
        g_ptr_array_add(lines, g_strdup(editor->notes->pdata[i]));
    for (const GList *item = editor->outcomes.head; item; item = item->next)
        g_ptr_array_add(lines, g_strdup(item->data));
    return lines;
}

TrashItem *editor_trash_item(Editor *editor, const char *name)
{
    g_autoptr(Journal) journal = trash_open(editor->options, editor->catalog, name, NULL);
    return journal ? trash_describe(editor->options, journal) : NULL;
}

GPtrArray *editor_trash(Editor *editor)
{
    GPtrArray *items = g_ptr_array_new_with_free_func((GDestroyNotify)trash_item_free);
    g_auto(GStrv) names = trash_names(editor->options);
    for (char **name = names; *name; name++) {
        TrashItem *item = editor_trash_item(editor, *name);
        if (item)
            g_ptr_array_add(items, item);
    }
    return items;
}
