/* Changing the editor's chats, which is safe only while Cursor is closed. */
#pragma once

#include "convofs/sources/editing.h"

extern const Editing ide_editing;

gboolean ide_find_spared(Store *store, GHashTable *doomed, GHashTable *spared, GError **error);
gboolean ide_describe_delete(const GPtrArray *sessions, ChangeSet *set, GError **error);
gboolean ide_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error);

/* Names the copies that every edit leaves. Only chats of the global database can have blobs. */
void ide_leave_copies(const Store *store, gboolean has_blobs, ChangeSet *set);
