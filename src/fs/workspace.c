/* workspaces/, and each workspace in it. */
#include "convofs/base/hash.h"
#include "convofs/render/describe.h"
#include "tree.h"

static gboolean generate_sessions_jsonl(Call *call, GString *content, GError **error)
{
    g_autoptr(GPtrArray) reached = view_reach(call->view, node_reach(call->node));
    if (!reached)
        return error_set(error, ENOENT, "the workspace is gone");
    g_autoptr(GPtrArray) entries = entries_by_activity(reached);
    for (guint i = 0; i < entries->len; i++)
        describe_append(
            content, describe_entry(entries->pdata[i], call->service->options->mountpoint), FALSE);
    return TRUE;
}

const NodeType sessions_jsonl_file = {.mode = MODE_FILE,
                                      .version = history_version,
                                      .is_volatile = TRUE,
                                      .generate = generate_sessions_jsonl};

static gboolean workspace_stat(Call *call, Attributes *attributes, GError **error)
{
    const Workspace *workspace = call_workspace(call, error);
    if (workspace)
        attributes->time = workspace->updated;
    return workspace != NULL;
}

static gboolean generate_workspace_json(Call *call, GString *content, GError **error)
{
    const Workspace *workspace = call_workspace(call, error);
    if (workspace)
        describe_append(content, describe_workspace(workspace), TRUE);
    return workspace != NULL;
}

static const NodeType workspace_json_file = {.mode = MODE_FILE,
                                             .is_volatile = TRUE,
                                             .stat = workspace_stat,
                                             .generate = generate_workspace_json};

static guint64 workspace_version(Call *call)
{
    const Workspace *workspace = call_workspace(call, NULL);
    return workspace ? hash_number(call->view->number, (guint64)workspace->updated) : 0;
}

static gboolean list_sessions(Call *call, GPtrArray *children, GError **error)
{
    const Workspace *workspace = call_workspace(call, error);
    if (workspace)
        session_list(call->node, workspace->listed, children);
    return workspace != NULL;
}

static Node *find_session(Call *call, const char *name, GError **error)
{
    const Workspace *workspace = call_workspace(call, error);
    return workspace ? session_find(call->node, workspace->listed, name) : NULL;
}

static const NodeEntry WORKSPACE_ENTRIES[] = {
    {"control", &workspace_control_directory, ENTRY_GUARD, NULL},
    {"search", &search_directory, ENTRY_GUARD, NULL},
    {"workspace.json", &workspace_json_file, ENTRY_LISTED, NULL},
    {"sessions.jsonl", &sessions_jsonl_file, ENTRY_UNLISTED, NULL},
    {"usage.tsv", &usage_file, ENTRY_UNLISTED, NULL},
    {0},
};

static const NodeType workspace_directory = {
    .mode = MODE_DIRECTORY,
    .version = workspace_version,
    .stat = workspace_stat,
    .entries = WORKSPACE_ENTRIES,
    .is_wide = TRUE,
    .list = list_sessions,
    .find = find_session,
};

static Node *workspace_node(Node *parent, const Workspace *workspace)
{
    Node *node = node_new(parent, &workspace_directory, workspace->name);
    node->key = workspace->key;
    return node;
}

static gboolean list_workspaces(Call *call, GPtrArray *children, GError **error G_GNUC_UNUSED)
{
    for (guint i = 0; i < call->view->workspaces->len; i++)
        g_ptr_array_add(children, workspace_node(call->node, call->view->workspaces->pdata[i]));
    return TRUE;
}

static Node *find_workspace(Call *call, const char *name, GError **error G_GNUC_UNUSED)
{
    const Workspace *workspace = view_workspace_by_name(call->view, name);
    return workspace ? workspace_node(call->node, workspace) : NULL;
}

const NodeType workspaces_directory = {.mode = MODE_DIRECTORY,
                                       .version = view_version,
                                       .lists_afresh = TRUE,
                                       .list = list_workspaces,
                                       .find = find_workspace};
