/* The top of the tree. */
#include "tree.h"

static const char README[] =
    "convofs: the history of your coding agents, as files. The manual is convofs(7).\n"
    "\n"
    "  status                    stores, counts, and anything that could not be read\n"
    "  recent/                   the 50 sessions last active\n"
    "  by-id/ID                  each session, by its agent's own id\n"
    "  sessions.jsonl            every session, a line each (opens, but is not listed)\n"
    "  usage.tsv                 what fills the disk, largest first (the same)\n"
    "  workspaces/PROJECT/SESSION/\n"
    "    transcript.md           the conversation; tail -f follows it\n"
    "    messages/               each turn in full, with reasoning and tool output\n"
    "    timeline.tsv  session.json  attachments/  subsessions/  search/  control/\n"

    "\n"
    "Read      less recent/01-*/transcript.md\n"
    "          echo balanced > control/content      also none, minimal, all\n"
    "Search    cat search/'connection refused'/results.txt\n"
    "          cat search/+tools/ECONNRESET/results.txt      tool output and reasoning too\n"
    "          grep -rE --include=transcript.md 'ECONN(RESET|REFUSED)' workspaces\n"
    "Change    echo plan > control/strip; cat control/strip      then: echo confirm ID > ...\n"
    "          convofsctl --help      strip, compact, cleanup, redact, reclaim, backup\n"
    "Delete    rm -r workspaces/PROJECT/SESSION\n"
    "Undo      ls trash/; echo NAME > control/restore\n"

    "Unmount   fusermount3 -u MOUNTPOINT\n";

static gboolean generate_readme(Call *call G_GNUC_UNUSED, GString *content,
                                GError **error G_GNUC_UNUSED)
{
    g_string_append(content, README);
    return TRUE;
}

static const NodeType readme_file = {.mode = MODE_FILE, .generate = generate_readme};

static guint64 root_version(Call *call)
{
    return (guint64)call->service->started;
}

static const NodeEntry ROOT_ENTRIES[] = {
    {"control", &root_control_directory, ENTRY_GUARD, NULL},
    {"search", &search_directory, ENTRY_GUARD, NULL},
    {"README", &readme_file, ENTRY_LISTED, NULL},
    {"status", &status_file, ENTRY_LISTED, NULL},
    {"status.json", &status_json_file, ENTRY_UNLISTED, NULL},
    {"sessions.jsonl", &sessions_jsonl_file, ENTRY_UNLISTED, NULL},
    {"usage.tsv", &usage_file, ENTRY_UNLISTED, NULL},
    {"recent", &recent_directory, ENTRY_LISTED, NULL},
    {"by-id", &by_id_directory, ENTRY_LISTED, NULL},
    {"trash", &trash_directory, ENTRY_LISTED, NULL},
    {"workspaces", &workspaces_directory, ENTRY_LISTED, NULL},
    {0},
};

const NodeType root_directory = {
    .mode = MODE_DIRECTORY, .version = root_version, .entries = ROOT_ENTRIES};
