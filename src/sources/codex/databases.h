/* The databases beside the rollouts. Each release may add one, or renumber one in its name. */
#pragma once

#include <jansson.h>

#include "convofs/base/database.h"
#include "convofs/model/changes.h"
#include "convofs/sources/source.h"

typedef gboolean (*DatabaseVisitor)(Snapshot *database, gpointer data, GError **error);

/*
 * Visits those whose names match the glob, until one visit fails. Each is first named to `set`,
 * unless that is NULL. EROFS where they may be somewhere else.
 */
gboolean databases_visit(const Store *store, const char *pattern, ChangeSet *set,
                         DatabaseVisitor visit, gpointer data, GError **error);

/* Gives the table and the name of every column. */
Rows databases_columns(Snapshot *database);

/* For json_each(). Lives in the set's arena, and borrows `json`. */
const char *databases_json(ChangeSet *set, const json_t *json);
