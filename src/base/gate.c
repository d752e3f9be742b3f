#include "convofs/base/gate.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Known by path, because the inode changes while it is shut. */
struct Gate {
    char *path;
    atomic_uint users;
    atomic_bool is_shut;
};

static GMutex lock;
static GCond reopened;
static GHashTable *gates; /* path -> Gate, while it has users */

static Gate *enter(const char *path, gboolean shuts)
{
    g_autofree char *real = realpath(path, NULL);
    const char *name = real ? real : path;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!gates)
        gates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Gate *gate = NULL;
    while ((gate = g_hash_table_lookup(gates, name)) && gate->is_shut)
        g_cond_wait(&reopened, &lock);
    if (!gate) {
        gate = g_new0(Gate, 1);
        gate->path = g_strdup(name);
        g_hash_table_insert(gates, gate->path, gate);
    }
    gate->users++;
    gate->is_shut = shuts;
    return gate;
}

Gate *gate_enter(const char *path)
{
    return enter(path, FALSE);
}

void gate_leave(Gate *gate)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (--gate->users == 0)
        g_hash_table_remove(gates, gate->path);
}

gboolean gate_is_shut(const Gate *gate)
{
    return gate->is_shut;
}

ShutGate *gate_shut(const char *path)
{
    return enter(path, TRUE);
}

void gate_reopen(ShutGate *gate)
{
    g_mutex_lock(&lock);
    gate->is_shut = FALSE;
    g_cond_broadcast(&reopened);
    g_mutex_unlock(&lock);
    gate_leave(gate);
}

gboolean gate_is_clear(const ShutGate *gate)
{
    return gate->users == 1;
}
