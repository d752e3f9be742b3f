/*
 * The chats of Cursor's command line, chats/MD5/ID/store.db, and of editors that drive it,
 * acp-sessions/ID/store.db. No database stays open, so changes are told from the files' times.
 */
#include "../../files/filestore.h"
#include "../../files/sidefile.h"
#include "../common/probe.h"
#include "../cursor.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"
#include "edit.h"
#include "records.h"
#include "state.h"

#define UNTITLED "New Agent"
#define MAX_ENTRIES_BEFORE_PROMPT 8
/* A commit becomes visible only after its last write to the log has been synced. */
#define SETTLING_MS 1000

static const char *const FOLDERS[] = {"chats", "acp-sessions"};

static void add_folders(GPtrArray *directories, const char *base, const char *below)
{
    for (gsize i = 0; base && i < G_N_ELEMENTS(FOLDERS); i++)
        g_ptr_array_add(directories, g_build_filename(base, below, FOLDERS[i], NULL));
}

static void locate(const Home *home, GPtrArray *directories)
{
    const char *config = home_variable(home, "XDG_CONFIG_HOME");
    add_folders(directories, home_variable(home, "CURSOR_CONFIG_DIR"), "");
    add_folders(directories, config ? config : home->directory,
                config ? "cursor" : ".config/cursor");
    add_folders(directories, home->directory, ".cursor");
}

static gboolean holds_chats(const char *directory)
{
    for (gsize i = 0; i < G_N_ELEMENTS(FOLDERS); i++) {
        if (probe_is_standard(directory, FOLDERS[i]))
            return TRUE;
    }
    return probe_finds(directory, CHAT_FILE, 2);
}

static void find(const char *directory, GPtrArray *paths)
{
    guint before = paths->len;
    for (gsize i = 0; i < G_N_ELEMENTS(FOLDERS); i++) {
        g_autofree char *folder = g_build_filename(directory, FOLDERS[i], NULL);
        if (holds_chats(folder))
            g_ptr_array_add(paths, g_steal_pointer(&folder));
    }
    if (paths->len == before && holds_chats(directory))
        g_ptr_array_add(paths, g_strdup(directory));
}

static gboolean recognise(const char *file)
{
    g_autoptr(Chat) chat = chat_open(file, NULL);
    return chat && chat_has_schema(chat);
}

static char *md5_of(const char *directory)
{
    return g_compute_checksum_for_string(G_CHECKSUM_MD5, directory, -1);
}

static gboolean is_database(const char *relative)
{
    return g_str_equal(path_name(relative), CHAT_FILE);
}

static gboolean filter(const char *relative, gboolean is_directory)
{
    if (is_directory)
        return strchr(relative, '/') == strrchr(relative, '/');
    return is_database(relative) || g_str_equal(path_name(relative), CHAT_FILE "-wal") ||
           g_str_equal(path_name(relative), META_FILE);
}

/* All zeroes where there is no such file. A database that is the whole store has none watched. */
static FileEntry look_up(FileStore *store, const FileEntry *database, const char *path)
{
    struct stat status;
    if (!g_str_equal(database->path, store->store.path)) {
        const char *relative = path + (database->relative - database->path);
        const FileEntry *entry = g_hash_table_lookup(fileset_entries(store->files), relative);
        return entry ? *entry : (FileEntry){0};
    }
    store->look_again = TRUE;
    if (lstat(path, &status) < 0)
        return (FileEntry){0};
    return (FileEntry){
        .size = status.st_size, .modified = file_modified(&status), .stamp = file_stamp(&status)};
}

/* Reading creates an empty log, and as root also changes a log's ctime: neither is a write. */
static FileEntry written_log(FileStore *store, const FileEntry *database)
{
    g_autofree char *path = g_strconcat(database->path, "-wal", NULL);
    FileEntry log = look_up(store, database, path);
    return log.size ? log : (FileEntry){0};
}

static guint64 side_stamp(FileStore *store, const FileEntry *file)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_autofree char *side_path = g_build_filename(folder, META_FILE, NULL);
    FileEntry log = written_log(store, file);
    gboolean is_settling = ABS(timestamp_now() - log.modified) < SETTLING_MS;
    store->look_again |= is_settling;
    const gint64 facts[] = {log.size, log.modified, is_settling};
    return hash_bytes(look_up(store, file, side_path).stamp, facts, sizeof facts);
}

static char *title_of(Arena *arena, const Token *title)
{
    return token_is(title, UNTITLED) ? NULL : token_dup(arena, title);
}

