/* Makes a view: joins each session's copies, and gives it a parent, a workspace and a name. */
#pragma once

#include "roots.h"

/* What of a session decides its place. While these stay the same, so does the view. */
guint64 arrange_shape(const Session *session);

/* `conversations` is an array of Conversation, in the order of their keys. */
View *arrange_view(const GPtrArray *conversations, Roots *roots, guint64 number);
