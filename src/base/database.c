/*
 * Normally a connection shares the owner's WAL index, and so sees each commit. That needs a
 * writable directory and working locks. Without them (read-only media, a network share) the
 * database is read "detached": with no locks and a private index, which holds only until the files
 * change. Each such change, like a replaced file, starts a new generation of connections.
 */
#include "convofs/base/database.h"

#include "convofs/base/companions.h"
#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"

#define MAX_IDLE_CONNECTIONS 4
#define DRAIN_US (5 * G_TIME_SPAN_SECOND)

struct Database {
    char *path;
    char *wal_path;
    GMutex lock; /* guards the next three */
    GQueue idle;
    guint64 generation;
    gboolean detached;
    GMutex watcher_lock; /* guards the next two */
    Connection *watcher; /* data_version is comparable only on one connection */
    guint64 watchers;    /* that there have been */
    GList membership;
};

static GQueue databases;
G_LOCK_DEFINE_STATIC(databases);

Database *database_new(const char *path)
{
    Database *database = g_new0(Database, 1);
    database->path = g_strdup(path);
    database->wal_path = database_companion(path, "-wal");
    database->detached = file_is_remote(path);
    g_mutex_init(&database->lock);
    g_mutex_init(&database->watcher_lock);
    database->membership.data = database;
    G_LOCK(databases);
    g_queue_push_tail_link(&databases, &database->membership);
    G_UNLOCK(databases);
    return database;
}

void database_free(Database *database)
{
    G_LOCK(databases);
    g_queue_unlink(&databases, &database->membership);
    G_UNLOCK(databases);
    g_mutex_clear(&database->watcher_lock);
    g_queue_clear_full(&database->idle, (GDestroyNotify)connection_close);
    g_clear_pointer(&database->watcher, connection_close);
    g_mutex_clear(&database->lock);
    g_free(database->wal_path);
    g_free(database->path);
    g_free(database);
}

static gboolean is_detached(Database *database)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->lock);
    return database->detached;
}

static gboolean current_generation(Database *database, guint64 *generation, GError **error)
{
    struct stat status;
    if (stat(database->path, &status) < 0)
        return error_from_errno(error, "cannot open the database");
    if (!S_ISREG(status.st_mode))
        return error_set(error, EPROTO, "not a regular file");
    *generation = hash_number(status.st_dev, status.st_ino);
    if (is_detached(database)) {
        *generation = file_stamp(&status);
        if (stat(database->wal_path, &status) == 0)
            *generation = hash_number(*generation, file_stamp(&status));
    }
    return TRUE;
}

static Connection *open_with(const Database *database, const char *parameters, const char *locking,
                             GError **error)
{
    g_autoptr(Connection) connection = connection_open(database->path, parameters, error);
    if (!connection)
        return NULL;
    sqlite3_db_config(connection->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* Rows are read once, so the page cache need hold little more than the indexes' upper levels.
     */
    if (!connection_run(connection, locking, error) ||
        !connection_run(connection, "PRAGMA cache_size = -1024", error) ||
        !connection_run(connection, "SELECT 1 FROM sqlite_schema LIMIT 1", error))
        return NULL;
    return g_steal_pointer(&connection);
}

static Connection *open_detached(const Database *database, GError **error)
{
    /* "immutable" would ignore either, and show what was never committed or miss what was. */
    g_autofree char *journal = database_companion(database->path, "-journal");
    gboolean has_log = g_file_test(database->wal_path, G_FILE_TEST_EXISTS) ||
                       g_file_test(journal, G_FILE_TEST_EXISTS);
    return open_with(database, has_log ? "mode=ro&vfs=unix-none" : "mode=ro&immutable=1",
                     "PRAGMA locking_mode = EXCLUSIVE", error);
}

static Connection *open_connection(Database *database, GError **error)
{
    if (is_detached(database))
        return open_detached(database, error);
    g_autoptr(GError) refusal = NULL;
    Connection *connection =
        open_with(database, "mode=ro", "PRAGMA locking_mode = NORMAL", &refusal);
    if (error_code(refusal) != EACCES && error_code(refusal) != EROFS) {
        if (refusal)
            g_propagate_error(error, g_steal_pointer(&refusal));
        return connection;
    }
    connection = open_detached(database, error);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->lock);
    database->detached |= connection != NULL;
    return connection;
}

