#include "options.h"

#include "convofs/base/error.h"

#define DEFAULT_TRASH_DAYS 7
#define MAX_TRASH_DAYS 36500

#define SUMMARY "Mounts the chat history of coding agents as directories and readable files."
#define DESCRIPTION                                                                       \
    "Mount options:\n"                                                                    \
    "  content=PRESET    what transcripts show: none, minimal (default), balanced, all\n" \
    "  ro                refuse every change to the history\n"                            \
    "  cache_dir=DIR     instead of $XDG_CACHE_HOME/convofs\n"                            \
    "  nocache           keep no cache, and scan everything for each search\n"            \
    "  trash_days=N      keep the means to undo a change for N days (default 7)\n"        \
    "  trash_dir=DIR     instead of $XDG_DATA_HOME/convofs/trash\n"                       \
    "  home=DIR          the same as --home\n"                                            \
    "  source=PATH       the same as --source\n"                                          \
    "\n"                                                                                  \
    "Unmount with: fusermount3 -u MOUNTPOINT\n"                                           \
    "Exit status: 0 done, 1 failed, 2 wrong usage, 3 no history found."

/* What mount(8) and fstab hand to every filesystem, as patterns. */
static const char *const KERNEL_OPTIONS[] = {
    "nodev", "nosuid", "noexec", "exec", "atime", "noatime", "auto_unmount", "context=*", NULL};
static const char *const IGNORED_OPTIONS[] = {
    "",           "defaults",  "auto",       "noauto",      "nofail",   "_netdev",    "user",
    "user=*",     "users",     "nouser",     "owner",       "group",    "dev",        "suid",
    "async",      "relatime",  "norelatime", "strictatime", "diratime", "nodiratime", "lazytime",
    "nolazytime", "comment=*", "x-*",        "X-*",         NULL};

static void strv_append(GStrv *strings, char *string)
{
    guint length = *strings ? g_strv_length(*strings) : 0;
    *strings = g_renew(char *, *strings, length + 2);
    (*strings)[length] = string;
    (*strings)[length + 1] = NULL;
}

static gboolean matches_any(const char *const *patterns, const char *option)
{
    while (*patterns && !g_pattern_match_simple(*patterns, option))
        patterns++;
    return *patterns != NULL;
}

/* What follows "NAME=", or NULL for another option. */
static const char *value_of(const char *option, const char *name)
{
    return g_str_has_prefix(option, name) && option[strlen(name)] == '=' ? option + strlen(name) + 1
                                                                         : NULL;
}

static gboolean set_directory(char **directory, const char *option, GError **error)
{
    const char *path = strchr(option, '=') + 1;
    if (!*path)
        return error_set(error, EINVAL, "%s needs a directory", option);
    g_free(*directory);
    *directory = g_canonicalize_filename(path, NULL);
    return TRUE;
}

static gboolean set_days(guint *days, const char *value, GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 0, MAX_TRASH_DAYS, &number, NULL))
        return error_set(error, EINVAL, "trash_days takes a whole number of days, up to %d",
                         MAX_TRASH_DAYS);
    *days = (guint)number;
    return TRUE;
}

static gboolean apply_option(Options *options, const char *option, GError **error)
{
    if (value_of(option, "content"))
        return preset_parse(value_of(option, "content"), &options->mount.preset, error);
    if (value_of(option, "trash_days"))
        return set_days(&options->mount.editing.trash_days, value_of(option, "trash_days"), error);
    if (value_of(option, "trash_dir"))
        return set_directory(&options->mount.editing.trash_directory, option, error);
    if (value_of(option, "cache_dir"))
        return set_directory(&options->cache_directory, option, error);
    if (g_str_equal(option, "nocache"))
        options->no_cache = TRUE;
    else if (g_str_equal(option, "debug"))
        options->debug = TRUE;
    else if (g_str_equal(option, "ro") || g_str_equal(option, "rw"))
        options->mount.editing.read_only = g_str_equal(option, "ro");
    else if (value_of(option, "home"))
        strv_append(&options->places.homes, g_strdup(value_of(option, "home")));
    else if (value_of(option, "source"))
        strv_append(&options->places.sources, g_strdup(value_of(option, "source")));
    else if (matches_any(KERNEL_OPTIONS, option))
        strv_append(&options->mount.kernel_options, g_strdup(option));
    else if (g_str_equal(option, "allow_other") || g_str_equal(option, "allow_root"))
        return error_set(error, EINVAL, "%s is not supported: history is for its owner alone",
                         option);
    else if (!matches_any(IGNORED_OPTIONS, option))
        return error_set(error, EINVAL, "unknown mount option '%s'", option);
    return TRUE;
}

