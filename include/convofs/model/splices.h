/* Replacements in stored bytes. What they do not cover stays the same to the byte. */
#pragma once

#include "convofs/base/token.h"

typedef struct {
    gint64 offset;
    gint64 length;
    Text replacement;
} Splice;

typedef struct {
    Arena *arena;  /* borrowed; holds the replacements */
    GArray *items; /* of Splice, added in any order; they must not overlap */
    const char *origin;
    gint64 origin_offset;
} Splices;

Splices splices_start(Arena *arena);
void splices_clear(Splices *splices);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Splices, splices_clear)

/* Copies the replacement. */
void splices_add(Splices *splices, gint64 offset, gint64 length, Text replacement);

/* Says that the tokens given from now on were parsed from `bytes`, which is at `offset`. */
void splices_set_origin(Splices *splices, const char *bytes, gint64 offset);

/* Puts JSON text in place of a value. */
void splices_replace(Splices *splices, const Token *value, Text json);

/* Removes the elements or members that `unwanted` picks, commas and all. Returns how many. */
typedef gboolean (*TokenTest)(const Token *item, gpointer data);
guint splices_remove_items(Splices *splices, const Token *container, TokenTest unwanted,
                           gpointer data);

/* Puts them in order. FALSE if any overlap, or lie outside `size` bytes. */
gboolean splices_sort(const Splices *splices, gint64 size);

/* Appends what sorted splices make of `original`. */
void splices_apply(const Splices *splices, Text original, GString *out);

/* The bytes that they remove, less those that they add. */
gint64 splices_saving(const Splices *splices);
