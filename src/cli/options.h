/* The command line of convofs. */
#pragma once

#include "convofs/fs/mount.h"

typedef struct {
    gboolean foreground;
    gboolean debug;
    gboolean show_version;
    char *mountpoint; /* as typed */
    char *cache_directory;
    gboolean no_cache;
    Places places;
    MountOptions mount;
} Options;

/* Prints the help and exits if that is what is asked for. Clear `options` even on failure. */
gboolean options_parse(Options *options, char **argv, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)
