/* What a change set would free, found without changing anything. */
#pragma once

#include "convofs/base/lru.h"
#include "convofs/model/changes.h"
#include "convofs/usage/gauge.h"

/* The databases that a job's estimates have opened lately: opening one costs more than most. */
Lru *estimate_databases_new(void);

/* Adds to the savings, in bytes, and to the gauge. Safe from any thread. */
gboolean estimate_changes(const ChangeSet *set, Lru *databases, Gauge *gauge, gint64 *row_saving,
                          gint64 *file_saving, GError **error);
