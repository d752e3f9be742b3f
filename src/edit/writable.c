#include "writable.h"

#include "convofs/base/error.h"
#include "convofs/sources/holdings.h"

const Editing *session_editing(const Session *session)
{
    return session->store->source->editing;
}

gboolean store_check_live(const Store *store, GError **error)
{
    if (store->backup)
        return error_set(error, EROFS, "%s is part of a backup, as %s/" BACKUP_MANIFEST " shows",
                         store->path, store->backup);
    if (file_is_remote(store->path))
        return error_set(error, EROFS,
                         "%s is on a network or shared filesystem, where locks cannot be trusted",
                         store->path);
    return TRUE;
}

gboolean store_check_writable(const Store *store, GError **error)
{
    const Source *source = store->source;
    if (!source->editing)
        return error_set(error, EROFS, "convofs cannot change the %s of %s", source->format,
                         source->agent->label);
    return store_check_live(store, error);
}
