/*
 * A backup is a home directory that holds nothing but history, and a manifest. It is built under a
 * hidden name beside its own, and renamed once it is verified and on the disk.
 */
#pragma once

#include "../job.h"
#include "convofs/sources/holdings.h"

typedef struct {
    const Store *store;
    Holdings *holdings;
    GPtrArray *files; /* of HeldFile */
    char *home;       /* below the backup: "" for the first */
} SavedStore;

typedef struct {
    const HeldFile *file;
    const Conventions *conventions;
    char *place;             /* below the backup */
    _Atomic gint64 progress; /* in bytes */
    gboolean is_gone;        /* the agent removed it before its turn came */
    gint64 size;
    guint64 hash; /* XXH3, of a file that is no database */
} SavedFile;

typedef struct {
    GPtrArray *stores;   /* of SavedStore */
    GPtrArray *files;    /* of SavedFile */
    GPtrArray *left_out; /* of strings */
} Backup;

/* Decides what goes where. */
Backup *backup_lay_out(Catalog *catalog, const Interrupt *interrupt, GError **error);
void backup_free(Backup *backup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backup, backup_free)

/* Each of these writes into `directory`. */

/* Copies and verifies every file, on several threads. */
gboolean backup_copy(Backup *backup, Job *job, const char *directory, GError **error);

/* Writes the manifest, and the steps for copying back. */
gboolean backup_describe(const Backup *backup, const char *directory, GError **error);

/* Makes a new file of mode 0600, and the directories above it. -1 on failure. */
Fd backup_create_file(const char *directory, const char *place, GError **error);

/* Makes a verified copy, without credentials, in the empty file `target`. */
gboolean backup_database(SavedFile *saved, const char *target, const Interrupt *interrupt,
                         GError **error);
