/* A record is one message, with its parts. Its key is the message's id. */
#include "tree.h"

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"
#include "opencode.h"
#include "undo.h"

gboolean tree_has_database_beside(const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GPtrArray) databases = g_ptr_array_new_with_free_func(g_free);
    opencode_find_databases(directory, databases);
    return databases->len > 0;
}

/* The client imports the tree and leaves it, so beside a database it holds deleted sessions. */
static void find(const char *directory, GPtrArray *paths)
{
    g_autofree char *storage = g_build_filename(directory, "storage", NULL);
    if (path_has(storage, "session", G_FILE_TEST_IS_DIR) && !tree_has_database_beside(storage))
        g_ptr_array_add(paths, g_steal_pointer(&storage));
    else if (path_has(directory, "session", G_FILE_TEST_IS_DIR) &&
             path_has(directory, "message", G_FILE_TEST_IS_DIR))
        g_ptr_array_add(paths, g_strdup(directory));
}

static gboolean recognise(const char *file G_GNUC_UNUSED)
{
    return FALSE;
}

static Store *open_store(const char *path)
{
    TreeStore *store = g_new0(TreeStore, 1);
    store->side_files = side_files_new(path);
    store->edited = edited_new();
    store->had_database = tree_has_database_beside(path);
    tree_listing_start(store, path);
    return &store->store;
}

static void close_store(Store *base)
{
    TreeStore *store = (TreeStore *)base;
    g_hash_table_unref(store->live);
    fileset_free(store->files);
    edited_free(store->edited);
    side_files_free(store->side_files);
    g_free(store);
}

static Reader *open_reader(const Session *session G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return g_new0(Reader, 1);
}

static void close_reader(Reader *reader)
{
    g_free(reader);
}

static SideFiles *side_files_of(const Session *session)
{
    return ((TreeStore *)session->store)->side_files;
}

static const Token *read_message(const Session *session, const char *id, Arena *arena,
                                 GError **error)
{
    return tree_read(session->store, arena, error, "message/%s/%s.json", session->id, id);
}

/* Ids wrap around, so times decide. A message that has none follows the one with the id before. */
GArray *tree_list_messages(const Session *session, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    GArray *messages = tree_list_files(session->store, "message", session->id, error);
    gint64 time = 0;
    for (guint i = 0; messages && i < messages->len; i++) {
        TreeFile *message = &g_array_index(messages, TreeFile, i);
        arena_reset(arena);
        gint64 created =
            token_time(token_get(read_message(session, message->id, arena, NULL), "time.created"));
        time = created ? created : time;
        message->time = time;
    }
    if (messages)
        tree_sort_by_time(messages);
    return messages;
}

static gint64 count_kept_parts(const Session *session, const Undo *undo, const char *message_id)
{
    if (!undo_splits(undo, message_id))
        return 0;
    g_autoptr(GArray) parts = tree_list_files(session->store, "part", message_id, NULL);
    gint64 count = 0;
    for (guint i = 0; parts && i < parts->len; i++)
        count += strcmp(g_array_index(parts, TreeFile, i).id, undo->part_id.data) < 0;
    return count;
}

static gboolean outline_session(Reader *reader, Outline *outline, GError **error)
{
    const Session *session = reader->session;
    g_autoptr(GArray) messages = tree_list_messages(session, error);
    if (!messages)
        return FALSE;
    g_autoptr(Arena) arena = arena_new();
    const Token *info = tree_read(session->store, arena, NULL, "%s", session->locator);
    Undo undo = undo_of(arena, token_get(info, "revert"));
    guint64 seed = side_files_stamp(side_files_of(session), session->id);
    for (guint i = 0; i < messages->len; i++) {
        const TreeFile *message = &g_array_index(messages, TreeFile, i);
        guint64 parts = tree_parts_stamp(session->store, message->id);
        Record record = {.key = message->id, .stamp = hash_number(seed + parts, message->stamp)};
        undo_add_message(&undo, outline, record, count_kept_parts(session, &undo, message->id));
    }
    return TRUE;
}

static void add_part(MessageV1 *message, const char *message_id, const char *part_id)
{
    Decoder *decoder = message->decoder;
    GError *failure = NULL;
    const Token *part = tree_read(decoder->session->store, decoder->step->arena, &failure,
                                  "part/%s/%s.json", message_id, part_id);
    if (part)
        message_v1_add_part(message, part);
    decoder_note(decoder, failure);
}

gboolean tree_decode(const Session *session, const Record *record, Step *step, GError **error)
{
    Decoder decoder = {.step = step, .session = session, .side_files = side_files_of(session)};
    GError *failure = NULL;
    const Token *info = read_message(session, record->key, step->arena, &failure);
    decoder_note(&decoder, g_steal_pointer(&failure));
    MessageV1 message = message_v1_begin(&decoder, record, info);

    g_autoptr(GArray) parts = tree_list_files(session->store, "part", record->key, &failure);
    decoder_note(&decoder, failure);
    for (guint i = 0; parts && i < parts->len; i++) {
        if (undo_record_has_part(record, i))
            add_part(&message, record->key, g_array_index(parts, TreeFile, i).id);
    }
    message_v1_end(&message);
    return decoder_finish(&decoder, error);
}

static gboolean decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    return tree_decode(reader->session, record, step, error);
}

const Source opencode_tree_source = {
    .agent = &opencode_agent,
    .format = "JSON tree",
    .has_unwatched_records = TRUE,
    .locate = opencode_locate,
    .find = find,
    .recognise = recognise,
    .store_new = open_store,
    .store_free = close_store,
    .list = tree_list,
    .declare_holdings = opencode_declare_tree,
    .reader_open = open_reader,
    .reader_close = close_reader,
    .outline = outline_session,
    .decode = decode,
    .resume_command = opencode_resume_command,
    .editing = &opencode_tree_editing,
};
