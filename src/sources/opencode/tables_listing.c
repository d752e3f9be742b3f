/*
 * After each commit, one pass over the session table hashes every row with its event counter. Only
 * a session whose hash is new has anything else read.
 *
 * Once version 2 has opened a version 1 database, most sessions are in it twice, and either client
 * may go on with its own copy. The copy that has done so is served.
 */
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"
#include "opencode.h"
#include "tables.h"

typedef enum {
    COLUMN_ID,
    COLUMN_PROJECT,
    COLUMN_PARENT,
    COLUMN_FORKED_FROM,
    COLUMN_DIRECTORY,
    COLUMN_TITLE,
    COLUMN_CREATED, /* the numbers start here */
    COLUMN_UPDATED,
    COLUMN_ARCHIVED,
    COLUMN_SUSPENDED,
    COLUMN_HAS_UNDO,
    COLUMN_PROGRESS,
    COLUMN_ROWID,
} Column;

#define SEQUENCE "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"

/* Before the counter existed, a reply in progress showed only in its own rows. */
#define RECENT_WRITES                                                                        \
    "CASE WHEN s.time_updated > ?2 THEN (SELECT total(time_updated + (SELECT"                \
    " total(time_updated) FROM part WHERE message_id = m.id)) FROM (SELECT id, time_updated" \
    " FROM message WHERE session_id = s.id ORDER BY time_created DESC LIMIT 4) m) END"

typedef struct {
    DatabaseStore *store;
    Inventory *inventory;
    Connection *connection;
    Schema schema;
    Import import;
    Checkouts *checkouts;
    GHashTable *served_from_v1; /* ids that `session_v2` also has */
    guint unimported;
    Arena *arena;
} Listing;

static char *first_prompt(const Listing *listing, const Session *session)
{
    const char *sql =
        session->variant == GENERATION_1
            ? "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id LIMIT 1"
            : "SELECT id FROM session_message WHERE session_id = ? AND type = 'user'"
              " ORDER BY seq LIMIT 1";
    g_auto(Rows) rows = rows_query(listing->connection, sql, "s", session->locator);
    Step step = {.arena = listing->arena};
    if (rows_next(&rows))
        tables_decode(listing->connection, session, &(Record){.key = rows_string(&rows, 0)}, &step,
                      NULL);
    return step_title(&step);
}

/* A row of `session` is of whichever generation has its messages. */
static void examine_messages(const Listing *listing, Session *session)
{
    if (listing->schema.has_message) {
        g_auto(Rows) last = rows_query(listing->connection,
                                       "SELECT data FROM message WHERE id = (SELECT id FROM message"
                                       " WHERE session_id = ? ORDER BY time_created DESC, id DESC)",
                                       "s", session->locator);
        const Token *info = schema_parse_row(&last, listing->arena);
        session->activity = message_v1_activity(info);
        if (info || last.error)
            return;
    }
    if (!listing->schema.has_session_message)
        return;
    g_auto(Rows) any = rows_query(
        listing->connection, "SELECT 1 FROM session_message WHERE session_id = ? AND " IS_SHOWN,
        "s", session->locator);
    if (!listing->schema.has_message || rows_next(&any))
        session->variant = GENERATION_PREVIEW;
}

static char *dup_column(const Rows *row, Column column)
{
    return g_strdup(rows_string(row, (int)column));
}

static Session *describe(const Listing *listing, const Rows *row, Generation generation,
                         guint64 stamp)
{
    Session *session = session_new(&listing->store->store, rows_string(row, COLUMN_ID), stamp);
    session->variant = (int)generation;
    session->id = dup_column(row, COLUMN_ID);
    session->parent_id = dup_column(row, COLUMN_PARENT);
    session->forked_from = dup_column(row, COLUMN_FORKED_FROM);
    session->directory = dup_column(row, COLUMN_DIRECTORY);
    session->checkout =
        checkouts_find(listing->checkouts, rows_string(row, COLUMN_PROJECT), session->directory);
    session->created = rows_integer(row, COLUMN_CREATED);
    session->updated = rows_integer(row, COLUMN_UPDATED);
    session->archived = rows_integer(row, COLUMN_ARCHIVED) != 0;

    arena_reset(listing->arena);
    if (generation == GENERATION_1)
        examine_messages(listing, session);
    if (!rows_is_null(row, COLUMN_SUSPENDED))
        session->activity = rows_integer(row, COLUMN_SUSPENDED) ? ACTIVITY_RUNNING : ACTIVITY_IDLE;
    session->title = opencode_is_title(rows_bytes(row, COLUMN_TITLE))
                         ? dup_column(row, COLUMN_TITLE)
                         : first_prompt(listing, session);
    return session;
}