static gboolean apply_option_lists(Options *options, GStrv lists, GError **error)
{
    g_autofree char *joined = lists ? g_strjoinv(",", lists) : g_strdup("");
    g_auto(GStrv) list = g_strsplit(joined, ",", -1);
    for (char **option = list; *option; option++) {
        if (!apply_option(options, *option, error))
            return FALSE;
    }
    return TRUE;
}

/* The daemon leaves the working directory. An unset variable must not come to mean that one. */
static gboolean make_absolute(GStrv paths, const char *option, GError **error)
{
    for (char **path = paths; path && *path; path++) {
        if (!**path)
            return error_set(error, EINVAL, "%s needs a path", option);
        g_autofree char *relative = *path;
        *path = g_canonicalize_filename(relative, NULL);
    }
    return TRUE;
}

static gboolean take_mountpoint(Options *options, GStrv words, GError **error)
{
    guint count = words ? g_strv_length(words) : 0;
    /* mount(8) puts the device first. Ours is only a name, by which `mount -a` knows it is done. */
    if (count == 2 && (g_str_equal(words[0], "convofs") || g_str_equal(words[0], "none"))) {
        strv_append(&options->mount.kernel_options, g_strconcat("fsname=", *words++, NULL));
        count--;
    }
    if (count != 1)
        return error_set(error, EINVAL,
                         count ? "too many arguments; name stores with --home or --source"
                               : "missing mountpoint");
    options->mountpoint = g_strdup(words[0]);
    return TRUE;
}

/* GLib does not know "-oro", which is how mount options are often written. */
static GStrv respell(char **argv)
{
    GStrv arguments = NULL;
    for (; *argv; argv++) {
        gboolean is_joined = g_str_has_prefix(*argv, "-o") && (*argv)[2];
        strv_append(&arguments,
                    is_joined ? g_strconcat("--options=", *argv + 2, NULL) : g_strdup(*argv));
    }
    return arguments;
}

gboolean options_parse(Options *options, char **argv, GError **error)
{
    *options = (Options){.mount.preset = preset_default()};
    options->cache_directory = g_build_filename(g_get_user_cache_dir(), "convofs", NULL);
    options->mount.editing.trash_days = DEFAULT_TRASH_DAYS;
    options->mount.editing.trash_directory =
        g_build_filename(g_get_user_data_dir(), "convofs", "trash", NULL);
    g_auto(GStrv) option_lists = NULL;
    g_auto(GStrv) words = NULL;
    const GOptionEntry entries[] = {
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &options->foreground, "Stay in the foreground",
         NULL},
        {"debug", 'd', 0, G_OPTION_ARG_NONE, &options->debug,
         "Stay in the foreground and trace requests, without names or text", NULL},
        {"home", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->places.homes,
         "Look under DIR as under a home directory", "DIR"},
        {"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->places.sources,
         "Read one database, transcript or store directory", "PATH"},
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &option_lists, "Mount options",
         "OPTION,..."},
        {"version", 'V', 0, G_OPTION_ARG_NONE, &options->show_version, "Print the version", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, "MOUNTPOINT"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_set_description(context, DESCRIPTION);
    g_option_context_add_main_entries(context, entries, NULL);

    g_auto(GStrv) arguments = respell(argv);
    if (!g_option_context_parse_strv(context, &arguments, error) ||
        !apply_option_lists(options, option_lists, error))
        return FALSE;
    if (options->debug)
        strv_append(&options->mount.kernel_options, g_strdup("debug"));
    options->foreground |= options->debug;
    options->mount.cache_directory = options->no_cache ? NULL : options->cache_directory;
    options->places.cache_directory = options->mount.cache_directory;
    return make_absolute(options->places.homes, "home", error) &&
           make_absolute(options->places.sources, "source", error) &&
           (options->show_version || take_mountpoint(options, words, error));
}

void options_clear(Options *options)
{
    g_free(options->mount.editing.trash_directory);
    g_strfreev(options->mount.kernel_options);
    g_strfreev(options->places.sources);
    g_strfreev(options->places.homes);
    g_free(options->cache_directory);
    g_free(options->mountpoint);
}
