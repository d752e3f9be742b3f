/* Putting another file in the place of a database that belongs to some other program. */
#pragma once

#include "convofs/sources/holdings.h"

/* A database as it was when its log was empty. */
typedef struct {
    const char *path; /* with no symlink */
    struct stat status;
} Original;

/* EBUSY unless it is still so. */
gboolean original_check_unchanged(const Original *original, GError **error);

/* EBUSY unless it could be swapped now. */
gboolean original_check_unopened(const Original *original, GError **error);

/*
 * Exchanges it with `replacement`, in the same directory, unless it has changed or anyone has it
 * open. Whatever happens, its name has one of the two, whole and with no log of the other.
 */
gboolean original_swap(const Original *original, const char *replacement, GError **error);

/* Removes the files that SQLite keeps beside a database. */
gboolean remove_companions(const char *path, GError **error);
