/* A global state.vscdb, with the workspaceStorage beside it. */
#pragma once

#include "chats.h"
#include "convofs/sources/source.h"

typedef struct {
    Store store;
    Database *database;
    char *storage; /* workspaceStorage; NULL for a database that was moved out of its place */
    Workspaces *workspaces; /* this and the next are for listing alone */
    Chats *chats;
} IdeStore;

char *ide_database_of(const Session *session);
Reader *ide_reader_open(const Session *session, GError **error);
void ide_reader_close(Reader *base);
gboolean ide_outline(Reader *base, Outline *outline, GError **error);
gboolean ide_decode(Reader *base, const Record *record, Step *step, GError **error);

gboolean ide_classify_rows(Connection *connection, GArray *rules, GError **error);
