#include "slug.h"

#include "convofs/base/file.h"

#define MAX_VISITS 64

typedef struct {
    char *found;
    guint matches;
    guint visits;
} Search;

char *slug_of(const char *directory)
{
    GString *slug = g_string_new(NULL);
    for (const char *at = directory; *at; at++) {
        if (!g_ascii_isalnum(*at))
            continue;
        if (slug->len && !g_ascii_isalnum(at[-1]))
            g_string_append_c(slug, '-');
        g_string_append_c(slug, *at);
    }
    return g_string_free(slug, FALSE);
}

/* What is left of `slug` past a directory's name, or NULL. A name in another script uses none. */
static const char *slug_after(const char *slug, const char *name)
{
    g_autofree char *prefix = slug_of(name);
    if (!g_str_has_prefix(slug, prefix))
        return NULL;
    const char *rest = slug + strlen(prefix);
    if (*rest == '-')
        return rest + 1;
    return !*rest || !*prefix ? rest : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_VISITS. */
static void search_in(Search *search, const char *directory, const char *slug)
{
    /* A network or FUSE filesystem may not answer, and one of them is our own. */
    if (file_is_remote(directory) || !g_file_test(directory, G_FILE_TEST_IS_DIR) ||
        ++search->visits > MAX_VISITS)
        return;
    if (!*slug && !search->matches++)
        search->found = g_strdup(directory);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && search->matches < 2 && (name = g_dir_read_name(listing));) {
        const char *rest = slug_after(slug, name);
        g_autofree char *child = rest ? g_build_filename(directory, name, NULL) : NULL;
        if (child)
            search_in(search, child, rest);
    }
}

char *slug_find_on_disk(const char *slug)
{
    Search search = {0};
    search_in(&search, "/", slug);
    if (search.matches > 1 || search.visits > MAX_VISITS)
        g_clear_pointer(&search.found, g_free);
    return search.found;
}
