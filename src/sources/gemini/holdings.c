#include "convofs/sources/holdings.h"

#include "gemini.h"

#define ROOT ".gemini"
#define PROJECTS ROOT "/tmp"
#define UUID "*-*-*-*-*"

/* clang-format off */
#define IN_PROJECT(folder)                                                     \
    {folder "chats", "chats", HOLDING_RELOCATED},                              \
    {folder GEMINI_PROJECT_ROOT, "project list", 0},                           \
    {folder "tool-outputs", "tool output", HOLDING_PAYLOAD},                                 \
    {folder "logs.json", "prompt history", HOLDING_APPENDED},                  \
    {folder "shell_history", "prompt history", HOLDING_APPENDED},              \
    {folder "checkpoint-*.json", "saved chats", 0},                            \
    {folder "checkpoints", "saved chats", 0},                                  \
    {folder UUID, "scratch files", HOLDING_PAYLOAD},                                         \
    {folder "logs/session-*", "logs", HOLDING_LOG}
/* clang-format on */

static const Holding IN_PROJECTS[] = {IN_PROJECT("*/"), {0}};
static const Holding IN_ONE_PROJECT[] = {IN_PROJECT(""), {0}};

static const Holding IN_CHATS[] = {
    {"session-*.json*", "chats", 0},
    {UUID, "chats", 0},
    {0},
};

static const Holding IN_ROOT[] = {
    {"projects.json", "project list", 0},
    {"history/*/.git", "git snapshots", HOLDING_NOT_BACKED_UP | HOLDING_FROZEN},
    {0},
};

static const Conventions CONVENTIONS = {
    .owners = (const char *const[]){"sessionId", NULL},
    .structure =
        (const char *const[]){"type", "role", "kind", "status", "id", "agentId", "projectHash",
                              "timestamp", "model", "mimeType", "thoughtSignature", NULL},
    .excerpts = (const char *const[]){"summary", NULL},
    .payloads = (const char *const[]){"args", "response", "resultDisplay", NULL},
};

static gboolean has_chats(const char *project)
{
    g_autofree char *chats = g_build_filename(project, "chats", NULL);
    return directory_has(chats, gemini_is_main_chat);
}

static char *place_of_chats(const char *chats)
{
    g_autofree char *project = g_path_get_dirname(chats);
    return g_build_filename(PROJECTS, path_name(project), "chats", NULL);
}

static void add_lone_chat(const char *path, Holdings *holdings)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *chats = place_of_chats(folder);
    g_autofree char *place = gemini_is_main_chat(path)
                                 ? g_build_filename(chats, path_name(path), NULL)
                                 : g_strconcat(chats, "/session-", path_name(path), ".jsonl", NULL);
    holdings_add(holdings, path, place, IN_CHATS);
}

void gemini_declare_holdings(const Store *store, Holdings *holdings)
{
    const char *path = store->path;
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *chats = place_of_chats(path);
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        add_lone_chat(path, holdings);
    else if (directory_has(path, gemini_is_main_chat))
        holdings_add(holdings, path, chats, IN_CHATS);
    else if (has_chats(path))
        holdings_add_below(holdings, above, PROJECTS, path_name(path), IN_ONE_PROJECT);
    else
        holdings_add(holdings, path, PROJECTS, IN_PROJECTS);
    if (g_str_equal(path_name(path), "tmp"))
        holdings_add(holdings, above, ROOT, IN_ROOT);
    holdings->conventions = &CONVENTIONS;
    holdings->copying_back = "Raise sessionRetention first, or old chats expire at the next start.";
}
