/* Bounds on untrusted history. convofs(7) states them; keep the two in step. */
#pragma once

#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* One row, line or side file. */
#define LIMIT_RECORD_BYTES (32 * MIB)
/* Keys and values in one JSON record. */
#define LIMIT_JSON_TOKENS (4 * MIB)
#define LIMIT_JSON_DEPTH 256
/* Texts, tool calls and attachments in one record. */
#define LIMIT_STEP_PARTS (64 * KIB)
/* Records in one session, each of which costs memory however small it is. */
#define LIMIT_SESSION_RECORDS MIB
/* Sub-sessions nested deeper are listed in their workspace, so that paths fit in PATH_MAX. */
#define LIMIT_SESSION_DEPTH 24
