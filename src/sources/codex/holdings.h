#pragma once

#include "convofs/sources/holdings.h"

#define DATABASE_PATTERN "*_[0-9]*.sqlite"
#define DATABASE_VARIABLE "CODEX_SQLITE_HOME"

/* Whether the store is a whole ~/.codex, and not some rollouts out of one. */
gboolean codex_is_home(const Store *store);

/* For g_free(). */
char *codex_database_directory(const Store *store);

void codex_declare_holdings(const Store *store, Holdings *holdings);
