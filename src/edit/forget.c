#include "forget.h"

#include "trash.h"
#include "undo.h"

/* A sub-session that was deleted earlier is known only by its path, below the parent's name. */
static gboolean is_below(const Unit *unit, const Entry *entry)
{
    const char *ending = strrchr(entry->name, '_');
    const char *found = strstr(unit->label, ending);
    return found && g_str_has_prefix(found + strlen(ending), "/subsessions/");
}

static gboolean is_erased(const View *view, const Unit *unit, GHashTable *erased)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, erased);
    for (gpointer key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const Entry *entry = key;
        if (g_str_equal(unit->agent, entry->agent->word) &&
            (g_str_equal(unit->session, entry->id) ||
             (is_below(unit, entry) &&
              !view_entry(view, conversation_key_for(entry->agent, unit->session)))))
            return TRUE;
    }
    return FALSE;
}

/* Overwrites what they held. Rebuilding gives its space back, and drops stale copies of titles. */
static gboolean drop_units(Journal *journal, const GPtrArray *units, GError **error)
{
    gboolean ok = connection_run(journal->connection, "PRAGMA secure_delete = ON", error);
    for (guint i = 0; ok && i < units->len; i++)
        ok = journal_drop_unit(journal, units->pdata[i], error);
    return ok && journal_commit(journal, error) &&
           (journal->units->len ? connection_run(journal->connection, "VACUUM", error)
                                : journal_remove(journal, error));
}

static void leave(Job *job, const char *name, const char *why)
{
    g_ptr_array_add(job->left,
                    g_strdup_printf("what an earlier change put in trash/%s: %s", name, why));
}

static void forget_in(Job *job, Journal *journal, GHashTable *erased)
{
    g_autoptr(GPtrArray) units = g_ptr_array_new();
    for (guint i = 0; i < journal->units->len; i++) {
        Unit *unit = journal->units->pdata[i];
        if (!is_erased(job->view, unit, erased))
            continue;
        if (journal->is_running)
            leave(job, journal->name, "that is still under way; purge it afterwards");
        else if (!unit_store(unit, job->catalog))
            leave(job, journal->name, "it is of a store that is not mounted here");
        else
            g_ptr_array_add(units, unit);
    }
    if (!units->len)
        return;
    gboolean is_whole = units->len == journal->units->len;
    g_autoptr(GError) failure = NULL;
    if (job->mode != JOB_PLAN && !drop_units(journal, units, &failure))
        leave(job, journal->name, failure->message);
    else
        job_say(job, "%s %strash/%s, an earlier change to what is erased",
                job_tense(job, "would purge", "purged"), is_whole ? "" : "part of ", journal->name);
}

void trash_forget(Job *job, GHashTable *erased)
{
    g_auto(GStrv) names = trash_names(job->options);
    for (char **name = names; *name; name++) {
        g_autoptr(Journal) journal = journal_open(job->options->trash_directory, *name, NULL);
        if (journal)
            forget_in(job, journal, erased);
    }
}
