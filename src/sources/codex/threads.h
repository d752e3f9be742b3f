/*
 * The rollouts of one store, joined into threads.
 *
 * A paginated fork or revert copies nothing: its header names a base rollout and a cut in it, and
 * that base may have a base. A revert keeps the thread's id, so a thread can have several rollouts.
 * The newest is current, and whatever it no longer leads back to has been undone.
 */
#pragma once

#include "convofs/sources/inventory.h"
#include "rollout.h"

/* The one file of a store that is read and is not a rollout. */
#define NAMES_FILE "session_index.jsonl"

/* One rollout's share of a thread's history. */
typedef struct {
    Rollout *rollout;
    Cut shown; /* nothing from here on ever belonged to the thread */
    Cut live;  /* from here on it was undone */
    gboolean lacks_base;
} Segment;

typedef struct Threads Threads;

Threads *threads_new(void);
void threads_free(Threads *threads);

/* Catches up with `files`, and reports those that it cannot use. One thread at a time. */
void threads_update(Threads *threads, const FileSet *files, Inventory *inventory);

/* For the thread that updates: thread id -> GPtrArray of its Rollouts, the current one last. */
GHashTable *threads_all(const Threads *threads);

/* A new array of Segment in reading order, empty for an unknown id. Safe from any thread. */
GArray *threads_lineage(Threads *threads, const char *thread_id);

/* Each of these gives a new array of the Rollouts whose files exist, by path. Safe from any thread.
 */

/* The thread's own, second copies included. */
GPtrArray *threads_files(Threads *threads, const char *thread_id);

/* Those of other threads that cite one of the thread's, or cite one that does. */
GPtrArray *threads_dependents(Threads *threads, const char *thread_id);

/* Those of any thread that have this id. */
GPtrArray *threads_files_of_rollout(Threads *threads, const char *rollout_id);
