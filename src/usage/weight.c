/*
 * One pass over every table gives each row to a session or a class. It also lays the rows out as a
 * rebuilt database would have them: the list of free pages knows nothing of half-empty ones.
 */
#include "convofs/usage/weight.h"

#include "convofs/base/database.h"
#include "table.h"

#define BATCH_US (50 * G_TIME_SPAN_MILLISECOND)
/* The layout leaves out the upper levels of trees, so smaller gaps alone prove nothing. */
#define DOUBT_SHARE 32
#define DOUBT_PAGES 8

typedef struct {
    const Weighing *weighing;
    Weight *weight;
    Database *database;
    GArray *rules;
    GPtrArray *tables; /* of names */
    gint64 page_size;
    gint64 packed;
} Scales;

/* The way through one table. */
typedef struct {
    Scales *scales;
    Table table;
    char *query;
    char *classifier; /* SQL that gives the number of a row's rule; NULL where there are none */
    gint64 next_rowid;
    gboolean is_done;
    Packing packing;
    gint64 index_bytes;

    /* A session's rows mostly come together. */
    GString *last_owner;
    const Entry *entry;
    const RowClass *class;
} Pass;

static void scales_clear(Scales *scales)
{
    database_free(scales->database);
    g_array_unref(scales->rules);
    g_ptr_array_unref(scales->tables);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scales, scales_clear)

