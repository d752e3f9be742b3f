#include "fingerprints.h"

#include "convofs/base/companions.h"

GHashTable *fingerprints_take(Catalog *catalog)
{
    GHashTable *fingerprints = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) reports = catalog_stores(catalog);
    for (guint i = 0; i < reports->len; i++) {
        Store *store = ((const StoreReport *)reports->pdata[i])->store;
        Fingerprint *fingerprint = g_new(Fingerprint, 1);
        gint64 modified = 0;
        fingerprint->value = database_stamp(store->path, &modified);
        fingerprint->is_quiet = timestamp_now() - modified >= QUIET_MS;
        g_hash_table_insert(fingerprints, store, fingerprint);
    }
    return fingerprints;
}

Fingerprint fingerprint_of(GHashTable *fingerprints, const Session *session)
{
    const Fingerprint *known = g_hash_table_lookup(fingerprints, session->store);
    return known ? *known : (Fingerprint){G_MAXUINT64, FALSE};
}

static gboolean has_path(gpointer store, gpointer fingerprint G_GNUC_UNUSED, gpointer path)
{
    return g_str_equal(((const Store *)store)->path, path);
}

gboolean fingerprints_have_path(GHashTable *fingerprints, const char *path)
{
    return g_hash_table_find(fingerprints, has_path, (gpointer)path) != NULL;
}
