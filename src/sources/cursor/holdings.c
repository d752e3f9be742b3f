#include "convofs/sources/holdings.h"

#include "../files/filestore.h"
#include "common/probe.h"
#include "cursor.h"

#define GLOBAL "globalStorage"
#define TRANSCRIPTS "agent-transcripts"
#define PROJECTS ".cursor/projects"
#define OLD_COPY (HOLDING_NOT_BACKED_UP | HOLDING_FROZEN)

static const Holding DATABASE[] = {{"", "database", HOLDING_DATABASE}, {0}};

static const Holding IN_GLOBAL[] = {
    {"state.vscdb.*", "backup files", OLD_COPY},
    {"conversation-search.db", "search index", HOLDING_DATABASE},
    {"anysphere.cursor-agent-host/sessions/*/*.sqlite", "database", HOLDING_DATABASE},
    {0},
};

static const Holding IN_WORKSPACES[] = {
    {"*/state.vscdb", "workspace databases", HOLDING_DATABASE | HOLDING_RELOCATED | HOLDING_POOLED},
    {"*/state.vscdb.*", "backup files", OLD_COPY},
    {"*/workspace.json", "project list", 0},
    {"*/images", "images", HOLDING_FROZEN | HOLDING_POOLED},
    {0},
};

static const Holding IN_CHATS[] = {
    {"store.db", "database", HOLDING_DATABASE},
    {"meta.json", "titles", 0},
    {"*/store.db", "database", HOLDING_DATABASE | HOLDING_RELOCATED},
    {"*/meta.json", "titles", 0},
    {"*/*/store.db", "database", HOLDING_DATABASE},
    {"*/*/meta.json", "titles", 0},
    {"*/*/prompt_history.json", "prompt history", 0},
    {0},
};

static const Holding IN_PROJECTS[] = {
    {"*/" TRANSCRIPTS, "transcripts", HOLDING_RELOCATED},
    {"*/.workspace-trusted", "project list", 0},
    {"*/agent-tools", "tool output", HOLDING_PAYLOAD},
    {"*/terminals", "logs", HOLDING_LOG},
    {0},
};

static const Holding ALL_TRANSCRIPTS[] = {{"*", "transcripts", 0}, {0}};

/* The editor and its extensions keep settings beside the lists of chats, under keys of any name. */
#define IS_CREDENTIAL                                                                          \
    "key LIKE 'cursorAuth/%' OR key LIKE '%secret%' OR key LIKE '%token' OR key LIKE "         \
    "'%tokens' OR key LIKE '%password%' OR key LIKE '%credential%' OR key LIKE '%apikey%' OR " \
    "key LIKE '%api_key%'"

static const Conventions CONVENTIONS = {
    .credentials = (const RowSet[]){{"ItemTable", IS_CREDENTIAL}, {0}},
    .addressed = (const RowSet[]){{"cursorDiskKV", "key GLOB 'agentKv:blob:*' OR key GLOB "
                                                   "'composer.content.*'"},
                                  {"blobs", NULL},
                                  {0}},
    .owners = (const char *const[]){"key", "composerId", "tabId", "id", NULL},
    .structure = (const char *const[]){"type", "role", "status", "bubbleId", "toolCallId",
                                       "agentId", "workspaceId", "latestRootBlobId", "folder",
                                       "createdAt", "signature", NULL},
    .excerpts = (const char *const[]){"name", "title", "subtitle", "chatTitle", NULL},
    .payloads = (const char *const[]){"input", "rawArgs", "params", "result", NULL},
    .packed = (const char *const[]){"toolCallBinary", NULL},
    .seals = (const Seal[]){{NULL, "signature", "{\"text\":\"" STAND_IN_WORDS "\"}", NULL}, {0}},
};

void cursor_declare_editor(const Store *store, Holdings *holdings)
{
    static const char *const USERS[] = {".config/Cursor/User", "AppData/Roaming/Cursor/User",
                                        "Library/Application Support/Cursor/User", NULL};
    g_autofree char *global = g_path_get_dirname(store->path);
    g_autofree char *user = g_path_get_dirname(global);
    const char *user_place = holdings_choose_place(user, USERS);
    g_autofree char *place = g_build_filename(user_place, GLOBAL, "state.vscdb", NULL);
    holdings_add(holdings, store->path, place, DATABASE);
    if (g_str_equal(path_name(global), GLOBAL)) {
        holdings_add_below(holdings, user, user_place, GLOBAL, IN_GLOBAL);
        holdings_add_below(holdings, user, user_place, "workspaceStorage", IN_WORKSPACES);
    }
    holdings->conventions = &CONVENTIONS;
    holdings->copying_back = "Move state.vscdb.backup aside too, and sign in again. A workspace "
                             "shows its chats only while its folder has the same id.";
}

static gboolean has_database(const char *folder)
{
    return probe_finds(folder, "store.db", 0);
}

void cursor_declare_cli(const Store *store, Holdings *holdings)
{
    static const char *const FOLDERS[] = {".cursor/chats", ".cursor/acp-sessions",
                                          ".config/cursor/chats", ".config/cursor/acp-sessions",
                                          NULL};
    const char *path = store->path;
    const char *chats = holdings_choose_place(path, FOLDERS);
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *lone = g_build_filename(chats, path_name(above), "store.db", NULL);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        holdings_add(holdings, path, lone, DATABASE);
    else if (!g_str_has_suffix(path, chats) &&
             (has_database(path) || directory_has(path, has_database)))
        holdings_add_below(holdings, above, chats, path_name(path), IN_CHATS);
    else
        holdings_add(holdings, path, chats, IN_CHATS);
    holdings->conventions = &CONVENTIONS;
    holdings->copying_back = "A chat resumes only in the directory where it began.";
}

/* Where a transcript, or a folder of them, goes. NULL for a whole `projects`. */
static char *place_of_transcripts(const char *path)
{
    g_autofree char *ended = g_strconcat(path, "/", NULL);
    const char *folder = g_strrstr(ended, "/" TRANSCRIPTS "/");
    if (folder) {
        const char *slug = memrchr(ended, '/', (gsize)(folder - ended));
        return g_strconcat(PROJECTS, slug ? path + (slug - ended) : "/empty-window/" TRANSCRIPTS,
                           NULL);
    }
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    gboolean is_named = g_str_has_suffix(path, ".jsonl") || g_str_has_suffix(path, ".txt");
    return g_strconcat(PROJECTS "/empty-window/" TRANSCRIPTS "/", path_name(path),
                       is_named ? "" : ".txt", NULL);
}

void cursor_declare_transcripts(const Store *store, Holdings *holdings)
{
    g_autofree char *place = place_of_transcripts(store->path);
    holdings_add(holdings, store->path, place ? place : PROJECTS,
                 place ? ALL_TRANSCRIPTS : IN_PROJECTS);
    holdings->conventions = &CONVENTIONS;
    holdings->copying_back = "Cursor loads no chat from a transcript.";
}
