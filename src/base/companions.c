#include "convofs/base/companions.h"

#include <glib.h>

const char *const DATABASE_COMPANIONS[] = {"-wal", "-shm", "-journal", NULL};

char *database_companion(const char *path, const char *suffix)
{
    g_autofree char *real = realpath(path, NULL);
    return g_strconcat(real ? real : path, suffix, NULL);
}

struct stat database_log_status(const char *path)
{
    g_autofree char *log = database_companion(path, "-wal");
    struct stat status;
    return stat(log, &status) == 0 ? status : (struct stat){0};
}
