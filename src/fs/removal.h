/*
 * Turns `rm -r SESSION` into one deletion, and everything else into none. Safe from any thread.
 *
 * rm removes a directory's children first, so removing a child only marks it, for that process; the
 * session's own rmdir deletes it, if every child is marked. Errors do not stop a sweep such as
 * `rm -rf`, so a process that tries to remove anything outside a session is barred for life, and
 * each directory above a session lists something of that kind first.
 */
#pragma once

#include "convofs/base/process.h"
#include "tree.h"

Removers *removers_new(void);
void removers_free(Removers *removers);

/*
 * Notes that the caller opened the call's directory. Returns TRUE, and gives the process, if it has
 * marks: those must be left out of its listing, or Go's RemoveAll never ends.
 */
gboolean removal_note_opendir(Call *call, Process *process);
void removal_hide_marked(Call *call, const Process *process, GPtrArray *children);

/* unlink or rmdir in the call's directory. Returns 0 or an errno value. */
int removal_remove(Call *call, const char *name);
