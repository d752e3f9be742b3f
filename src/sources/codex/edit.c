#include "edit.h"

#include "../files/live.h"
#include "convofs/base/error.h"
#include "databases.h"
#include "history.h"
#include "holdings.h"

Place codex_place(Arena *arena, const Store *store, const Rollout *rollout)
{
    Text folder = {0};
    Text path = text_of(path_below(rollout->path, store->path));
    text_split(path, "/", &folder, &path);
    return (Place){
        text_printf(arena, "%s%s%.*s", store->path, folder.length ? "/" : "", TEXT_ARGS(folder))
            .data,
        text_copy(arena, path).data};
}

gboolean codex_check_editable(const Store *store, const Rollout *rollout, GError **error)
{
    g_autoptr(GPtrArray) copies = threads_files_of_rollout(codex_threads(store), rollout->id);
    if (copies->len > 1)
        return error_set(error, EROFS, "%s and %s are copies of one rollout; move one away first",
                         ((const Rollout *)copies->pdata[0])->path,
                         ((const Rollout *)copies->pdata[1])->path);
    return !rollout->compressed ||
           error_set(error, EROFS, "%s is compressed; unpack it first, with zstd -d --rm",
                     rollout->path);
}

gboolean codex_edit_open(FileEdit *edit, ChangeSet *set, const Store *store, const Rollout *rollout,
                         const Outline *outline, GError **error)
{
    Place place = codex_place(set->arena, store, rollout);
    return codex_check_editable(store, rollout, error) &&
           file_edit_open(edit, set, place.root, place.path, error) &&
           file_edit_expect(edit, history_file_stamp(outline, rollout), error);
}

/* Every release that writes the paginated dialect takes the lock; earlier ones have none. */
static gboolean check_idle(Store *store, const char *id, EditKind kind G_GNUC_UNUSED,
                           GError **error)
{
    if (!codex_is_home(store))
        return error_set(error, EROFS,
                         "%s is only a part of Codex's folder, whose forks and databases must "
                         "change with it; mount the whole folder",
                         store->path);
    gboolean has_locks = path_has(store->path, LOCK_FOLDER, G_FILE_TEST_IS_DIR);
    g_autoptr(GPtrArray) files = threads_files(codex_threads(store), id);
    for (guint i = 0; i < files->len; i++) {
        const Rollout *rollout = files->pdata[i];
        if (!(has_locks && rollout->paginated) &&
            !(live_check_closed(rollout->path, error) && live_check_quiet(rollout->path, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_queue(Snapshot *database, gpointer id, GError **error)
{
    if (!connection_has(database, "queued_items", NULL))
        return TRUE;
    g_auto(Rows) rows =
        rows_query(database, "SELECT 1 FROM queued_items WHERE thread_id = ?", "s", id);
    return !rows_next(&rows) && rows_finish(&rows, error);
}

static gboolean has_waiting_input(const Session *session)
{
    return !databases_visit(session->store, "queue_*", NULL, check_queue, session->id, NULL);
}

const Editing codex_editing = {
    .check_idle = check_idle,
    .lock = codex_lock,
    .describe_delete = codex_describe_delete,
    .describe_strip = codex_describe_strip,
    .describe_compact = codex_describe_compact,
    .hash_tie = codex_hash_tie,
    .has_waiting_input = has_waiting_input,
};
