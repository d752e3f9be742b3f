#include "tables.h"

#include "convofs/base/companions.h"
#include "opencode.h"

typedef struct {
    Reader reader;
    Snapshot *snapshot;
} DatabaseReader;

/* $OPENCODE_DB may name a database anywhere, so here a place to look can be a file. */
static void locate(const Home *home, GPtrArray *places)
{
    opencode_locate(home, places);
    const char *chosen = home_variable(home, "OPENCODE_DB");
    if (chosen && !g_str_equal(chosen, ":memory:"))
        g_ptr_array_add(places, g_canonicalize_filename(chosen, places->pdata[places->len - 1]));
}

static void find(const char *place, GPtrArray *paths)
{
    if (g_file_test(place, G_FILE_TEST_IS_REGULAR))
        g_ptr_array_add(paths, g_strdup(place));
    else
        opencode_find_databases(place, paths);
}

static gboolean recognise(const char *file)
{
    g_autoptr(Database) database = database_new(file);
    g_autoptr(Snapshot) snapshot = database_snapshot(database, NULL);
    Schema schema;
    return snapshot && schema_read(snapshot, &schema);
}

static Store *open_store(const char *path)
{
    DatabaseStore *store = g_new0(DatabaseStore, 1);
    store->database = database_new(path);
    store->side_files = side_files_new(path);
    store->edited = edited_new();
    return &store->store;
}

static void close_store(Store *base)
{
    DatabaseStore *store = (DatabaseStore *)base;
    edited_free(store->edited);
    side_files_free(store->side_files);
    database_free(store->database);
    g_free(store);
}

static guint64 seal(const Store *store)
{
    return database_seal(store->path);
}

static char *database_of(const Session *session)
{
    return g_strdup(session->store->path);
}

static Reader *open_reader(const Session *session, GError **error)
{
    Snapshot *snapshot = database_snapshot(((DatabaseStore *)session->store)->database, error);
    if (!snapshot)
        return NULL;
    DatabaseReader *reader = g_new0(DatabaseReader, 1);
    reader->snapshot = snapshot;
    return &reader->reader;
}

static Snapshot *snapshot_of(Reader *reader)
{
    return ((DatabaseReader *)reader)->snapshot;
}

static void close_reader(Reader *reader)
{
    snapshot_end(snapshot_of(reader));
    g_free(reader);
}

static gboolean outline_session(Reader *reader, Outline *outline, GError **error)
{
    return tables_outline(snapshot_of(reader), reader->session, outline, error);
}

static gboolean decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    return tables_decode(snapshot_of(reader), reader->session, record, step, error);
}

const Source opencode_database_source = {
    .agent = &opencode_agent,
    .format = "database",
    .locate = locate,
    .find = find,
    .recognise = recognise,
    .store_new = open_store,
    .store_free = close_store,
    .list = tables_list,
    .noted = &SESSION_FINDING,
    .seal = seal,
    .declare_holdings = opencode_declare_database,
    .database_of = database_of,
    .classify_rows = tables_classify_rows,
    .reader_open = open_reader,
    .reader_close = close_reader,
    .outline = outline_session,
    .decode = decode,
    .resume_command = opencode_resume_command,
    .editing = &opencode_database_editing,
};
