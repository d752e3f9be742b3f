/* Files for one test, in a directory that goes when the test ends. */
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "convofs/base/file.h"

static inline int scratch_remove_one(const char *path, const struct stat *status G_GNUC_UNUSED,
                                     int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static inline void scratch_remove(gpointer root)
{
    g_autofree char *path = g_steal_pointer((char **)root);
    g_assert_no_errno(nftw(path, scratch_remove_one, 8, FTW_DEPTH | FTW_PHYS));
}

/* The path lasts until the test ends. Its parent directories exist. */
static inline const char *scratch_path(const char *relative)
{
    static char *root;
    if (!root) {
        root = g_dir_make_tmp("convofs-test-XXXXXX", NULL);
        g_assert_nonnull(root);
        g_test_queue_destroy(scratch_remove, &root);
    }
    char *path = g_build_filename(root, relative, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_no_errno(g_mkdir_with_parents(parent, 0700));
    g_test_queue_free(path);
    return path;
}

/* `mode` is fopen()'s. */
static inline const char *scratch_write(const char *relative, const char *mode, Text bytes)
{
    const char *path = scratch_path(relative);
    FILE *file = fopen(path, mode);
    g_assert_nonnull(file);
    g_assert_cmpuint(fwrite(bytes.data, 1, bytes.length, file), ==, bytes.length);
    g_assert_no_errno(fclose(file));
    return path;
}

/* Writes the file afresh and opens it for reading. */
static inline Fd scratch_open(const char *relative, Text bytes)
{
    Fd fd = file_open(scratch_write(relative, "w", bytes), NULL);
    g_assert_cmpint(fd, >=, 0);
    return fd;
}