static guint64 stamp_of(const Listing *listing, const Rows *row, Generation generation)
{
    gint64 numbers[COLUMN_ROWID - COLUMN_CREATED];
    for (int column = COLUMN_CREATED; column < COLUMN_ROWID; column++)
        numbers[column - COLUMN_CREATED] = rows_integer(row, column);
    guint64 stamp = hash_bytes(generation, numbers, sizeof numbers);
    for (int column = COLUMN_PARENT; column < COLUMN_CREATED; column++) {
        Text value = rows_bytes(row, column);
        stamp = hash_bytes(stamp, value.data, value.length);
    }
    return hash_number(stamp +
                           checkouts_stamp(listing->checkouts, rows_string(row, COLUMN_PROJECT)),
                       side_files_stamp(listing->store->side_files, rows_string(row, COLUMN_ID)));
}

static gboolean has_moved_on(const Listing *listing, Generation generation, const char *id)
{
    return listing->schema.has_message &&
           schema_has_moved_on(listing->connection, &listing->import, generation, id);
}

static gboolean is_in_v2(const Listing *listing, const char *id)
{
    g_auto(Rows) rows =
        rows_query(listing->connection, "SELECT 1 FROM session_v2 WHERE id = ?", "s", id);
    return rows_next(&rows);
}

/* Of a session in both versions. */
static gboolean serves_v1_copy(Listing *listing, const char *id)
{
    if (!has_moved_on(listing, GENERATION_1, id))
        return FALSE;
    if (!has_moved_on(listing, GENERATION_2, id))
        return g_hash_table_add(listing->served_from_v1, g_strdup(id));
    inventory_add_problem(listing->inventory,
                          "session %s went on in both OpenCode 1 and 2: the turns that version 1 "
                          "added are not shown",
                          id);
    return FALSE;
}

/* A delete in version 2 leaves the row of version 1, but takes the counter that both share. */
static gboolean is_live_in_v1(Listing *listing, const Rows *row)
{
    const char *id = rows_string(row, COLUMN_ID);
    if (is_in_v2(listing, id))
        return serves_v1_copy(listing, id);
    if (!listing->import.is_complete)
        return TRUE;
    if (rows_integer(row, COLUMN_CREATED) > listing->import.time)
        return TRUE;
    if (rows_is_null(row, COLUMN_PROGRESS))
        return FALSE;
    gboolean is_live = has_moved_on(listing, GENERATION_1, id);
    listing->unimported += !is_live;
    return is_live;
}

/* No stamp covers a first prompt. */
static gboolean may_have_other_title(const DatabaseStore *store, const Rows *row)
{
    return (store->is_in_doubt || edited_has(store->edited, rows_string(row, COLUMN_ID))) &&
           !opencode_is_title(rows_bytes(row, COLUMN_TITLE));
}

static void list_row(Listing *listing, const Rows *row, Generation generation)
{
    const char *id = rows_string(row, COLUMN_ID);
    if (!id) {
        inventory_add_problem(listing->inventory, "a session has no id");
        return;
    }
    if (generation == GENERATION_2 ? g_hash_table_contains(listing->served_from_v1, id)
                                   : listing->schema.has_session_v2 && !is_live_in_v1(listing, row))
        return;
    guint64 stamp = stamp_of(listing, row, generation);
    if (may_have_other_title(listing->store, row) || !inventory_keep(listing->inventory, id, stamp))
        inventory_add(listing->inventory, describe(listing, row, generation, stamp));
}

