/* The first pass of a strip: which blocks go, and what becomes of the rows that they leave empty.
 */
#pragma once

#include "edit.h"

typedef enum {
    FATE_KEPT,
    FATE_BLANKED, /* it stays as a reply with no words, which the client does not send */
    FATE_DROPPED,
} Fate;

typedef struct Fates Fates;

/* NULL on failure. */
Fates *fates_decide(FileEdit *edit, const Stripping *stripping, GError **error);
void fates_free(Fates *fates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fates, fates_free)

Fate fates_of_row(const Fates *fates, const JsonlEntry *entry);
gboolean fates_has_block(const Fates *fates, const JsonlEntry *entry, const Token *block);
gboolean fates_has_call(const Fates *fates, Arena *arena, const Token *id);

/* As JSON, the id that takes the place of a dropped row's. The empty text for any other id. */
Text fates_heir(const Fates *fates, Arena *arena, const Token *id);
