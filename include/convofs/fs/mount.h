/* Serves a catalog as a filesystem. */
#pragma once

#include "convofs/edit/editor.h"
#include "convofs/render/preset.h"

typedef struct {
    const char *mountpoint; /* absolute, with no symlink in it */
    Preset preset;
    EditOptions editing;
    const char *cache_directory;  /* NULL for no cache */
    GStrv kernel_options;         /* for the mount itself, such as "noexec" */
    void (*ready)(gpointer data); /* called once, when the mount starts to answer */
    gpointer ready_data;
} MountOptions;

const char *mount_fuse_version(void);

/* Whether FUSE is usable and `path` can be mounted on. Gives its real path, for g_free(). */
char *mount_check(const char *path, GError **error);

/*
 * Returns when the filesystem is unmounted, or on SIGINT, SIGTERM or SIGHUP. What libfuse has to
 * say goes to g_printerr().
 */
gboolean mount_run(Catalog *catalog, const MountOptions *options, GError **error);
