/* The database source: tables_listing.c finds sessions, and tables_reading.c their messages. */
#pragma once

#include "convofs/base/database.h"
#include "decoder.h"
#include "edited.h"
#include "schema.h"

typedef struct {
    Store store;
    Database *database;
    SideFiles *side_files;
    Edited *edited;
    gboolean is_listed; /* as of `version` */
    guint64 version;
    gboolean is_in_doubt; /* a commit moved no stamp, yet may have changed a first prompt */
} DatabaseStore;

gboolean tables_list(Store *base, Inventory *inventory, GError **error);
gboolean tables_classify_rows(Connection *connection, GArray *rules, GError **error);

gboolean tables_outline(Connection *connection, const Session *session, Outline *outline,
                        GError **error);
gboolean tables_decode(Connection *connection, const Session *session, const Record *record,
                       Step *step, GError **error);
