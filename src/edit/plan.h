/* What a plan promised, kept until it is confirmed. */
#pragma once

#include "convofs/catalog/view.h"

typedef struct {
    guint64 key;
    guint extent;
    guint64 digest;
    gboolean is_begun; /* we have changed it ourselves, so the digest no longer holds */
    gboolean is_done;
} Pledge;

typedef struct {
    char id[9];
    const char *verb;
    Reach reach;
    char *arguments;
    char *directory;
    GHashTable *pledges; /* &key -> Pledge */
} Plan;

Plan *plan_new(const char *verb, Reach reach, const char *arguments, const char *directory);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

Pledge *plan_add_pledge(Plan *plan, guint64 key, guint extent, guint64 digest);

/* Takes over the pledges of `other`, and frees it. */
void plan_absorb(Plan *plan, Plan *other);

guint plan_count_undone(const Plan *plan);

/* The latest plans, in a queue that the caller guards. Keeping one takes it over. */
void plans_keep(GQueue *plans, Plan *plan);
Plan *plans_take(GQueue *plans, const char *id, const char *verb, Reach reach);
