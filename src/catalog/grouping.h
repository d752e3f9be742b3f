/* Joins the copies of each session, from whichever stores, into one conversation. */
#pragma once

#include "convofs/catalog/view.h"

/*
 * A new array of Conversation, in the order of their keys. Those that `previous` has, unless it is
 * NULL, are handed their present copies. While `shape` stays the same, so does a view of them.
 */
GPtrArray *group_sessions(const GPtrArray *inventories, const View *previous, guint64 *shape);
