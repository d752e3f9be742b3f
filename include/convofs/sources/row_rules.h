/* What a source says of the rows of its database that name no listed session. */
#pragma once

#include "convofs/base/rows.h"

/* Constant, and known by its address. */
typedef struct {
    const char *what;   /* for people */
    const char *remedy; /* the agent's own way to free them; may be NULL */
    /* They provably belong to no session, and nothing that could be shown is lost with them. */
    gboolean is_orphan;
    gboolean may_be_restored_to; /* a session in the trash may still refer to them */
} RowClass;

/* The first rule that a row meets counts. */
typedef struct {
    const char *table; /* need not exist */
    /* A condition on the row `subject`, for g_free(). Rows that name one owner must agree on it. */
    char *where;
    const RowClass *class;
    const char *owner; /* optional: SQL for the owner's id, in a table that has no such column */
} RowRule;

/* An empty array of RowRule. */
GArray *row_rules_new(void);

/* Takes over the rule's `where`. */
void row_rules_add(GArray *rules, RowRule rule);
