#include "findings.h"

#include "convofs/base/hash.h"

typedef struct {
    Findings *owner;
    gpointer finding;
    guint listing; /* the latest one that mentioned it */
    gboolean is_noted;
} Slot;

struct Findings {
    const FindingType *type;
    GHashTable *slots; /* name -> Slot */
    guint listing;
    gboolean has_loss;
};

static void slot_free(gpointer data)
{
    Slot *slot = data;
    slot->owner->has_loss |= slot->is_noted;
    slot->owner->type->unref(slot->finding);
    g_free(slot);
}

Findings *findings_new(const FindingType *type)
{
    Findings *findings = g_new(Findings, 1);
    *findings =
        (Findings){.type = type,
                   .slots = g_hash_table_new_full(hash_table_string, g_str_equal, NULL, slot_free),
                   .listing = 1};
    return findings;
}

void findings_free(Findings *findings)
{
    g_hash_table_unref(findings->slots);
    g_free(findings);
}

const FindingType *findings_type(const Findings *findings)
{
    return findings->type;
}

gpointer findings_keep(Findings *findings, const char *name, guint64 stamp)
{
    Slot *slot = g_hash_table_lookup(findings->slots, name);
    if (!slot || G_STRUCT_MEMBER(guint64, slot->finding, findings->type->stamp) != stamp)
        return NULL;
    slot->listing = findings->listing;
    return slot->finding;
}

static void put(Findings *findings, Slot slot)
{
    char *name = G_STRUCT_MEMBER(char *, slot.finding, findings->type->name);
    g_hash_table_replace(findings->slots, name, g_memdup2(&slot, sizeof slot));
}

void findings_add(Findings *findings, gpointer finding)
{
    put(findings, (Slot){findings, finding, .listing = findings->listing});
}

void findings_recall(Findings *findings, gpointer finding)
{
    put(findings, (Slot){findings, finding, .is_noted = TRUE});
}

static gboolean is_unmentioned(gpointer name G_GNUC_UNUSED, gpointer slot, gpointer findings)
{
    return ((Slot *)slot)->listing != ((Findings *)findings)->listing;
}

guint findings_end_listing(Findings *findings, gboolean keeps_rest)
{
    guint dropped =
        keeps_rest ? 0 : g_hash_table_foreach_remove(findings->slots, is_unmentioned, findings);
    findings->listing++;
    return dropped;
}

guint findings_note_all(Findings *findings)
{
    guint count = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, findings->slots);
    for (Slot *slot; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&slot);) {
        count += !slot->is_noted;
        slot->is_noted = TRUE;
    }
    return count;
}

gboolean findings_take_loss(Findings *findings)
{
    gboolean has_loss = findings->has_loss;
    findings->has_loss = FALSE;
    return has_loss;
}

static GPtrArray *collect(const Findings *findings, gboolean only_noted)
{
    GPtrArray *collected = g_ptr_array_sized_new(g_hash_table_size(findings->slots));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, findings->slots);
    for (const Slot *slot; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&slot);) {
        if (slot->is_noted || !only_noted)
            g_ptr_array_add(collected, slot->finding);
    }
    return collected;
}

GPtrArray *findings_all(const Findings *findings)
{
    return collect(findings, FALSE);
}

GPtrArray *findings_noted(const Findings *findings)
{
    return collect(findings, TRUE);
}
