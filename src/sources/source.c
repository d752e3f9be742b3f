#include "convofs/sources/source.h"

#include "convofs/base/companions.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/sources/holdings.h"

guint64 conversation_key_for(const Agent *agent, const char *id)
{
    return hash_string(hash_string(0, agent->word), id);
}

const char *home_variable(const Home *home, const char *name)
{
    const char *value = home->is_own ? g_getenv(name) : NULL;
    return value && *value ? value : NULL;
}

const char *store_variable(const Store *store, const char *name)
{
    return home_variable(&(Home){.is_own = store->is_own}, name);
}

void home_add_path(const Home *home, GPtrArray *paths, const char *relative)
{
    g_ptr_array_add(paths, g_build_filename(home->directory, relative, NULL));
}

static char *backup_around(const char *path)
{
    g_autofree char *above = realpath(path, NULL);
    for (char *end = above ? above + strlen(above) : NULL; end; end = strrchr(above, '/')) {
        *end = '\0';
        g_autofree char *manifest = g_strconcat(above, "/" BACKUP_MANIFEST, NULL);
        if (g_file_test(manifest, G_FILE_TEST_EXISTS))
            return g_path_get_dirname(manifest);
    }
    return NULL;
}

Store *store_new(const Source *source, const char *path)
{
    Store *store = source->store_new(path);
    store->source = source;
    store->path = g_strdup(path);
    store->backup = backup_around(path);
    return store;
}

void store_free(Store *store)
{
    g_autofree char *path = store->path;
    g_autofree char *backup = store->backup;
    store->source->store_free(store);
}

static const Source *source_of(const Reader *reader)
{
    return reader->session->store->source;
}

Reader *reader_open(const Session *session, GError **error)
{
    Reader *reader = session->store->source->reader_open(session, error);
    if (reader)
        reader->session = session;
    return reader;
}

void reader_close(Reader *reader)
{
    source_of(reader)->reader_close(reader);
}

gboolean reader_holds_up_agent(const Session *session)
{
    const Source *source = session->store->source;
    g_autofree char *database = source->database_of ? source->database_of(session) : NULL;
    return database && !S_ISREG(database_log_status(database).st_mode);
}

Outline *reader_outline(Reader *reader, Outline *previous, GError **error)
{
    g_autoptr(Outline) outline = outline_new();
    if (previous)
        outline->memo = g_steal_pointer(&previous->memo);
    return source_of(reader)->outline(reader, outline, error) &&
                   outline_check_count(outline->records->len, error)
               ? g_steal_pointer(&outline)
               : NULL;
}

gboolean reader_decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    arena_reset(step->arena);
    *step = (Step){.arena = step->arena, .wants_bytes = step->wants_bytes};
    g_autoptr(GError) failure = NULL;
    if (source_of(reader)->decode(reader, record, step, &failure))
        return TRUE;
    if (error_is_bad_record(failure)) {
        step_skip(step, "%s", failure->message);
        return TRUE;
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
