#include "convofs/usage/owners.h"

#include "convofs/base/hash.h"

#define LONGEST_NAME 255

struct Owners {
    GHashTable *entries; /* by the hash of a name */
    guint8 has_length[LONGEST_NAME + 1];
    gsize longest;
    gsize shortest;
    guint64 digest;
};

Owners *owners_new(void)
{
    Owners *owners = g_new0(Owners, 1);
    owners->entries = g_hash_table_new(NULL, NULL);
    owners->shortest = LONGEST_NAME;
    return owners;
}

void owners_free(Owners *owners)
{
    g_hash_table_unref(owners->entries);
    g_free(owners);
}

Owners *owners_of_agent(const View *view, const Agent *agent)
{
    Owners *owners = owners_new();
    for (guint i = 0; i < view->entries->len; i++) {
        const Entry *entry = view->entries->pdata[i];
        if (entry->agent == agent)
            owners_add(owners, text_of(entry->id), entry);
    }
    return owners;
}

void owners_add(Owners *owners, Text name, const Entry *entry)
{
    if (!name.length || name.length > LONGEST_NAME)
        return;
    guint64 hash = hash_bytes(0, name.data, name.length);
    g_hash_table_insert(owners->entries, GSIZE_TO_POINTER(hash), (gpointer)entry);
    owners->has_length[name.length] = TRUE;
    owners->longest = MAX(owners->longest, name.length);
    owners->shortest = MIN(owners->shortest, name.length);
    owners->digest += hash;
}

static const Entry *find_at_start(const Owners *owners, Text text)
{
    for (gsize length = MIN(text.length, owners->longest); length >= owners->shortest; length--) {
        if (!owners->has_length[length] ||
            (length < text.length && g_ascii_isalnum(text.data[length])))
            continue;
        const Entry *entry = g_hash_table_lookup(
            owners->entries, GSIZE_TO_POINTER(hash_bytes(0, text.data, length)));
        if (entry)
            return entry;
    }
    return NULL;
}

const Entry *owners_find(const Owners *owners, Text text)
{
    const Entry *entry = NULL;
    for (gsize i = 0; !entry && i + owners->shortest <= text.length; i++) {
        if (i == 0 || !g_ascii_isalnum(text.data[i - 1]))
            entry = find_at_start(owners, text_skip(text, i));
    }
    return entry;
}

const Entry *owners_find_in_path(const Owners *owners, const char *path)
{
    const Entry *entry = NULL;
    for (const char *end = path + strlen(path); !entry && end > path; end--) {
        const char *slash = memrchr(path, '/', (gsize)(end - path));
        const char *name = slash ? slash + 1 : path;
        entry = owners_find(owners, (Text){name, (gsize)(end - name)});
        if (!slash)
            break;
        end = name;
    }
    return entry;
}

guint64 owners_digest(const Owners *owners)
{
    return owners->digest;
}
