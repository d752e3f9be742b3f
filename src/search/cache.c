#include "cache.h"

#include <fcntl.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/hash.h"

#define FILE_NAME "filters.db"
#define TRANSACTION_US (200 * G_TIME_SPAN_MILLISECOND)

/* What is dropped is overwritten: a filter holds no text, but it could confirm a guess at some. */
static const char SCHEMA[] =
    "PRAGMA page_size = 32768; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
    "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;"
    "CREATE TABLE IF NOT EXISTS head(place INTEGER PRIMARY KEY, store, stamp, fingerprint, "
    "checksum, segments);"
    "CREATE TABLE IF NOT EXISTS blob(place, checksum, data, UNIQUE (place, checksum))";

struct Cache {
    char *directory;
    char *path;
    guint64 build; /* seeds the heads' checksums: another build may decode or lay out differently */
    Database *database;

    GMutex writing; /* guards the rest */
    Connection *writer;
    ino_t written_inode;
    gint64 began; /* 0 outside a transaction */
};

Indexed *indexed_new(guint64 place)
{
    Indexed *indexed = g_atomic_rc_box_new0(Indexed);
    indexed->place = place;
    indexed->segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    return indexed;
}

Indexed *indexed_ref(const Indexed *indexed)
{
    return g_atomic_rc_box_acquire((Indexed *)indexed);
}

static void indexed_clear(gpointer indexed)
{
    g_array_unref(((Indexed *)indexed)->segments);
}

void indexed_unref(Indexed *indexed)
{
    g_atomic_rc_box_release_full(indexed, indexed_clear);
}

guint indexed_messages(const Indexed *indexed)
{
    const GArray *segments = indexed->segments;
    return segments->len ? g_array_index(segments, Segment, segments->len - 1).last_message : 0;
}

guint64 cache_place_of(const Session *session)
{
    return hash_string(hash_string((guint64)session->variant, session->store->path),
                       session->locator);
}

Cache *cache_new(const char *directory)
{
    Cache *cache = g_new0(Cache, 1);
    cache->directory = g_strdup(directory);
    cache->path = g_build_filename(directory, FILE_NAME, NULL);
    cache->build = build_stamp();
    cache->database = database_new(cache->path);
    g_mutex_init(&cache->writing);
    return cache;
}

void cache_free(Cache *cache)
{
    database_free(cache->database);
    g_clear_pointer(&cache->writer, connection_close);
    g_mutex_clear(&cache->writing);
    g_free(cache->path);
    g_free(cache->directory);
    g_free(cache);
}

static Text segments_of(const Indexed *indexed)
{
    return (Text){indexed->segments->data, indexed->segments->len * sizeof(Segment)};
}

static guint64 head_checksum(const Cache *cache, const Indexed *indexed)
{
    const guint64 facts[] = {indexed->place, indexed->stamp, indexed->fingerprint};
    Text segments = segments_of(indexed);
    return hash_bytes(hash_bytes(cache->build, facts, sizeof facts), segments.data,
                      segments.length);
}

void cache_read_heads(Cache *cache,
                      void (*visit)(Indexed *indexed, const char *store, gpointer data),
                      gpointer data)
{
    g_autoptr(Snapshot) snapshot = database_snapshot(cache->database, NULL);
    if (!snapshot)
        return;
    g_auto(Rows) rows = rows_query(snapshot, "SELECT * FROM head", "");
    while (rows_next(&rows)) {
        g_autoptr(Indexed) indexed = indexed_new((guint64)rows_integer(&rows, 0));
        indexed->stamp = (guint64)rows_integer(&rows, 2);
        indexed->fingerprint = (guint64)rows_integer(&rows, 3);
        Text segments = rows_bytes(&rows, 5);
        g_array_append_vals(indexed->segments, segments.data,
                            (guint)(segments.length / sizeof(Segment)));
        /* An unsound head still says whose blobs there may be, for dropping them. */
        if (head_checksum(cache, indexed) != (guint64)rows_integer(&rows, 4)) {
            g_array_set_size(indexed->segments, 0);
            indexed->stamp = indexed->fingerprint = 0;
        }
        visit(indexed, rows_is_null(&rows, 1) ? "" : rows_string(&rows, 1), data);
    }
}

static void discard_file(Cache *cache)
{
    static const char *const SUFFIXES[] = {"", "-wal", "-shm"};
    for (gsize i = 0; i < G_N_ELEMENTS(SUFFIXES); i++) {
        g_autofree char *path = g_strconcat(cache->path, SUFFIXES[i], NULL);
        unlink(path);
    }
}

/* A damaged file is only in the way of a new one. */
static gboolean fail_writing(Cache *cache, GError *failure, GError **error)
{
    g_clear_pointer(&cache->writer, connection_close);
    cache->began = 0;
    if (error_code(failure) == EUCLEAN || error_code(failure) == EPROTO ||
        error_code(failure) == EIO)
        discard_file(cache);
    return error_set(error, error_code(failure), "cannot write %s: %s", cache->path,
                     failure->message);
}

