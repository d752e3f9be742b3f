/* Puts each session of a view that is being made into its workspace. */
#pragma once

#include "roots.h"

/* The entries have their parents, and are oldest first. The view has no workspace yet. */
void place_entries(View *view, Roots *roots);
