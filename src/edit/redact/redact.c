#include "../execute.h"
#include "../writable.h"
#include "convofs/base/hash.h"
#include "convofs/base/holders.h"
#include "convofs/base/parallel.h"
#include "site.h"

/* The one thing that a plan pledges: how many copies each place has. */
#define PLEDGE_KEY 1

typedef struct {
    Redaction redaction;
    GPtrArray *holdings; /* of Holdings, and the next of arrays of HeldFile: what sites borrow */
    GPtrArray *listings;
    GPtrArray *sites;
    GPtrArray *problems; /* of strings */
    GArray *trash;
    GPtrArray *locks;
} Work;

static void work_start(Work *work, Job *job, Secret *secret)
{
    *work = (Work){
        .redaction = {job, secret, g_hash_table_new(NULL, NULL),
                      g_hash_table_new(g_str_hash, g_str_equal),
                      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)owners_free)},
        .holdings = g_ptr_array_new_with_free_func((GDestroyNotify)holdings_free),
        .listings = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free),
        .problems = g_ptr_array_new_with_free_func(g_free),
        .locks = g_ptr_array_new_with_free_func((GDestroyNotify)lock_release),
    };
    for (const Agent *const *agent = AGENTS; *agent; agent++)
        g_hash_table_insert(work->redaction.ids, (gpointer)*agent,
                            owners_of_agent(job->view, *agent));
    for (guint i = 0; i < job->entries->len; i++)
        g_hash_table_add(work->redaction.in_reach, job->entries->pdata[i]);
    for (guint i = 0; i < job->view->entries->len; i++) {
        Entry *entry = job->view->entries->pdata[i];
        for (guint k = 0; k < entry->copies->len; k++)
            g_hash_table_insert(work->redaction.by_locator,
                                ((const Session *)entry->copies->pdata[k])->locator, entry);
    }
}

static void work_clear(Work *work)
{
    g_ptr_array_unref(work->locks);
    g_clear_pointer(&work->trash, g_array_unref);
    g_ptr_array_unref(work->problems);
    g_ptr_array_unref(work->sites);
    g_ptr_array_unref(work->listings);
    g_ptr_array_unref(work->holdings);
    g_hash_table_unref(work->redaction.ids);
    g_hash_table_unref(work->redaction.by_locator);
    g_hash_table_unref(work->redaction.in_reach);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

/* For g_free(); NULL for a store that may be changed. */
static char *why_store_is_fixed(const StoreReport *report)
{
    g_autoptr(GError) refusal = NULL;
    if (!store_check_live(report->store, &refusal))
        return g_strdup(refusal->message);
    return !report->sessions && report->problems[0] ? g_strdup("its store is not understood")
                                                    : NULL;
}

static gboolean add_sites(Work *work, const StoreReport *report, GHashTable *paths, GError **error)
{
    Holdings *holdings = store_holdings(report->store);
    g_ptr_array_add(work->holdings, holdings);
    GPtrArray *files =
        holdings_list(holdings, work->problems, &work->redaction.job->interrupt, error);
    if (!files)
        return FALSE;
    g_ptr_array_add(work->listings, files);
    g_autofree char *why_fixed = why_store_is_fixed(report);
    for (guint i = 0; i < files->len; i++) {
        HeldFile *file = files->pdata[i];
        if (g_hash_table_add(paths, file->path))
            g_ptr_array_add(work->sites, site_new(&work->redaction, report->store,
                                                  holdings->conventions, file, why_fixed));
    }
    return TRUE;
}

typedef enum {
    STAGE_SURVEY,
    STAGE_OVERWRITE,
    STAGE_VERIFY,
    STAGE_COUNT,
} Stage;

typedef struct {
    Stage stage;
    GPtrArray *sites;
    gsize total; /* in bytes */
    atomic_size_t done;
} Round;

static gboolean visit_site(guint index, gpointer data, GError **error)
{
    Round *round = data;
    Site *site = round->sites->pdata[index];
    Job *job = site->redaction->job;
    if ((round->stage == STAGE_SURVEY || site_has_work(site) || site->writes) &&
        !site_visit(site, round->stage == STAGE_OVERWRITE, error))
        return FALSE;
    round->done += (gsize)site->file->size;
    job_set_progress(job, round->stage * round->total + round->done,
                     (job->mode == JOB_PLAN ? 1 : STAGE_COUNT) * round->total);
    return TRUE;
}

static int compare_sizes(gconstpointer left, gconstpointer right)
{
    gint64 a = (*(const Site *const *)left)->file->size;
    gint64 b = (*(const Site *const *)right)->file->size;
    return (a < b) - (a > b);
}

/* The largest come first, so that none is left to be read alone at the end. */
static gboolean visit_sites(Work *work, Stage stage, GError **error)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    g_ptr_array_extend(sites, work->sites, NULL, NULL);
    g_ptr_array_sort(sites, compare_sizes);
    Round round = {.stage = stage, .sites = sites};
    for (guint i = 0; i < sites->len; i++)
        round.total += (gsize)((const Site *)sites->pdata[i])->file->size;
    if (stage != STAGE_OVERWRITE)
        return parallel_for(sites->len, visit_site, &round, error);
    /* One at a time, so that a failure stops all writing. */
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < sites->len; i++)
        ok = visit_site(i, &round, error);
    return ok;
}

