#include "files.h"

#include "convofs/base/file.h"

/* Each may have a file named for a session. */
static const char *const SESSION_FOLDERS[] = {"todo", "session_diff", "session_share", "share"};

gboolean is_stripped_type(const Token *type)
{
    return token_is(type, "tool") || token_is(type, "reasoning");
}

TreeEdit tree_edit_start(const char *tree, ChangeSet *set, Outputs *outputs)
{
    return (TreeEdit){{.path = g_strdup(tree)},
                      set,
                      outputs,
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      arena_new()};
}

TreeEdit tree_edit_beside(const Store *database, ChangeSet *set)
{
    g_autofree char *directory = g_path_get_dirname(database->path);
    g_autofree char *tree = g_build_filename(directory, "storage", NULL);
    return tree_edit_start(tree, set, NULL);
}

void tree_edit_clear(TreeEdit *edit)
{
    arena_free(edit->arena);
    g_hash_table_unref(edit->going);
    g_free(edit->tree.path);
}

static gboolean exists(const Store *tree, const char *relative)
{
    g_autofree char *path = g_build_filename(tree->path, relative, NULL);
    struct stat status;
    return lstat(path, &status) == 0;
}

/* A link in place of the tree may lead to another store's. */
static void remove_path(const TreeEdit *edit, Text relative)
{
    if (!exists(&edit->tree, relative.data))
        return;
    if (!edit->outputs && g_file_test(edit->tree.path, G_FILE_TEST_IS_SYMLINK))
        changes_leave(edit->set, "any copy in %s, which is a symlink", edit->tree.path);
    else
        changes_remove_path(edit->set, edit->tree.path, relative.data);
}

static GDir *open_projects(const Store *tree)
{
    g_autofree char *path = g_build_filename(tree->path, "session", NULL);
    return g_dir_open(path, 0, NULL);
}

GStrv tree_session_files(const Store *tree, const char *session_id)
{
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    g_autoptr(GDir) projects = is_plain_name(session_id) ? open_projects(tree) : NULL;
    for (const char *project; projects && (project = g_dir_read_name(projects));) {
        g_autofree char *file = g_strdup_printf("session/%s/%s.json", project, session_id);
        if (exists(tree, file))
            g_strv_builder_add(files, file);
    }
    return g_strv_builder_end(files);
}

static const Token *read_part(const TreeEdit *edit, const char *message_id, const TreeFile *file)
{
    arena_reset(edit->arena);
    return tree_read(&edit->tree, edit->arena, NULL, "part/%s/%s.json", message_id, file->id);
}

static gboolean is_of_other_session(const TreeEdit *edit, const Token *part, const char *session_id)
{
    Text owner = token_text(edit->arena, token_get(part, "sessionID"));
    return owner.length && !text_is(owner, session_id);
}

static void claim_outputs(const TreeEdit *edit, const Token *part, const TreeFile *file)
{
    if (edit->outputs && part)
        outputs_claim(edit->outputs, token_raw(part), file->time);
}

/* Parts are filed by message alone, so a copied message would share them with its original. */
static void delete_parts(TreeEdit *edit, const char *session_id, const char *message_id)
{
    g_autoptr(GArray) parts = tree_list_files(&edit->tree, "part", message_id, NULL);
    for (guint i = 0; parts && i < parts->len; i++) {
        const TreeFile *file = &g_array_index(parts, TreeFile, i);
        const Token *part = read_part(edit, message_id, file);
        if (is_of_other_session(edit, part, session_id)) {
            changes_leave(edit->set, "%s/part/%s, which belongs to another session",
                          edit->tree.path, message_id);
            return;
        }
        claim_outputs(edit, part, file);
    }
    g_hash_table_add(edit->going, g_strdup(message_id));
    remove_path(edit, text_printf(edit->arena, "part/%s", message_id));
}

void tree_edit_delete(TreeEdit *edit, const char *session_id)
{
    if (!is_plain_name(session_id))
        return;
    g_auto(GStrv) heads = tree_session_files(&edit->tree, session_id);
    for (char **head = heads; *head; head++)
        remove_path(edit, text_of(*head));
    g_autoptr(GArray) messages = tree_list_files(&edit->tree, "message", session_id, NULL);
    for (guint i = 0; messages && i < messages->len; i++)
        delete_parts(edit, session_id, g_array_index(messages, TreeFile, i).id);
    remove_path(edit, text_printf(edit->arena, "message/%s", session_id));
    for (gsize i = 0; i < G_N_ELEMENTS(SESSION_FOLDERS); i++)
        remove_path(edit, text_printf(edit->arena, "%s/%s.json", SESSION_FOLDERS[i], session_id));
}

void tree_edit_strip(TreeEdit *edit, const char *session_id, const char *message_id)
{
    g_autoptr(GArray) parts =
        is_plain_name(message_id) ? tree_list_files(&edit->tree, "part", message_id, NULL) : NULL;
    for (guint i = 0; parts && i < parts->len; i++) {
        const TreeFile *file = &g_array_index(parts, TreeFile, i);
        const Token *part = read_part(edit, message_id, file);
        if (!is_stripped_type(token_get(part, "type")) ||
            is_of_other_session(edit, part, session_id))
            continue;
        claim_outputs(edit, part, file);
        g_hash_table_add(edit->going, g_strdup(message_id));
        remove_path(edit, text_printf(edit->arena, "part/%s/%s.json", message_id, file->id));
    }
}

static void spare_named_in(const TreeEdit *edit, const char *session_id)
{
    g_autoptr(GArray) messages = tree_list_files(&edit->tree, "message", session_id, NULL);
    for (guint i = 0; messages && i < messages->len; i++) {
        const char *id = g_array_index(messages, TreeFile, i).id;
        g_autoptr(GArray) parts = g_hash_table_contains(edit->going, id)
                                      ? NULL
                                      : tree_list_files(&edit->tree, "part", id, NULL);
        for (guint k = 0; parts && k < parts->len; k++) {
            const Token *part = read_part(edit, id, &g_array_index(parts, TreeFile, k));
            if (part)
                outputs_spare(edit->outputs, token_raw(part), edit->set);
            else
                outputs_spare_all(edit->outputs, edit->set);
        }
    }
}

void tree_edit_remove_outputs(TreeEdit *edit)
{
    g_autoptr(GDir) projects = open_projects(&edit->tree);
    for (const char *project;
         projects && !outputs_are_empty(edit->outputs) && (project = g_dir_read_name(projects));) {
        g_autoptr(GArray) sessions = tree_list_files(&edit->tree, "session", project, NULL);
        for (guint i = 0; sessions && i < sessions->len; i++) {
            const TreeFile *session = &g_array_index(sessions, TreeFile, i);
            if (session->time >= edit->outputs->since)
                spare_named_in(edit, session->id);
        }
    }
    outputs_describe_removal(edit->outputs, edit->set);
}