Connection *database_connect(const char *path, GError **error)
{
    g_autoptr(Database) database = database_new(path);
    guint64 generation = 0;
    return current_generation(database, &generation, error) ? open_connection(database, error)
                                                            : NULL;
}

/* Closes the connections of earlier generations, and returns one of this, if any is idle. */
static Connection *take_idle(Database *database, guint64 generation)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->lock);
    if (database->generation != generation)
        g_queue_clear_full(&database->idle, (GDestroyNotify)connection_close);
    database->generation = generation;
    return g_queue_pop_head(&database->idle);
}

static Connection *borrow(Database *database, guint64 generation, GError **error)
{
    Connection *connection = take_idle(database, generation);
    if (!connection)
        connection = open_connection(database, error);
    if (connection) {
        connection->lender = database;
        connection->generation = generation;
    }
    return connection;
}

Snapshot *database_snapshot(Database *database, GError **error)
{
    guint64 generation = 0;
    if (!current_generation(database, &generation, error))
        return NULL;
    g_autoptr(Connection) connection = borrow(database, generation, error);
    /* The SELECT starts the transaction, and reloads the schema if the owner has migrated it. */
    if (!connection || !connection_run(connection, "BEGIN", error) ||
        !connection_run(connection, "SELECT 1 FROM sqlite_schema LIMIT 1", error))
        return NULL;
    return g_steal_pointer(&connection);
}

void snapshot_end(Snapshot *snapshot)
{
    Database *database = snapshot->lender;
    g_autoptr(Connection) connection = snapshot;
    if (!connection_run(connection, "ROLLBACK", NULL))
        return;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->lock);
    if (connection->generation == database->generation && !gate_is_shut(connection->gate) &&
        database->idle.length < MAX_IDLE_CONNECTIONS)
        g_queue_push_head(&database->idle, g_steal_pointer(&connection));
}

static gboolean ask_watcher(Database *database, guint64 *version, GError **error)
{
    const Connection *watcher = database->watcher;
    g_auto(Rows) rows = rows_query(database->watcher, "PRAGMA data_version", "");
    if (rows_next(&rows))
        *version =
            hash_number(watcher->generation + database->watchers, (guint64)rows_integer(&rows, 0));
    return rows_finish(&rows, error);
}

gboolean database_version(Database *database, guint64 *version, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->watcher_lock);
    guint64 generation = 0;
    gboolean exists = current_generation(database, &generation, error);
    if (database->watcher && database->watcher->generation != generation) {
        g_clear_pointer(&database->watcher, connection_close);
        if (!exists)
            take_idle(database, generation); /* an open file would keep its disk space */
    }
    if (!exists)
        return FALSE;
    database->watchers += !database->watcher;
    if (!database->watcher && !(database->watcher = borrow(database, generation, error)))
        return FALSE;
    return ask_watcher(database, version, error);
}

gboolean snapshot_is_at_version(const Snapshot *snapshot, guint64 version)
{
    Database *database = snapshot->lender;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->watcher_lock);
    guint64 now = 0;
    return database->watcher && database->watcher->generation == snapshot->generation &&
           ask_watcher(database, &now, NULL) && now == version;
}

static void close_if_shut_out(Database *database)
{
    if (g_mutex_trylock(&database->watcher_lock)) {
        if (database->watcher && gate_is_shut(database->watcher->gate))
            g_clear_pointer(&database->watcher, connection_close);
        g_mutex_unlock(&database->watcher_lock);
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&database->lock);
    const Connection *idle = g_queue_peek_head(&database->idle);
    if (idle && gate_is_shut(idle->gate))
        g_queue_clear_full(&database->idle, (GDestroyNotify)connection_close);
}

ShutGate *database_drain(const char *path, GError **error)
{
    g_autoptr(ShutGate) gate = gate_shut(path);
    for (gint64 end = g_get_monotonic_time() + DRAIN_US; g_get_monotonic_time() < end;) {
        G_LOCK(databases);
        for (const GList *item = databases.head; item; item = item->next)
            close_if_shut_out(item->data);
        G_UNLOCK(databases);
        if (gate_is_clear(gate))
            return g_steal_pointer(&gate);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    error_set(error, EBUSY, "this mount is still reading %s, perhaps for a backup", path);
    return NULL;
}
