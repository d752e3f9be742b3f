/* Counts this process's connections to each database file, and can keep new ones waiting. */
#pragma once

#include <glib.h>

typedef struct Gate Gate;

/* Waits while the file's gate is shut. */
Gate *gate_enter(const char *path);
void gate_leave(Gate *gate);
gboolean gate_is_shut(const Gate *gate);

/* The thread that has one must not enter it. */
typedef Gate ShutGate;
ShutGate *gate_shut(const char *path);
void gate_reopen(ShutGate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShutGate, gate_reopen)

/* Whether all who had entered have left. */
gboolean gate_is_clear(const ShutGate *gate);