static void pass_clear(Pass *pass)
{
    table_clear(&pass->table);
    sqlite3_free(pass->query);
    sqlite3_free(pass->classifier);
    g_string_free(pass->last_owner, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static const RowClass *classify(const Pass *pass, Rows *row)
{
    if (!pass->classifier || !pass->table.has_rowid)
        return NULL;
    g_auto(Rows) rule =
        rows_query(row->connection, pass->classifier, "i", rows_integer(row, TABLE_ROWID));
    if (rows_next(&rule) && !rows_is_null(&rule, 0))
        return g_array_index(pass->scales->rules, RowRule, rows_integer(&rule, 0)).class;
    rows_finish(&rule, &row->error);
    return NULL;
}

static void identify(Pass *pass, Rows *row)
{
    Text owner = rows_bytes(row, TABLE_OWNER);
    if (owner.length && text_is(owner, pass->last_owner->str))
        return;
    text_append(g_string_truncate(pass->last_owner, 0), owner);
    pass->entry = owners_find(pass->scales->weighing->owners, owner);
    pass->class = pass->entry ? NULL : classify(pass, row);
}

static Share *share_of(const Pass *pass)
{
    const Weight *weight = pass->scales->weight;
    GHashTable *shares = pass->entry ? weight->by_session : weight->by_class;
    Share *share =
        g_hash_table_lookup(shares, pass->entry ? (gconstpointer)&pass->entry->key : pass->class);
    if (!share) {
        share = g_new(Share, 1);
        *share = (Share){.key = pass->entry ? pass->entry->key : 0};
        g_hash_table_insert(shares, pass->entry ? &share->key : (gpointer)pass->class, share);
    }
    return share;
}

static gboolean is_spared(const RowClass *class, Sparing sparing)
{
    return sparing == SPARE_ALL || (sparing == SPARE_RESTORABLE && class->may_be_restored_to);
}

static void add_row(Pass *pass, Rows *row)
{
    const Weighing *weighing = pass->scales->weighing;
    Weight *weight = pass->scales->weight;
    Orphan place = {pass->table.name, pass->table.has_rowid ? rows_integer(row, TABLE_ROWID) : 0};
    identify(pass, row);
    RowSize size = table_size_row(&pass->table, row);
    share_of(pass)->bytes += size.record;
    weight->rows += size.record;
    gboolean is_orphan = pass->class && pass->class->is_orphan;
    if (is_orphan && !is_spared(pass->class, weighing->sparing)) {
        weight->orphaned += size.record;
        if (weighing->orphans)
            g_array_append_val(weighing->orphans, place);
        return;
    }
    weight->spared += is_orphan ? size.record : 0;
    pass->scales->packed += packing_add(&pass->packing, place.rowid, size.record);
    pass->index_bytes += size.index_entries;
}

static gboolean run_batch(Pass *pass, GError **error)
{
    g_autoptr(Snapshot) snapshot = database_snapshot(pass->scales->database, error);
    if (!snapshot)
        return FALSE;
    gint64 deadline = g_get_monotonic_time() + BATCH_US;
    g_auto(Rows) rows = rows_query(snapshot, pass->query, "i", pass->next_rowid);
    while (!(pass->is_done = !rows_next(&rows))) {
        pass->next_rowid = rows_integer(&rows, TABLE_ROWID);
        if (pass->table.has_rowid && g_get_monotonic_time() > deadline)
            break;
        add_row(pass, &rows);
    }
    table_pause(&pass->table);
    return rows_finish(&rows, error);
}

static const char *owner_column(Connection *connection, const char *table, const char *const *names)
{
    while (*names && !connection_has(connection, table, *names))
        names++;
    return *names ? *names : "NULL";
}

/* Then something that we do not know may depend on any row. */
static gboolean has_trigger(Connection *connection)
{
    g_auto(Rows) rows =
        rows_query(connection, "SELECT 1 FROM sqlite_schema WHERE type = 'trigger'", "");
    return rows_next(&rows) || rows.error;
}

static gboolean begin_pass(Pass *pass, const char *name, GError **error)
{
    const Scales *scales = pass->scales;
    g_autoptr(Snapshot) snapshot = database_snapshot(scales->database, error);
    if (!snapshot || !table_read(&pass->table, snapshot, name, error))
        return FALSE;
    const char *owner = NULL;
    g_autoptr(GString) cases = g_string_new(NULL);
    for (guint i = 0; i < scales->rules->len; i++) {
        const RowRule *rule = &g_array_index(scales->rules, RowRule, i);
        if (!g_str_equal(rule->table, name) || (rule->class->is_orphan && has_trigger(snapshot)))
            continue;
        g_string_append_printf(cases, " WHEN %s THEN %u", rule->where, i);
        owner = owner ? owner : rule->owner;
    }
    if (cases->len)
        pass->classifier = sqlite3_mprintf(
            "SELECT CASE%s END FROM \"%w\" subject WHERE _rowid_ = ?", cases->str, name);
    owner = owner ? owner : owner_column(snapshot, name, scales->weighing->conventions->owners);
    pass->query = table_query(&pass->table, owner);
    return TRUE;
}

static gboolean weigh_table(Scales *scales, const char *name, GError **error)
{
    g_auto(Pass) pass = {.scales = scales,
                         .next_rowid = G_MININT64,
                         .packing = packing_start(scales->page_size),
                         .last_owner = g_string_new(NULL)};
    if (!begin_pass(&pass, name, error))
        return FALSE;
    while (!pass.is_done) {
        if (!interrupt_check(scales->weighing->interrupt, error) || !run_batch(&pass, error))
            return FALSE;
    }
    /* An index has a root, and once it outgrows that, a last leaf that is not full. */
    gint64 roots = scales->page_size * pass.table.indexes;
    scales->packed += pass.packing.room + roots + pass.index_bytes + MIN(roots, pass.index_bytes);
    return TRUE;
}

static gboolean read_layout(Scales *scales, GError **error)
{
    const Store *store = scales->weighing->store;
    g_autoptr(Snapshot) snapshot = database_snapshot(scales->database, error);
    if (!snapshot ||
        (store->source->classify_rows && g_str_equal(store->path, scales->weighing->path) &&
         !store->source->classify_rows(snapshot, scales->rules, error)))
        return FALSE;
    g_auto(Rows) pages = rows_query(
        snapshot, "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count", "");
    if (!rows_next(&pages))
        return rows_finish(&pages, error);
    scales->page_size = rows_integer(&pages, 0);
    scales->weight->free = rows_integer(&pages, 2) * scales->page_size;
    scales->weight->pages = rows_integer(&pages, 1) * scales->page_size;
    scales->weight->used = scales->weight->pages - scales->weight->free;

    g_auto(Rows) tables =
        rows_query(snapshot,
                   "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
                   " UNION SELECT 'sqlite_master'",
                   "");
    while (rows_next(&tables))
        g_ptr_array_add(scales->tables, g_strdup(rows_string(&tables, 0)));
    return rows_finish(&tables, error);
}

Weight *weight_take(const Weighing *weighing, GError **error)
{
    g_autoptr(Weight) weight = g_atomic_rc_box_new0(Weight);
    weight->by_session = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    weight->by_class = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_auto(Scales) scales = {
        .weighing = weighing,
        .weight = weight,
        .database = database_new(weighing->path),
        .rules = row_rules_new(),
        .tables = g_ptr_array_new_with_free_func(g_free),
    };
    if (!read_layout(&scales, error))
        return NULL;
    for (guint i = 0; i < scales.tables->len; i++) {
        if (!weigh_table(&scales, scales.tables->pdata[i], error))
            return NULL;
    }
    gint64 gaps = MAX(weight->used - weight->orphaned - scales.packed, 0);
    if (weight->free || weight->orphaned ||
        gaps > MAX(scales.packed / DOUBT_SHARE, scales.page_size * DOUBT_PAGES))
        weight->free += gaps;
    weight->used -= gaps;
    return g_steal_pointer(&weight);
}

Weight *weight_ref(Weight *weight)
{
    return g_atomic_rc_box_acquire(weight);
}

static void weight_clear(gpointer data)
{
    Weight *weight = data;
    g_hash_table_unref(weight->by_session);
    g_hash_table_unref(weight->by_class);
}

void weight_unref(Weight *weight)
{
    g_atomic_rc_box_release_full(weight, weight_clear);
}

gint64 weight_free_on_disk(const Weight *weight, const char *path)
{
    return weight->free + MAX(database_size(path) - weight->pages, 0);
}