/* Its parameters: the rowid to start after, the start of "recent", and the time of the import. */
static char *listing_sql(const Listing *listing, Generation generation)
{
    Connection *connection = listing->connection;
    const Schema *schema = &listing->schema;
    const char *table = schema_session_table(generation);
    const char *progress = schema->has_message ? RECENT_WRITES : "NULL";
    gboolean has_flag = connection_has(connection, table, "time_suspended");
    gboolean was_imported = generation == GENERATION_1 && schema->has_session_v2;
    return g_strdup_printf(
        "SELECT id, project_id, parent_id, %s, directory, title, time_created, time_updated, %s,"
        " %s, %s IS NOT NULL, %s, rowid FROM %s s WHERE rowid > ?1 AND (time_updated > ?3 OR %s)",
        schema_column(connection, table, "fork_session_id"),
        schema_column(connection, table, "time_archived"),
        has_flag ? "time_suspended IS NOT NULL" : "NULL",
        schema_column(connection, table, "revert"), schema->has_sequence ? SEQUENCE : progress,
        table, was_imported ? "id NOT IN (SELECT id FROM session_v2)" : "TRUE");
}

/* Moves `rowid` past the row that follows it. */
static gboolean skip_row(const Listing *listing, Generation generation, gint64 *rowid)
{
    g_autofree char *sql = g_strdup_printf("SELECT rowid FROM %s WHERE rowid > ? ORDER BY rowid",
                                           schema_session_table(generation));
    g_auto(Rows) rows = rows_query(listing->connection, sql, "i", *rowid);
    if (!rows_next(&rows))
        return FALSE;
    *rowid = rows_integer(&rows, 0);
    return TRUE;
}

static gboolean list_table(Listing *listing, Generation generation, GError **error)
{
    g_autofree char *sql = listing_sql(listing, generation);
    for (gint64 rowid = G_MININT64;;) {
        g_auto(Rows) rows = rows_query(listing->connection, sql, "iii", rowid,
                                       timestamp_now() - MS_PER_DAY, listing->import.time);
        for (; rows_next(&rows); rowid = rows_integer(&rows, COLUMN_ROWID))
            list_row(listing, &rows, generation);
        if (error_code(rows.error) != EFBIG || !skip_row(listing, generation, &rowid))
            return rows_finish(&rows, error);
        inventory_add_problem(listing->inventory, "a session's row is %s", rows.error->message);
    }
}

static gboolean list_sessions(DatabaseStore *store, Inventory *inventory, GError **error)
{
    g_autoptr(Snapshot) snapshot = database_snapshot(store->database, error);
    g_autoptr(Checkouts) checkouts = snapshot ? schema_read_checkouts(snapshot, error) : NULL;
    if (!checkouts)
        return FALSE;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Listing listing = {
        store, inventory, snapshot, .checkouts = checkouts, .served_from_v1 = ids, .arena = arena};
    if (!schema_read(snapshot, &listing.schema))
        return error_set(error, EINVAL, "the database has no tables of OpenCode's sessions");
    if (!schema_read_import(snapshot, &listing.import, error) ||
        (listing.schema.has_session && !list_table(&listing, GENERATION_1, error)) ||
        (listing.schema.has_session_v2 && !list_table(&listing, GENERATION_2, error)))
        return FALSE;
    if (listing.unimported)
        inventory_add_problem(inventory,
                              "not shown: %u of the sessions of OpenCode 1, which version 2 either "
                              "deleted or did not import",
                              listing.unimported);
    return TRUE;
}

gboolean tables_list(Store *base, Inventory *inventory, GError **error)
{
    DatabaseStore *store = (DatabaseStore *)base;
    guint64 version = 0;
    if (!database_version(store->database, &version, error)) {
        store->is_listed = FALSE;
        return FALSE;
    }
    gboolean was_written = store->version && version != store->version;
    gboolean was_edited = edited_update(store->edited);
    gboolean is_behind = !store->is_listed || was_written || was_edited || store->is_in_doubt;
    if (!side_files_update(store->side_files) && !is_behind) {
        inventory_keep_rest(inventory);
        return TRUE;
    }
    if (was_written)
        inventory_note_write(inventory);
    store->version = version;
    store->is_listed = list_sessions(store, inventory, error);
    if (!store->is_listed)
        return FALSE;
    store->is_in_doubt = was_written && !was_edited && !inventory_added(inventory)->len;
    edited_clear(store->edited);
    return TRUE;
}