static void describe_from_metadata(const ChatHead *head, const char *folder, Session *session)
{
    g_autoptr(Arena) arena = arena_new();
    const Token *side = sidefile_json(arena, folder, META_FILE);
    gint64 updated = token_time(token_get(side, "updatedAtMs"));
    session->updated = updated ? updated : session->updated;
    session->parent_id = token_dup(arena, token_get(head->meta, "subagentInfo.parentAgentId"));
    if (!(session->id = token_dup(arena, token_get(head->meta, "agentId"))))
        session->id = g_path_get_basename(folder);
    if (!(session->title = title_of(arena, token_get(head->meta, "name"))))
        session->title = title_of(arena, token_get(side, "title"));
    if (!(session->created = token_time(token_get(head->meta, "createdAt"))))
        session->created = token_time(token_get(side, "createdAtMs"));
    if (!(session->directory = token_dup(arena, token_get(side, "cwd"))))
        session->directory = state_directory(head);
}

static char *directory_in_context(const Step *step)
{
    for (const Part *part = step->parts; part; part = part->next) {
        Text rest;
        Text line;
        if (part->kind == PART_INJECTED && text_has_prefix(part->text, "<user_info>") &&
            text_split(part->text, "\nWorkspace Path: ", NULL, &rest) &&
            text_next_line(&rest, &line))
            return text_dup(text_trim(line));
    }
    return NULL;
}

static gboolean describe_from_messages(Chat *chat, const ChatHead *head, Session *session,
                                       GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) entries = state_entries(chat, head, MAX_ENTRIES_BEFORE_PROMPT, error);
    for (guint i = 0; entries && i < entries->len && !(session->title && session->directory); i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        Record record = {.key = entry->id.hex, .span = entry->span, .kind = entry->kind};
        Step step = {.arena = arena};
        records_decode(chat, &record, &step, NULL);
        if (!session->title && step.role == ROLE_USER)
            session->title = step_title(&step);
        if (!session->directory)
            session->directory = directory_in_context(&step);
        arena_reset(arena);
    }
    return entries != NULL;
}

/* The MD5 that names the folder above a chat's, or NULL. */
static char *directory_hash(const char *folder)
{
    g_autofree char *above = g_path_get_dirname(folder);
    const char *name = path_name(above);
    return strlen(name) == 32 && !name[strspn(name, "0123456789abcdef")] ? g_strdup(name) : NULL;
}

static gboolean describe(FileStore *store, const FileEntry *file, Session *session, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Chat) chat = chat_open(file->path, error);
    g_autofree char *folder = g_path_get_dirname(file->path);
    ChatHead head;
    if (!chat || !chat_read_head(chat, arena, &head, error))
        return FALSE;
    session->updated = MAX(file->modified, written_log(store, file).modified);
    session->is_empty = !head.root.length;
    describe_from_metadata(&head, folder, session);
    if (!(session->title && session->directory) &&
        !describe_from_messages(chat, &head, session, error))
        return FALSE;
    if (!session->directory)
        session->directory_slug = directory_hash(folder);
    return TRUE;
}

static Store *new_store(const char *path)
{
    static const FileFormat FORMAT = {
        .filter = filter,
        .is_session = is_database,
        .side_stamp = side_stamp,
        .describe = describe,
    };
    return file_store_new(path, &FORMAT, sizeof(FileStore));
}

static Reader *open_reader(const Session *session, GError **error)
{
    return file_check_listed(session->store->path, session->locator, error)
               ? (Reader *)chat_open(session->locator, error)
               : NULL;
}

static void close_reader(Reader *reader)
{
    chat_close((Chat *)reader);
}

static gboolean outline_chat(Reader *reader, Outline *outline, GError **error)
{
    return records_outline((Chat *)reader, outline, error);
}

static gboolean decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    return records_decode((Chat *)reader, record, step, error);
}

/* The command line resumes neither a sub-agent nor an editor's session. */
static GStrv resume_command(const Session *session)
{
    if (session->parent_id || strstr(session->locator, "/acp-sessions/"))
        return NULL;
    g_autofree char *option = g_strconcat("--resume=", session->id, NULL);
    const char *words[] = {"cursor-agent", option, NULL};
    return g_strdupv((char **)words);
}

const Source cursor_cli_source = {
    .agent = &cursor_agent,
    .format = "cli",
    .locate = locate,
    .find = find,
    .recognise = recognise,
    .slug = md5_of,
    .store_new = new_store,
    .store_free = file_store_free,
    .list = file_store_list,
    .noted = &SESSION_FINDING,
    .declare_holdings = cursor_declare_cli,
    .reader_open = open_reader,
    .reader_close = close_reader,
    .outline = outline_chat,
    .decode = decode,
    .resume_command = resume_command,
    .editing = &cli_editing,
};
