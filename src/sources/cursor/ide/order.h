/* Puts a chat's bubbles in order, as records. */
#pragma once

#include "composer.h"
#include "convofs/sources/outline.h"

/* Leaving out the undone bubbles saves reading them. */
gboolean order_outline(Composer *composer, gboolean with_undone, Outline *outline, GError **error);
