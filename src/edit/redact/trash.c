/* An undo must give back the very bytes that were there, so an entry with the secret goes whole. */
#include "../trash.h"
#include "convofs/catalog/names.h"
#include "sieve.h"
#include "site.h"

/* The bytes that a run of pieces saved of one file, which the secret may straddle. */
typedef struct {
    Journal *journal;
    const Unit *unit;
    const GArray *numbers; /* of all the unit's pieces */
    guint next;
    GString *bytes;
    gsize given;
    gboolean has_ended;
} Run;

/* Anything but a file's bytes is looked at as it is stored, and ends the run. */
static gboolean load_piece(Run *run, GError **error)
{
    g_auto(Piece) piece = {0};
    if (!journal_read_piece(run->journal, run->unit,
                            g_array_index(run->numbers, gint64, run->next++), &piece, error))
        return FALSE;
    g_string_truncate(run->bytes, run->given = 0);
    run->has_ended = piece.kind != PIECE_BYTES;
    if (piece.data && run->has_ended)
        text_append(run->bytes,
                    (Text){g_variant_get_data(piece.data), g_variant_get_size(piece.data)});
    for (gsize i = 0; !run->has_ended && i < g_variant_n_children(piece.data); i++) {
        g_autoptr(GVariant) bytes = NULL;
        g_variant_get_child(piece.data, i, "(xx@ay)", NULL, NULL, &bytes);
        text_append(run->bytes, text_of_variant(bytes));
    }
    return TRUE;
}

static gssize read_run(gpointer data, char *buffer, gsize size, gint64 offset G_GNUC_UNUSED,
                       GError **error)
{
    Run *run = data;
    while (run->given == run->bytes->len && !run->has_ended && run->next < run->numbers->len) {
        if (!load_piece(run, error))
            return -1;
    }
    gsize count = MIN(size, run->bytes->len - run->given);
    memcpy(buffer, run->bytes->str + run->given, count);
    run->given += count;
    return (gssize)count;
}

static gboolean search_unit(const Redaction *redaction, Journal *journal, const Unit *unit,
                            gboolean *is_found, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_autoptr(GString) bytes = g_string_new(NULL);
    Presence found = *is_found ? SECRET_PRESENT : SECRET_ABSENT;
    gboolean ok = journal_list_pieces(journal, unit, numbers, error);
    for (Run run = {journal, unit, numbers, .bytes = bytes};
         ok && found != SECRET_PRESENT && run.next < numbers->len; run.has_ended = FALSE)
        ok = sieve(redaction->secret, (Readable){read_run, &run}, &redaction->job->interrupt,
                   &found, error);
    *is_found = found == SECRET_PRESENT;
    return ok;
}

static gboolean is_in_reach(const Redaction *redaction, const Unit *unit)
{
    const Job *job = redaction->job;
    for (guint i = 0; i < job->entries->len; i++) {
        const Entry *entry = job->entries->pdata[i];
        if (g_str_equal(entry->id, unit->session) && g_str_equal(entry->agent->word, unit->agent))
            return TRUE;
    }
    return job->reach.kind == REACH_EVERYTHING ||
           (job->reach.kind == REACH_WORKSPACE && path_below(unit->label, job->subject));
}

static gboolean search_entry(const Redaction *redaction, Journal *journal, TrashFinding *finding,
                             GError **error)
{
    gboolean in_reach = TRUE;
    for (guint i = 0; i < journal->units->len; i++) {
        const Unit *unit = journal->units->pdata[i];
        finding->in_label |= name_shows_text(unit->label, secret_text(redaction->secret));
        in_reach &= is_in_reach(redaction, unit);
        if (!search_unit(redaction, journal, unit, &finding->in_content, error))
            return FALSE;
    }
    if (finding->in_content && (!in_reach || journal->is_running))
        finding->why_left = g_strdup("it can undo a change that this command does not reach");
    return TRUE;
}

static void finding_clear(gpointer data)
{
    TrashFinding *finding = data;
    g_free(finding->name);
    g_free(finding->why_left);
}

GArray *trash_search(const Redaction *redaction, GError **error)
{
    const Job *job = redaction->job;
    g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(TrashFinding));
    g_array_set_clear_func(findings, finding_clear);
    g_auto(GStrv) names = trash_names(job->options);
    for (char **name = names; *name; name++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Journal) journal = journal_open(job->options->trash_directory, *name, &failure);
        TrashFinding finding = {0};
        if (journal)
            search_entry(redaction, journal, &finding, &failure);
        if (!interrupt_check(&job->interrupt, error)) {
            finding_clear(&finding);
            return NULL;
        }
        if (failure && error_code(failure) != ENOENT)
            finding.why_left = g_strconcat("it cannot be checked: ", failure->message, NULL);
        if (finding.in_content || finding.in_label || finding.why_left) {
            finding.name = g_strdup(*name);
            g_array_append_val(findings, finding);
        }
    }
    return g_steal_pointer(&findings);
}

gboolean trash_redact(const Redaction *redaction, const TrashFinding *finding, GError **error)
{
    g_autoptr(Journal) journal =
        journal_open(redaction->job->options->trash_directory, finding->name, error);
    if (!journal)
        return FALSE;
    return finding->in_content ? journal_remove(journal, error)
                               : journal_forget_labels(journal, error);
}
