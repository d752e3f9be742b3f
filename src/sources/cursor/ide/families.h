/*
 * The families of keys in cursorDiskKV. Each release of Cursor adds some, so they are found rather
 * than known: by seeking past each one in the index, at a cost that no chat adds to.
 */
#pragma once

#include "state.h"

/* Adds each prefix that a chat's id may follow, such as "bubbleId:", as a string for g_free(). */
gboolean families_find(Connection *connection, GPtrArray *prefixes, GError **error);
