/*
 * The regular files under a directory, kept up to date at almost no cost while nothing changes.
 * Symlinks to files are left out; those to directories are followed only directly under the root,
 * where people relocate a project's history. One thread at a time.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    const char *relative; /* the end of `path`, below the root; its name if the root is a file */
    gint64 size;
    gint64 modified;
    guint64 stamp; /* file_stamp() */
} FileEntry;

/* Whether to keep the file, or to enter the directory, at this path below the root. */
typedef gboolean (*FileFilter)(const char *relative, gboolean is_directory);

typedef struct FileSet FileSet;

/* Reads nothing yet. A `root` that is itself a file is the set's only member. */
FileSet *fileset_new(const char *root, FileFilter filter);
void fileset_free(FileSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSet, fileset_free)

/* Catches up with the disk. Returns whether anything changed, and TRUE the first time. */
gboolean fileset_update(FileSet *set);

/* Whether file_is_settled() held for each file that the last update looked at. */
gboolean fileset_is_settled(const FileSet *set);

/* These belong to the set and last until the next update. */
GHashTable *fileset_entries(const FileSet *set);  /* relative path -> FileEntry */
GHashTable *fileset_problems(const FileSet *set); /* directory -> why it cannot be read */
