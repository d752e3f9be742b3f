#include "opencode.h"

#include "convofs/base/timestamp.h"

const Agent opencode_agent = {
    .word = "opencode",
    .label = "OpenCode",
    .sources = (const Source *const[]){&opencode_database_source, &opencode_tree_source, NULL},
};

void opencode_locate(const Home *home, GPtrArray *directories)
{
    const char *data_home = home_variable(home, "XDG_DATA_HOME");
    if (data_home && g_path_is_absolute(data_home))
        g_ptr_array_add(directories, g_build_filename(data_home, "opencode", NULL));
    else
        home_add_path(home, directories, ".local/share/opencode");
}

gboolean opencode_is_database_name(const char *name)
{
    return g_str_equal(name, "opencode.db") ||
           (g_str_has_prefix(name, "opencode-") && g_str_has_suffix(name, ".db"));
}

void opencode_find_databases(const char *directory, GPtrArray *paths)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (opencode_is_database_name(name))
            g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
    }
}

gboolean opencode_is_title(Text title)
{
    Text kind = {0};
    Text time = {0};
    gboolean is_placeholder = text_split(title, " session - ", &kind, &time) &&
                              (text_is(kind, "New") || text_is(kind, "Child")) &&
                              timestamp_parse(time);
    return title.length && !is_placeholder;
}

GStrv opencode_resume_command(const Session *session)
{
    const char *words[] = {"opencode", "--session", session->id, NULL};
    return g_strdupv((GStrv)words);
}
