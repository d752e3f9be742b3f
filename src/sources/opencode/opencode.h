/* Where OpenCode keeps its history, and what its two sources have in common. */
#pragma once

#include "convofs/sources/source.h"

extern const Agent opencode_agent;
extern const Source opencode_database_source;
extern const Source opencode_tree_source;
extern const Editing opencode_database_editing;
extern const Editing opencode_tree_editing;

/* Adds the data directory, which has the same place on Linux, macOS and Windows. */
void opencode_locate(const Home *home, GPtrArray *directories);

/* Where it keeps the prompts that were typed, for g_free(); NULL where that cannot be told. */
char *opencode_state_directory(const Store *store);

void opencode_declare_database(const Store *store, Holdings *holdings);
void opencode_declare_tree(const Store *store, Holdings *holdings);

gboolean opencode_is_database_name(const char *name);

/* Adds the databases in `directory`, one for each release channel that was used. */
void opencode_find_databases(const char *directory, GPtrArray *paths);

/* Whether a stored title is a real one: neither absent nor the client's placeholder. */
gboolean opencode_is_title(Text title);

GStrv opencode_resume_command(const Session *session);