static gboolean open_writer(Cache *cache, GError **error)
{
    struct stat status;
    if (cache->writer && stat(cache->path, &status) == 0 && status.st_ino == cache->written_inode)
        return TRUE;
    g_clear_pointer(&cache->writer, connection_close);
    g_auto(Fd) directory = directory_open_private(cache->directory, error);
    if (directory < 0)
        return FALSE;
    /* Made without opening it, to be private from the start and to leave SQLite's locks alone. */
    if (access(cache->path, F_OK) < 0)
        discard_file(cache);
    mknodat(directory, FILE_NAME, S_IFREG | 0600, 0);
    cache->written_inode = stat(cache->path, &status) == 0 ? status.st_ino : 0;
    cache->writer = connection_open(cache->path, "mode=rw", error);
    return cache->writer &&
           (sqlite3_exec(cache->writer->handle, SCHEMA, NULL, NULL, NULL) == SQLITE_OK ||
            connection_fail(cache->writer, error));
}

static gboolean begin(Cache *cache, GError **error)
{
    if (!cache->began && open_writer(cache, error) &&
        connection_run(cache->writer, "BEGIN IMMEDIATE", error))
        cache->began = g_get_monotonic_time();
    return cache->began != 0;
}

static gboolean commit(Cache *cache, GError **error)
{
    gboolean is_open = cache->began != 0;
    cache->began = 0;
    return !is_open || connection_run(cache->writer, "COMMIT", error);
}

static gboolean commit_if_due(Cache *cache, GError **error)
{
    return g_get_monotonic_time() - cache->began < TRANSACTION_US || commit(cache, error);
}

gboolean cache_put_blob(Cache *cache, guint64 place, guint64 checksum, Text blob, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->writing);
    g_autoptr(GError) failure = NULL;
    return (begin(cache, &failure) &&
            rows_run(rows_query(cache->writer, "REPLACE INTO blob VALUES (?, ?, ?)", "iib",
                                (gint64)place, (gint64)checksum, blob),
                     &failure) &&
            commit_if_due(cache, &failure)) ||
           fail_writing(cache, failure, error);
}

static GString *checksums_as_json(const Indexed *indexed)
{
    GString *json = g_string_new("[0");
    for (guint i = 0; i < indexed->segments->len; i++) {
        for (BlobKind kind = 0; kind < BLOB_COUNT; kind++)
            g_string_append_printf(
                json, ",%" G_GINT64_FORMAT,
                (gint64)g_array_index(indexed->segments, Segment, i).checksums[kind]);
    }
    return g_string_append_c(json, ']');
}

gboolean cache_put_head(Cache *cache, const Indexed *indexed, const char *store, GError **error)
{
    g_autoptr(GString) named = checksums_as_json(indexed);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->writing);
    g_autoptr(GError) failure = NULL;
    return (begin(cache, &failure) &&
            rows_run(rows_query(cache->writer, "REPLACE INTO head VALUES (?, ?, ?, ?, ?, ?)",
                                "isiiib", (gint64)indexed->place, store, (gint64)indexed->stamp,
                                (gint64)indexed->fingerprint, (gint64)head_checksum(cache, indexed),
                                segments_of(indexed)),
                     &failure) &&
            rows_run(rows_query(cache->writer,
                                "DELETE FROM blob WHERE place = ? AND checksum NOT IN (SELECT "
                                "value FROM json_each(?))",
                                "is", (gint64)indexed->place, named->str),
                     &failure) &&
            commit_if_due(cache, &failure)) ||
           fail_writing(cache, failure, error);
}

gboolean cache_drop(Cache *cache, guint64 place, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->writing);
    g_autoptr(GError) failure = NULL;
    return (begin(cache, &failure) &&
            rows_run(
                rows_query(cache->writer, "DELETE FROM head WHERE place = ?", "i", (gint64)place),
                &failure) &&
            rows_run(
                rows_query(cache->writer, "DELETE FROM blob WHERE place = ?", "i", (gint64)place),
                &failure) &&
            commit_if_due(cache, &failure)) ||
           fail_writing(cache, failure, error);
}

gboolean cache_flush(Cache *cache, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->writing);
    g_autoptr(GError) failure = NULL;
    if (!commit(cache, &failure))
        return fail_writing(cache, failure, error);
    if (cache->writer)
        sqlite3_wal_checkpoint_v2(cache->writer->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                  NULL);
    return TRUE;
}

void cache_reader_pause(CacheReader *reader)
{
    rows_clear(&reader->rows);
    g_clear_pointer(&reader->snapshot, snapshot_end);
}

static Text read_blob(CacheReader *reader, guint64 place, guint64 checksum)
{
    gint64 now = g_get_monotonic_time();
    rows_clear(&reader->rows);
    if (!reader->snapshot || now - reader->opened > TRANSACTION_US) {
        cache_reader_pause(reader);
        reader->snapshot = database_snapshot(reader->cache->database, NULL);
        reader->opened = now;
    }
    if (!reader->snapshot)
        return (Text){0};
    reader->rows =
        rows_query(reader->snapshot, "SELECT data FROM blob WHERE place = ? AND checksum = ?", "ii",
                   (gint64)place, (gint64)checksum);
    Text blob = rows_next(&reader->rows) ? rows_bytes(&reader->rows, 0) : (Text){0};
    return hash_bytes(0, blob.data, blob.length) == checksum ? blob : (Text){0};
}

Text cache_read_blob(CacheReader *reader, guint64 place, guint64 checksum)
{
    Text blob = read_blob(reader, place, checksum);
    if (blob.length)
        return blob;
    /* It may be too new for the snapshot, or not yet committed. */
    cache_reader_pause(reader);
    g_mutex_lock(&reader->cache->writing);
    commit(reader->cache, NULL);
    g_mutex_unlock(&reader->cache->writing);
    return read_blob(reader, place, checksum);
}
