/* The files that SQLite keeps beside a database: beside the real one, where a symlink names it. */
#pragma once

#include <sys/stat.h>

/* What their names add to the database's, ending in NULL. */
extern const char *const DATABASE_COMPANIONS[];

/* The path of one, for g_free(). */
char *database_companion(const char *path, const char *suffix);

/* Of its -wal; zeroes where there is none. */
struct stat database_log_status(const char *path);
