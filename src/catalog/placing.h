/* Puts each session of a view that is being made into its workspace. */
#pragma once

#include "roots.h"

/* The entries have their parents, and are oldest first. The view has no workspace yet. */
void place_entries(View *view, Roots *roots);

/* For a pass over the entries: fetches the strings of a later one, which may lie anywhere. */
static inline Entry *entry_in_turn(const View *view, guint index)
{
    const Entry *later = view->entries->pdata[MIN(index + 8, view->entries->len - 1)];
    __builtin_prefetch(later->id);
    __builtin_prefetch(later->title);
    __builtin_prefetch(later->directory);
    return view->entries->pdata[index];
}
