#include "roots.h"

#include "convofs/base/file.h"

struct Roots {
    const Places *places;
    GRegex *usual_home;
    GHashTable *told; /* "HOST:DIRECTORY" -> main checkout */
    /* The disk is asked once for each, so that a workspace stays put when its folder is removed. */
    GHashTable *asked;   /* the directories of sessions */
    GHashTable *on_disk; /* the top of a checkout -> main checkout */
};

Roots *roots_new(const Places *places)
{
    Roots *roots = g_new(Roots, 1);
    roots->places = places;
    roots->usual_home = g_regex_new("^(/mnt/[a-z]|[a-z]:|/var)?(/|/root|/(home|Users)(/[^/]+)?)?$",
                                    G_REGEX_RAW, 0, NULL);
    roots->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    roots->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    roots->on_disk = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return roots;
}

void roots_free(Roots *roots)
{
    g_hash_table_unref(roots->on_disk);
    g_hash_table_unref(roots->asked);
    g_hash_table_unref(roots->told);
    g_regex_unref(roots->usual_home);
    g_free(roots);
}

/* People keep dotfiles in a repository there, and it is no project of whatever lies below. */
static gboolean is_home_or_above(const Roots *roots, const char *directory)
{
    for (char **home = roots->places->homes; home && *home; home++) {
        if (path_below(*home, directory))
            return TRUE;
    }
    return path_below(g_get_home_dir(), directory) ||
           g_regex_match(roots->usual_home, directory, 0, NULL);
}

static char *told_key(const char *directory, const char *host)
{
    return g_strconcat(host ? host : "", ":", directory, NULL);
}

static void tell(Roots *roots, const char *directory, const Session *session)
{
    g_autofree char *key = told_key(directory, session->host);
    if (!g_hash_table_contains(roots->told, key) && !is_home_or_above(roots, session->checkout))
        g_hash_table_insert(roots->told, g_steal_pointer(&key), g_strdup(session->checkout));
}

void roots_learn(Roots *roots, const Session *session)
{
    if (!session->checkout || !session->directory)
        return;
    tell(roots, session->checkout, session);
    if (!path_below(session->directory, session->checkout))
        tell(roots, session->directory, session);
}

/* The path that follows `prefix` in one of git's small files, made absolute. */
static char *read_pointer(const char *directory, const char *name, const char *prefix)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(Arena) arena = arena_new();
    g_auto(Fd) fd = file_open(path, NULL);
    Text text;
    if (fd < 0 || !file_read_all(fd, arena, &text, NULL) || !text_has_prefix(text, prefix))
        return NULL;
    text = text_clean(arena, text_trim(text_skip(text, strlen(prefix))));
    return g_canonicalize_filename(text.data, directory);
}

static char *ask_disk(const char *directory)
{
    if (!path_has(directory, ".git", G_FILE_TEST_EXISTS))
        return NULL;
    g_autofree char *own = read_pointer(directory, ".git", "gitdir:");
    g_autofree char *common = own ? read_pointer(own, "commondir", "") : NULL;
    /* Git records a worktree's repository with symlinks resolved; agents need not. */
    char *resolved = realpath(common ? common : directory, NULL);
    if (resolved && (g_str_has_suffix(resolved, "/.git") || g_str_has_suffix(resolved, "/.bare")))
        *strrchr(resolved, '/') = '\0';
    return resolved;
}

static const char *checkout_on_disk(Roots *roots, const char *directory, gboolean may_ask)
{
    char *main_checkout = g_hash_table_lookup(roots->on_disk, directory);
    if (!main_checkout && may_ask && directory[0] == '/' &&
        !path_below(directory, roots->places->mountpoint) && (main_checkout = ask_disk(directory)))
        g_hash_table_insert(roots->on_disk, g_strdup(directory), main_checkout);
    return main_checkout;
}

char *roots_find(Roots *roots, const char *directory, const char *host)
{
    gboolean may_ask = !host && g_hash_table_add(roots->asked, g_strdup(directory));
    g_autofree char *above = g_strdup(directory);
    for (char *end = above + strlen(above); end && end > above; end = strrchr(above, '/')) {
        *end = '\0';
        if (is_home_or_above(roots, above))
            break;
        const char *found = host ? NULL : checkout_on_disk(roots, above, may_ask);
        g_autofree char *key = told_key(above, host);
        const char *told = found ? NULL : g_hash_table_lookup(roots->told, key);
        if (told && !host)
            found = checkout_on_disk(roots, told, may_ask);
        if (found || told)
            return g_strdup(found ? found : told);
    }
    return g_strdup(directory);
}
