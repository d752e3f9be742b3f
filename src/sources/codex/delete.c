/* Deletes threads as `codex delete` does, and also the prompts and scraps that it leaves. */
#include "../files/promptlog.h"
#include "../files/removal.h"
#include "convofs/base/error.h"
#include "databases.h"
#include "edit.h"

typedef struct {
    const char *table; /* NULL for any */
    const char *column;
} Owner;

/* The columns by which a row belongs to a thread, or to one of its rollouts. */
static const Owner OWNERS[] = {
    {NULL, "thread_id"},
    {NULL, "board"},
    {"threads", "id"},
    {"thread_spawn_edges", "parent_thread_id"},
    {"thread_spawn_edges", "child_thread_id"},
    {"session_model_ids", "session_id"},
    {"jobs", "job_key"},
};

static const PromptLog NAMES = {.path = NAMES_FILE, .member = "id"};
/* In the terminal, the Up key would bring back nothing for each blank line. */
static const PromptLog PROMPTS = {
    .path = "history.jsonl", .member = "session_id", .minds_blank_lines = TRUE};

typedef struct {
    ChangeSet *set;
    const Store *store;
    const GPtrArray *sessions;
    const char *ids; /* a JSON array: those of the threads and of their rollouts */
} Deletion;

static gboolean is_doomed(const Deletion *deletion, const Rollout *rollout)
{
    for (guint i = 0; i < deletion->sessions->len; i++) {
        if (g_str_equal(((const Session *)deletion->sessions->pdata[i])->id, rollout->thread_id))
            return TRUE;
    }
    return FALSE;
}

static gboolean check_no_fork(const Deletion *deletion, const char *id, GError **error)
{
    g_autoptr(GPtrArray) forks = threads_dependents(codex_threads(deletion->store), id);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < forks->len; i++) {
        const Rollout *fork = forks->pdata[i];
        if (!is_doomed(deletion, fork) && !strstr(names->str, fork->thread_id))
            g_string_append_printf(names, " by-id/%s", fork->thread_id);
    }
    return !names->len ||
           error_set(error, EBUSY, "forks keep their earlier turns in its files; first delete%s",
                     names->str);
}

