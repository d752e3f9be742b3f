/*
 * The side files that go with an edit. A fork names the files of its source, and history could name
 * anyone's, so a file goes only if what is removed names it and nothing that stays does.
 */
#pragma once

#include "convofs/model/changes.h"
#include "convofs/sources/source.h"

typedef struct {
    const Store *store;
    char *root;        /* the data directory */
    GHashTable *files; /* a set of paths below it, of files that exist */
    gint64 since;      /* a session last active before this names none of them */
    Arena *arena;
} Outputs;

/* `store` is a database or tree in the data directory. */
Outputs outputs_start(const Store *store);
void outputs_clear(Outputs *outputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outputs, outputs_clear)

/* Each takes a stored message or part: first all that go, then those that stay. */
void outputs_claim(Outputs *outputs, Text json, gint64 created);
void outputs_spare(Outputs *outputs, Text json, ChangeSet *set);

/* For a message or part that stays and cannot be read, and so may name any. */
void outputs_spare_all(Outputs *outputs, ChangeSet *set);

gboolean outputs_are_empty(const Outputs *outputs);

/* Also names the copies that cannot be told from those of other sessions. */
void outputs_describe_removal(const Outputs *outputs, ChangeSet *set);