static gboolean survey(Work *work, GError **error)
{
    g_autoptr(GPtrArray) reports = catalog_stores(work->redaction.job->catalog);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < reports->len; i++) {
        if (!add_sites(work, reports->pdata[i], paths, error))
            return FALSE;
    }
    return visit_sites(work, STAGE_SURVEY, error) &&
           (work->trash = trash_search(&work->redaction, error)) != NULL;
}

/* `held` has the sessions that were asked about already, since a lock cannot be taken twice. */
static gboolean hold_site(Work *work, const Site *site, GHashTable *held, GError **error)
{
    if (held_file_is_database(site->file) && !database_check_closed(site->file->path, error))
        return FALSE;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, site->owners);
    for (gpointer owner;
         site->store->source->editing && g_hash_table_iter_next(&iterator, &owner, NULL);) {
        const char *id = ((const Entry *)owner)->id;
        if (!g_hash_table_add(held, g_strdup_printf("%p %s", (void *)site->store, id)))
            continue;
        Lock *lock = NULL;
        gboolean is_held = hold_session(site->store, id, EDIT_DELETE,
                                        work->redaction.job->mode != JOB_PLAN, &lock, error);
        g_ptr_array_add(work->locks, lock);
        if (!is_held)
            return FALSE;
    }
    return TRUE;
}

/* Other places refer to ids, in ways that we cannot all know, so then nothing may be changed. */
static gboolean check_sites(Work *work, GError **error)
{
    for (guint i = 0; i < work->sites->len; i++) {
        const Site *site = work->sites->pdata[i];
        if (site->has_structure)
            return error_set(error, EINVAL,
                             "the text is also part of a name, key or id in %s, and overwriting "
                             "that would break the store",
                             site->file->path);
    }
    g_autoptr(GHashTable) held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < work->sites->len; i++) {
        if (site_has_work(work->sites->pdata[i]) &&
            !hold_site(work, work->sites->pdata[i], held, error))
            return FALSE;
    }
    return TRUE;
}

/* Whether deleted bytes hold it changes with any checkpoint, and takes nothing from the user. */
static guint64 digest_of(const Work *work)
{
    guint64 digest = 0;
    for (guint i = 0; i < work->sites->len; i++) {
        const Site *site = work->sites->pdata[i];
        if (site->copies)
            digest = hash_number(hash_string(digest, site->file->path), site->copies);
    }
    for (guint i = 0; i < work->trash->len; i++)
        digest = hash_string(digest, g_array_index(work->trash, TrashFinding, i).name);
    return digest;
}

static gboolean overwrite(Work *work, GError **error)
{
    Job *job = work->redaction.job;
    job->pledge->is_begun = TRUE;
    job_leave_mark(job);
    if (!visit_sites(work, STAGE_OVERWRITE, error))
        return FALSE;
    for (guint i = 0; i < work->trash->len; i++) {
        const TrashFinding *finding = &g_array_index(work->trash, TrashFinding, i);
        if (!finding->why_left && !trash_redact(&work->redaction, finding, error))
            return FALSE;
    }
    return TRUE;
}

/* Drops all that convofs itself has made of the history. Forks show what other sessions store. */
static void forget_derived_copies(Job *job)
{
    for (guint i = 0; i < job->view->entries->len; i++) {
        const Entry *entry = job->view->entries->pdata[i];
        job_touch(job, entry);
        for (guint k = 0; k < entry->copies->len; k++) {
            const Session *copy = entry->copies->pdata[k];
            if (session_editing(copy))
                note_edit(copy->store, copy->id);
        }
    }
}

static gboolean carry_out(Work *work, GError **error)
{
    Job *job = work->redaction.job;
    gsize said = job->outcome->len;
    report_work(&work->redaction, work->sites, work->trash);
    gboolean is_planning = job->mode == JOB_PLAN;
    gboolean ok = is_planning || overwrite(work, error);
    if (!is_planning)
        forget_derived_copies(job);
    if (!ok) {
        g_string_truncate(job->outcome, said);
        job_say(job, "some copies may be overwritten already; confirm again to go on");
        return FALSE;
    }
    if (!is_planning && !visit_sites(work, STAGE_VERIFY, error))
        return FALSE;
    guint left = report_left(&work->redaction, work->sites, work->trash, work->problems);
    if (left && job->changes)
        job->changes = "none, but copies remain";
    job_fulfil(job);
    g_autofree char *places = counted(left, "place");
    return is_planning || !left || error_set(error, ENOTEMPTY, "the text is still in %s", places);
}

/* A path or an id in a message could hold it. */
static void conceal(const Secret *secret, char *message)
{
    g_autoptr(Arena) arena = arena_new();
    overwrite_marked(message, secret_mark(secret, text_of(message), FALSE, arena), strlen(message));
}

static gboolean redact(Job *job, Secret *secret, GError **error)
{
    g_auto(Work) work;
    work_start(&work, job, secret);
    return survey(&work, error) && check_sites(&work, error) &&
           job_pledge(job, PLEDGE_KEY, 0, digest_of(&work), error) && carry_out(&work, error);
}

static gboolean perform(Job *job, GError **error)
{
    g_autoptr(Secret) secret = secret_new(job->arguments, error);
    if (!secret)
        return FALSE;
    GError *failure = NULL;
    gboolean ok = redact(job, secret, &failure);
    conceal(secret, job->outcome->str);
    if (!ok) {
        conceal(secret, failure->message);
        g_propagate_error(error, failure);
    }
    return ok;
}

const Operation redact_operation = {
    .verb = "redact",
    .arguments = "TEXT",
    .needs_plan = TRUE,
    .keeps_turn = TRUE,
    .takes_secret = TRUE,
    .perform = perform,
};
