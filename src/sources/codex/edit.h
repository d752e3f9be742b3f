/* Changing Codex's history: what the files that do it share. */
#pragma once

#include "../files/fileedit.h"
#include "convofs/sources/editing.h"
#include "threads.h"

#define LOCK_FOLDER "thread-writer-locks"

extern const Editing codex_editing;

Threads *codex_threads(const Store *store);

/* A rollout's path, cut after the store's own folder, which alone may be a symlink. */
typedef struct {
    const char *root;
    const char *path;
} Place;

/* Lives in `arena`. */
Place codex_place(Arena *arena, const Store *store, const Rollout *rollout);

/* EROFS, with the cure, for a rollout that is compressed or is kept in two files. */
gboolean codex_check_editable(const Store *store, const Rollout *rollout, GError **error);

/* That check, and then ESTALE unless the rollout is as `outline` has it. */
gboolean codex_edit_open(FileEdit *edit, ChangeSet *set, const Store *store, const Rollout *rollout,
                         const Outline *outline, GError **error);

/* The `end_byte_offset` in a rollout's header, as it is on disk now. */
typedef struct {
    gint64 offset; /* -1 where there is none */
    Text digits;
    gint64 digits_at;
} Citation;

gboolean codex_read_citation(const Rollout *rollout, Arena *arena, Citation *citation,
                             GError **error);

/* Bars an undo once the thread's files have changed, or forks have come, gone or moved. */
void codex_tie_to_thread(ChangeSet *set, const char *thread_id);

/* Bars an undo once the lines that this rollout draws from its base have moved or gone. */
gboolean codex_tie_to_base(ChangeSet *set, const Rollout *rollout, GError **error);

/* The methods. */
Lock *codex_lock(Store *store, const char *id, EditKind kind, gboolean create, GError **error);
guint64 codex_hash_tie(Store *store, const char *tie);
gboolean codex_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error);
gboolean codex_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error);
gboolean codex_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error);
