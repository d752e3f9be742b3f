/* Makes a database smaller by building it anew beside itself. */
#pragma once

#include "convofs/usage/weight.h"
#include "swap.h"

typedef struct {
    Original original;
    gboolean uses_log;
    char *path;
    char *copy;
    Fd directory; /* locked against mounts that do not share our trash */
} Rebuild;

/* The size of what an interrupted one has left beside this database. */
gint64 rebuild_litter(const char *path);

/* Clears that away. Clear `rebuild` even on failure. */
gboolean rebuild_begin(Rebuild *rebuild, const char *path, GError **error);
void rebuild_clear(Rebuild *rebuild);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rebuild, rebuild_clear)

/* Moves the log into the database. Any change from then on stops rebuild_run(). */
gboolean rebuild_settle(Rebuild *rebuild, GError **error);

/* Copies, verifies and swaps. The orphans' pages are left free. Rowids stay as they are. */
gboolean rebuild_run(Rebuild *rebuild, const GArray *orphans, const Interrupt *interrupt,
                     GError **error);
