#include "checkouts.h"

#include "convofs/base/file.h"
#include "convofs/base/hash.h"

typedef struct {
    GPtrArray *clones;
    GPtrArray *worktrees;
    guint64 stamp;
} Project;

struct Checkouts {
    GHashTable *projects; /* id -> Project */
};

static void project_free(gpointer data)
{
    Project *project = data;
    g_ptr_array_unref(project->clones);
    g_ptr_array_unref(project->worktrees);
    g_free(project);
}

Checkouts *checkouts_new(void)
{
    Checkouts *checkouts = g_new(Checkouts, 1);
    checkouts->projects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, project_free);
    return checkouts;
}

void checkouts_free(Checkouts *checkouts)
{
    g_hash_table_unref(checkouts->projects);
    g_free(checkouts);
}

static Project *find_project(const Checkouts *checkouts, const char *id)
{
    return id ? g_hash_table_lookup(checkouts->projects, id) : NULL;
}

/* On Windows, one store spells the same path with either slash. */
static char *comparable(const char *directory)
{
    char *path = g_strdup(directory);
    return path[0] == '/' ? path : g_strdelimit(path, "\\", '/');
}

void checkouts_add(Checkouts *checkouts, const char *id, const char *directory, gboolean is_linked)
{
    if (!id || !directory || strlen(directory) <= strlen("/"))
        return;
    Project *project = find_project(checkouts, id);
    if (!project) {
        project = g_new0(Project, 1);
        project->clones = g_ptr_array_new_with_free_func(g_free);
        project->worktrees = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(checkouts->projects, g_strdup(id), project);
    }
    g_autofree char *path = comparable(directory);
    GPtrArray *known = is_linked ? project->worktrees : project->clones;
    if (g_ptr_array_find_with_equal_func(known, path, g_str_equal, NULL))
        return;
    project->stamp += hash_string((guint64)is_linked, path);
    g_ptr_array_add(known, g_steal_pointer(&path));
}

void checkouts_add_sandboxes(Checkouts *checkouts, const char *id, Arena *arena,
                             const Token *sandboxes)
{
    TOKEN_FOREACH (sandbox, sandboxes)
        checkouts_add(checkouts, id, token_text(arena, sandbox).data, TRUE);
}

/* The deepest of `roots` that holds the directory, or "". */
static const char *innermost(const GPtrArray *roots, const char *directory)
{
    const char *found = "";
    for (guint i = 0; i < roots->len; i++) {
        if (path_below(directory, roots->pdata[i]) && strlen(roots->pdata[i]) > strlen(found))
            found = roots->pdata[i];
    }
    return found;
}

char *checkouts_find(const Checkouts *checkouts, const char *id, const char *directory)
{
    const Project *project = find_project(checkouts, id);
    if (!project || !directory)
        return NULL;
    g_autofree char *path = comparable(directory);
    const char *clone = innermost(project->clones, path);
    if (strlen(innermost(project->worktrees, path)) <= strlen(clone))
        return text_dup(text_of(clone));
    /* Nothing stored says which of several clones a worktree is linked to. */
    return project->clones->len == 1 ? g_strdup(project->clones->pdata[0]) : NULL;
}

guint64 checkouts_stamp(const Checkouts *checkouts, const char *id)
{
    const Project *project = find_project(checkouts, id);
    return project ? project->stamp : 0;
}
