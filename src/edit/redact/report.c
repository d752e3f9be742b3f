#include "site.h"

static void report_site(Job *job, const Site *site)
{
    const char *path = site->file->path;
    if (site->copies)
        job_say(job, "%s %u %s in %s", job_tense(job, "would overwrite", "overwrote"), site->copies,
                site->copies == 1 ? "copy" : "copies", path);
    g_autofree char *blocks = counted(site->seals, "block");
    if (site->seals)
        job_say(job, "%s %s of signed reasoning whole in %s",
                job_tense(job, "would drop", "dropped"), blocks, path);
    if (site_has_work(site) && held_file_is_database(site->file))
        job_say(job, "%s the WAL and unused space of %s", job_tense(job, "would clear", "cleared"),
                path);
}

static void report_entry(Job *job, const TrashFinding *finding)
{
    if (finding->why_left)
        return;
    if (finding->in_content)
        job_say(job, "%s trash/%s, which holds it; that change can then not be undone",
                job_tense(job, "would purge", "purged"), finding->name);
    else
        job_say(job, "%s the titles out of trash/%s", job_tense(job, "would take", "took"),
                finding->name);
}

static void add_owner(gpointer entry, gpointer unused G_GNUC_UNUSED, gpointer owners)
{
    g_hash_table_add(owners, entry);
}

void report_work(const Redaction *redaction, const GPtrArray *sites, const GArray *trash)
{
    Job *job = redaction->job;
    gsize said = job->outcome->len;
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sites->len; i++)
        g_hash_table_foreach(((const Site *)sites->pdata[i])->owners, add_owner, owners);
    for (guint i = 0; i < job->entries->len; i++) {
        if (!g_hash_table_contains(owners, job->entries->pdata[i]))
            continue;
        g_autofree char *label = redaction_label(redaction, job->entries->pdata[i]);
        job_say(job, "session: %s", label);
    }
    for (guint i = 0; i < sites->len; i++)
        report_site(job, sites->pdata[i]);
    for (guint i = 0; i < trash->len; i++)
        report_entry(job, &g_array_index(trash, TrashFinding, i));
    if (job->outcome->len > said)
        return;
    job_say(job, "nothing to overwrite");
    job->changes = "none";
}

/* Once we have written, anything still to do is something that we could not. */
static guint report_left_in(Job *job, const Site *site, const char *left)
{
    const char *path = site->file->path;
    for (guint i = 0; i < site->left->len; i++)
        job_say(job, "%s: %s: %s", left, path, (const char *)site->left->pdata[i]);
    if (job->mode == JOB_PLAN || !site_has_work(site) || (site->left->len && !site->copies))
        return site->left->len > 0;
    job_say(job, "%s: %s: %s", left, path,
            site->copies ? "it was written there again"
                         : "it is in old pages or the WAL; confirm again once no other program is "
                           "reading it, or else reclaim");
    return 1;
}

guint report_left(const Redaction *redaction, const GPtrArray *sites, const GArray *trash,
                  const GPtrArray *problems)
{
    Job *job = redaction->job;
    const char *left = job_tense(job, "would leave", "left");
    guint count = 0;
    for (guint i = 0; i < sites->len; i++)
        count += report_left_in(job, sites->pdata[i], left);
    for (guint i = 0; i < trash->len; i++) {
        const TrashFinding *finding = &g_array_index(trash, TrashFinding, i);
        if (finding->why_left)
            job_say(job, "%s: trash/%s: %s", left, finding->name, finding->why_left);
        count += finding->why_left != NULL;
    }
    for (guint i = 0; i < problems->len; i++) {
        job_say(job, "not checked: %s", (const char *)problems->pdata[i]);
        count += !holdings_problem_is_symlink(problems->pdata[i]);
    }
    return count;
}
