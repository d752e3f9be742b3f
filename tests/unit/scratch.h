/* Files for one test, in a directory that GLib removes. Needs G_TEST_OPTION_ISOLATE_DIRS. */
#pragma once

#include <stdio.h>

#include "convofs/base/file.h"

/* The path lasts until the test ends. Its parent directories exist. */
static inline const char *scratch_path(const char *relative)
{
    char *path = g_build_filename(g_get_user_cache_dir(), relative, NULL);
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
