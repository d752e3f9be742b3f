#include "closing.h"

static void say_bytes(Job *job, const char *when, gint64 bytes)
{
    g_autofree char *size = g_format_size((guint64)MAX(bytes, 0));
    if (bytes < 1000)
        job_say(job, "freed %s: %s", when, size);
    else
        job_say(job, "freed %s: %" G_GINT64_FORMAT " bytes (%s)", when, bytes, size);
}

static void say_left(Job *job)
{
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < job->left->len; i++) {
        if (g_hash_table_add(said, job->left->pdata[i]))
            job_say(job, "left: %s", (const char *)job->left->pdata[i]);
    }
}

void say_totals(Job *job)
{
    say_left(job);
    if (!job->reports_savings)
        return;
    say_bytes(job, "now", job->savings.now);
    say_bytes(job, "after purge", job->savings.after_purge);
    say_bytes(job, "after reclaim", job->savings.after_reclaim);
}

void say_plan_id(Job *job)
{
    if (!job->operation->only_reads && !plan_count_undone(job->plan))
        job->changes = "none";
    if (job->changes)
        job_say(job, "changes: %s", job->changes);
    job_say(job, "id: %s", job->plan->id);
}
