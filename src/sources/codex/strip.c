/* Strips each of a thread's own rollouts, and corrects all that points into them by byte offset. */
#include "convofs/base/error.h"
#include "history.h"
#include "projection.h"

typedef struct {
    const Stripping *stripping;
    const Store *store;
    ChangeSet *set;
    GPtrArray *forks;
    GPtrArray *citing; /* the forks, and the thread's own rollouts: a revert cites too */
} Strip;

static gboolean has_doomed_record(const Stripping *stripping, const Rollout *rollout)
{
    for (guint i = 0; i < stripping->records->len; i++) {
        if (history_is_in(stripping_record(stripping, i), rollout))
            return TRUE;
    }
    return FALSE;
}

/* The number is padded to its old length, so that no offset into the citing file changes. */
static gboolean move_citation(const Strip *strip, const Rollout *rollout, const Drops *drops,
                              GError **error)
{
    Arena *arena = strip->set->arena;
    Citation citation;
    if (!codex_read_citation(rollout, arena, &citation, error))
        return FALSE;
    gint64 moved = drops_remap(drops, citation.offset);
    if (moved == citation.offset)
        return TRUE;
    Text digits = text_printf(arena, "%-*" G_GINT64_FORMAT, (int)citation.digits.length, moved);
    if (digits.length > citation.digits.length)
        return error_set(error, EROFS, "%s has no room for a new offset", rollout->path);
    if (!codex_check_editable(strip->store, rollout, error))
        return FALSE;
    Place place = codex_place(arena, strip->store, rollout);
    changes_overwrite_file(strip->set, place.root, place.path, citation.digits_at, citation.digits,
                           digits.data);
    return TRUE;
}

static void name_if_affected(const Strip *strip, const char *fork_id, const Rollout *rollout,
                             const Drops *drops)
{
    g_autoptr(GArray) lineage = threads_lineage(codex_threads(strip->store), fork_id);
    for (guint i = 0; i < lineage->len; i++) {
        const Segment *segment = &g_array_index(lineage, Segment, i);
        if (g_str_equal(segment->rollout->id, rollout->id) && segment->shown.ordinal > drops->first)
            changes_affect(strip->set, fork_id);
    }
}

static gboolean strip_file(const Strip *strip, const Rollout *rollout, Drops *drops, GError **error)
{
    g_auto(FileEdit) edit = {0};
    if (!codex_edit_open(&edit, strip->set, strip->store, rollout, strip->stripping->outline,
                         error) ||
        !drops_find(drops, &edit, rollout, strip->stripping, strip->citing, error))
        return FALSE;
    file_edit_finish(&edit);
    for (guint i = 0; i < strip->citing->len; i++) {
        const Rollout *other = strip->citing->pdata[i];
        if (g_strcmp0(other->cited_id, rollout->id) == 0 &&
            !move_citation(strip, other, drops, error))
            return FALSE;
    }
    for (guint i = 0; i < strip->forks->len; i++)
        name_if_affected(strip, ((const Rollout *)strip->forks->pdata[i])->thread_id, rollout,
                         drops);
    return TRUE;
}

/*
 * The newest file goes first, since it must be as it was outlined, and so before its header is
 * corrected. Its rows go last: Codex may change them alone, and an undo must meet that first.
 */
static gboolean strip_lineage(const Strip *strip, const GArray *lineage, GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, TRUE, sizeof(Drops));
    g_array_set_clear_func(all, (GDestroyNotify)drops_clear);
    g_array_set_size(all, lineage->len);
    for (guint i = lineage->len; i-- > 0;) {
        const Rollout *rollout = g_array_index(lineage, Segment, i).rollout;
        if (has_doomed_record(strip->stripping, rollout) &&
            !strip_file(strip, rollout, &g_array_index(all, Drops, i), error))
            return FALSE;
    }
    for (guint i = 0; i < lineage->len; i++) {
        const Rollout *rollout = g_array_index(lineage, Segment, i).rollout;
        const Drops *drops = &g_array_index(all, Drops, i);
        if (drops->shifts && rollout->paginated &&
            !projection_follow(strip->store, rollout, drops, strip->set, error))
            return FALSE;
    }
    return strip->set->changes->len || error_set(error, ESTALE, "the session is gone");
}

gboolean codex_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error)
{
    const Session *session = stripping->session;
    Threads *threads = codex_threads(session->store);
    g_autoptr(GArray) lineage = threads_lineage(threads, session->locator);
    g_autoptr(GPtrArray) forks = threads_dependents(threads, session->locator);
    g_autoptr(GPtrArray) citing = threads_files(threads, session->locator);
    for (guint i = 0; i < forks->len; i++)
        g_ptr_array_add(citing, rollout_ref(forks->pdata[i]));
    const Strip strip = {stripping, session->store, set, forks, citing};
    set->is_indivisible = TRUE;
    codex_tie_to_thread(set, session->locator);
    changes_leave(set, "any copies that a sub-agent or a legacy fork began with");
    return strip_lineage(&strip, lineage, error);
}