/* Whether no thread that stays has a rollout of this id, as one with a forged name might. */
static gboolean is_only_ours(const Deletion *deletion, const char *id)
{
    g_autoptr(GPtrArray) files = threads_files_of_rollout(codex_threads(deletion->store), id);
    for (guint i = 0; i < files->len; i++) {
        if (!is_doomed(deletion, files->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

static gboolean remove_rollouts(const Deletion *deletion, const char *id, json_t *ids,
                                GError **error)
{
    ChangeSet *set = deletion->set;
    g_autoptr(GPtrArray) files = threads_files(codex_threads(deletion->store), id);
    json_array_append_new(ids, json_string(id));
    for (guint i = 0; i < files->len; i++) {
        const Rollout *rollout = files->pdata[i];
        Place place = codex_place(set->arena, deletion->store, rollout);
        changes_remove_path(set, place.root, place.path);
        if (rollout_is_revert(rollout) && is_only_ours(deletion, rollout->id))
            json_array_append_new(ids, json_string(rollout->id));
        if (rollout->cited_id && !is_only_ours(deletion, rollout->cited_id) &&
            !codex_tie_to_base(set, rollout, error))
            return FALSE;
    }
    return TRUE;
}

static void remove_scraps(const Deletion *deletion, const char *id)
{
    if (!g_uuid_string_is_valid(id))
        return;
    g_autofree char *snapshots = g_strdup_printf("shell_snapshots/%s.", id);
    removal_add_starting(deletion->set, deletion->store->path, snapshots, NULL);
    removal_add(deletion->set, deletion->store->path, "tui-thread-reference-capabilities/%s", id);
}

/* Should Codex have made a row anew by the time of an undo, that one stays. */
static void delete_rows(ChangeSet *set, const char *table, Sql where)
{
    Change *change = changes_delete_rows(set, table, where);
    change->is_shared = change->is_gradual = TRUE;
    changes_allow_commit(set);
}

#define OURS "(SELECT value FROM json_each(?))"
#define OUR_TURNS "(SELECT id FROM turns WHERE rollout IN " OURS ")"
#define FACT_KEY "json_array(turn, ordinal, fact_index, item_id) || ''"

/*
 * Codex gives the numbers of deleted turns to new ones. An undo then leaves such a turn out, which
 * Codex does not mind, but its facts must not stay to pass for those of the new turn. They are
 * taken out again by the undo of an update that changes nothing.
 */
static gboolean delete_turns(const Deletion *deletion, Snapshot *database, GError **error)
{
    ChangeSet *set = deletion->set;
    const char *ids = deletion->ids;
    g_auto(Rows) facts = rows_query(
        database, "SELECT json_group_array(" FACT_KEY ") FROM facts WHERE turn IN " OUR_TURNS, "s",
        ids);
    if (!rows_next(&facts))
        return rows_finish(&facts, error);
    Sql turns = changes_sql(set, "rollout IN " OURS, "s", ids);
    Change *guard = changes_update_rows(set, "turns", changes_sql(set, "id = id", ""), turns);
    guard->is_shared = TRUE;
    guard->undo_instead = changes_sql(
        set, "DELETE FROM facts WHERE turn NOT IN " OUR_TURNS " AND " FACT_KEY " IN " OURS, "ss",
        ids, rows_string(&facts, 0));
    changes_delete_rows(set, "facts", changes_sql(set, "turn IN " OUR_TURNS, "s", ids))->is_shared =
        TRUE;
    changes_delete_rows(set, "turns", turns)->is_shared = TRUE;
    return TRUE;
}

static gboolean is_owner(const char *table, const char *column)
{
    for (gsize i = 0; i < G_N_ELEMENTS(OWNERS); i++) {
        if (g_str_equal(OWNERS[i].column, column) &&
            (!OWNERS[i].table || g_str_equal(OWNERS[i].table, table)))
            return TRUE;
    }
    return FALSE;
}

static gboolean clear_database(Snapshot *database, gpointer data, GError **error)
{
    const Deletion *deletion = data;
    g_auto(Rows) columns = databases_columns(database);
    while (rows_next(&columns)) {
        const char *table = rows_string(&columns, 0);
        const char *column = rows_string(&columns, 1);
        if (!is_owner(table, column))
            continue;
        g_autofree char *where = g_strconcat(column, " IN " OURS, NULL);
        delete_rows(deletion->set, table, changes_sql(deletion->set, where, "s", deletion->ids));
    }
    return rows_finish(&columns, error) && (!connection_has(database, "turns", "rollout") ||
                                            delete_turns(deletion, database, error));
}

static void leave_folder(const Deletion *deletion, const char *name, const char *what)
{
    g_autofree char *path = g_build_filename(deletion->store->path, name, NULL);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        changes_leave(deletion->set, "%s in %s", what, path);
}

/* The rollouts go first: Codex lists no thread without one, and rebuilds rows from any it finds. */
gboolean codex_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error)
{
    const Store *store = ((const Session *)sessions->pdata[0])->store;
    Deletion deletion = {.set = set, .store = store, .sessions = sessions};
    json_auto_t *ids = json_array();
    for (guint i = 0; i < sessions->len; i++) {
        const char *id = ((const Session *)sessions->pdata[i])->locator;
        if (!check_no_fork(&deletion, id, error) || !remove_rollouts(&deletion, id, ids, error))
            return FALSE;
        remove_scraps(&deletion, id);
    }
    deletion.ids = databases_json(set, ids);
    leave_folder(&deletion, "log", "anything that Codex logged");
    leave_folder(&deletion, "memories", "anything that Codex chose to remember");
    return databases_visit(store, "*", set, clear_database, &deletion, error) &&
           prompt_log_blank(set, store->path, &NAMES, sessions, error) &&
           prompt_log_blank(set, store->path, &PROMPTS, sessions, error);
}
