/* What is known of sessions and workspaces, as JSON. Paths in the tree start at `mountpoint`. */
#pragma once

#include <jansson.h>

#include "convofs/render/layout.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* New references. Any bytes will do for a string, and NULL or an unknown time gives null. */
json_t *describe_string(const char *raw);
json_t *describe_time(gint64 time);

/* Appends `value` and a newline, and drops the reference. */
void describe_append(GString *out, json_t *value, gboolean indented);

/* What needs no reading of messages: a line of sessions.jsonl. */
json_t *describe_entry(const Entry *entry, const char *mountpoint);

/* The same and the rest: session.json. */
json_t *describe_session(const Entry *entry, const Layout *layout, const char *mountpoint);

/* Where in session.json the title goes on after its start, `before`. Both count from 1. */
void describe_title_position(Text before, guint32 *line, guint32 *column);

json_t *describe_workspace(const Workspace *workspace);
