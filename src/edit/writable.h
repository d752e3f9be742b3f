/* Which stores may be changed. */
#pragma once

#include "convofs/sources/editing.h"

/* NULL for a format that is only read. */
const Editing *session_editing(const Session *session);

/* EROFS, saying why, for a backup or a store on another machine. */
gboolean store_check_live(const Store *store, GError **error);

/* The same, and for a format that is only read. */
gboolean store_check_writable(const Store *store, GError **error);
