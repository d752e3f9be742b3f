#include "edit.h"

#include "../../files/fileedit.h"
#include "bubble.h"
#include "composer.h"
#include "convofs/base/companions.h"
#include "convofs/base/error.h"
#include "convofs/base/holders.h"
#include "store.h"

#define CLOCK_SLACK_MS ((gint64)60 * 1000)
#define DRAFT_PREFIX "composerDraft:"

/* code.lock outlives a crash, and a process that is younger than it has only inherited the pid. */
static gboolean check_lock_file(const IdeStore *store, GError **error)
{
    if (!store->storage)
        return TRUE;
    g_autofree char *path = g_canonicalize_filename("../../code.lock", store->storage);
    g_autoptr(Arena) arena = arena_new();
    g_auto(Fd) fd = file_open(path, NULL);
    struct stat status;
    Text bytes;
    guint64 pid = 0;
    Process process;
    if (fd < 0 || fstat(fd, &status) < 0 || !file_read_all(fd, arena, &bytes, NULL) ||
        !g_ascii_string_to_unsigned(text_copy(arena, text_trim(bytes)).data, 10, 1, G_MAXINT, &pid,
                                    NULL) ||
        !process_find((pid_t)pid, &process) ||
        process_start_time(&process) > file_modified(&status) + CLOCK_SLACK_MS)
        return TRUE;
    return error_set(error, EBUSY, "Cursor is open (process %d, by %s); close it first", (int)pid,
                     path);
}

/* Opened as immutable, since it may be on its way out and reading must not touch its files. */
static gboolean surely_lacks_manifest(const char *path)
{
    if (database_log_status(path).st_size)
        return FALSE;
    g_autoptr(Connection) connection = connection_open(path, "mode=ro&immutable=1", NULL);
    if (!connection)
        return FALSE;
    g_auto(Rows) rows = rows_query(
        connection, "SELECT 1 FROM ItemTable WHERE key = 'agentHost:sessionManifest'", "");
    return !rows_next(&rows) && rows_finish(&rows, NULL);
}

/* Once such a chat has a manifest, the global database only mirrors it, and Cursor compares. */
static gboolean check_not_hosted(const Store *store, const char *id, GError **error)
{
    g_autofree char *global = g_path_get_dirname(store->path);
    g_autofree char *path = g_build_filename(global, HOSTED_SESSIONS, id, "session.sqlite", NULL);
    if (!is_plain_name(id) || !g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;
    return database_check_closed(path, error) &&
           (surely_lacks_manifest(path) ||
            error_set(error, EROFS, "Cursor keeps this chat in %s, which convofs cannot change",
                      path));
}

static gboolean check_idle(Store *store, const char *id, EditKind kind G_GNUC_UNUSED,
                           GError **error)
{
    return check_lock_file((IdeStore *)store, error) && database_check_closed(store->path, error) &&
           check_not_hosted(store, id, error);
}

static void note_edit(Store *store, const char *id)
{
    chats_note_edit(((IdeStore *)store)->chats, id);
}

/* A chat's own row holds its input box, in the members that a prompt's bubble has. */
static gboolean has_waiting_input(const Session *session)
{
    if (session->variant == VARIANT_TAB)
        return FALSE; /* a tab has no place for any but its bubbles */
    g_autoptr(Snapshot) snapshot = database_snapshot(((IdeStore *)session->store)->database, NULL);
    g_autoptr(Composer) composer =
        snapshot ? composer_open(snapshot, session->locator, NULL) : NULL;
    if (!composer || composer->damage)
        return TRUE;
    const Token *document = composer->document;
    const char *key = text_printf(composer->arena, DRAFT_PREFIX "%s", session->locator).data;
    const Token *draft = NULL;
    return text_trim(bubble_text(composer->arena, document)).length ||
           token_first(token_get(document, "context.selectedImages")) ||
           token_first(token_get(document, "queueItems")) ||
           !state_read(snapshot, key, composer->arena, &draft, NULL) || token_first(draft);
}

void ide_leave_copies(const Store *store, gboolean has_blobs, ChangeSet *set)
{
    if (has_blobs)
        changes_leave(set,
                      "the model's copy of the messages (agentKv:blob in %s), which chats share; "
                      "Cursor's command \"GC Agent KV Blobs\" clears those that no chat uses",
                      store->path);
    changes_leave(set, "any %s.backup that Cursor keeps beside a database", STATE_FILE);
}

const Editing ide_editing = {
    .check_idle = check_idle,
    .find_spared = ide_find_spared,
    .describe_delete = ide_describe_delete,
    .describe_strip = ide_describe_strip,
    .note_edit = note_edit,
    .has_waiting_input = has_waiting_input,
};
