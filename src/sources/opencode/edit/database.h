/* Editing the database. A session may be in the tables of both versions, under the same ids. */
#pragma once

#include "../tables.h"
#include "convofs/sources/editing.h"
#include "outputs.h"

/* database.c */

/* An edit that is being described. */
typedef struct {
    ChangeSet *set;
    Snapshot *snapshot;
    Schema schema;
    Outputs outputs;
    GHashTable *going; /* a set: the ids of the sessions or messages that give up their outputs */
} Draft;

/* Clear the draft even after a failure. */
gboolean draft_start(Draft *draft, const Store *store, ChangeSet *set, GError **error);
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* Claims every output that a session names. */
gboolean draft_claim_outputs(Draft *draft, const char *session_id, GError **error);

/* Removes the claimed outputs that nothing else names. */
gboolean draft_remove_outputs(Draft *draft, GError **error);

/* Names the sessions that hold copies of this one's messages: its forks, and its source. */
gboolean draft_leave_forks(const Draft *draft, const Session *session, GError **error);

/* Drops a message's reference to a blob, and the blob if it has no other. */
void draft_release_blob(Draft *draft, const char *session_id, const char *message_id,
                        const char *hash);

/* The others: activity.c, delete.c, strip.c, compact.c and service.c. */

gboolean tables_check_idle(Store *store, const char *id, EditKind kind, GError **error);
gboolean tables_has_waiting_input(const Session *session);
gboolean tables_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error);
gboolean tables_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error);
gboolean tables_describe_compact(const Compacting *compacting, ChangeSet *set, GError **error);
gboolean service_check(const Session *session, GError **error);
gboolean service_compact(const Session *session, const Interrupt *interrupt, GError **error);
