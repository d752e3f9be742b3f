#include "threads.h"

#include "convofs/base/error.h"
#include "convofs/base/hash.h"

/* Forks of forks; past this many, earlier history counts as missing. */
#define MAX_ANCESTORS 256

struct Threads {
    GMutex lock;           /* held to replace the tables, and by other threads to read them */
    GHashTable *by_path;   /* owns the Rollouts; the other tables borrow them and their strings */
    GHashTable *by_id;     /* the best file of each rollout */
    GHashTable *by_thread; /* GPtrArrays of those */
};

static GHashTable *table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_table_string, g_str_equal, NULL, free_value);
}

static void set_tables(Threads *threads, GHashTable *by_path, GHashTable *by_id,
                       GHashTable *by_thread)
{
    g_autoptr(GHashTable) old_by_path = threads->by_path;
    g_autoptr(GHashTable) old_by_id = threads->by_id;
    g_autoptr(GHashTable) old_by_thread = threads->by_thread;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    threads->by_path = by_path;
    threads->by_id = by_id;
    threads->by_thread = by_thread;
}

Threads *threads_new(void)
{
    Threads *threads = g_new0(Threads, 1);
    g_mutex_init(&threads->lock);
    set_tables(threads, table_new(NULL), table_new(NULL), table_new(NULL));
    return threads;
}

void threads_free(Threads *threads)
{
    set_tables(threads, NULL, NULL, NULL);
    g_mutex_clear(&threads->lock);
    g_free(threads);
}

static Rollout *probe_if_changed(const FileEntry *file, Inventory *inventory)
{
    const Rollout *known = inventory_keep_finding(inventory, file->path, file->stamp);
    if (known)
        return rollout_ref(known);
    g_autoptr(GError) error = NULL;
    Rollout *rollout = rollout_probe(file, &error);
    if (rollout)
        inventory_add_finding(inventory, rollout_ref(rollout));
    else if (error_code(error) != ENOENT)
        inventory_add_problem(inventory, "%s: %s", file->relative, error->message);
    return rollout;
}

/* Codex unpacks a file to write to it, so a plain file is never behind its compressed twin. */
static gboolean is_better_copy(const Rollout *a, const Rollout *b)
{
    if (a->compressed != b->compressed)
        return b->compressed;
    if (a->updated != b->updated)
        return a->updated > b->updated;
    return a->size != b->size ? a->size > b->size : strcmp(a->path, b->path) > 0;
}

static void keep_best_copy(GHashTable *by_id, Rollout *rollout, Inventory *inventory)
{
    Rollout *other = g_hash_table_lookup(by_id, rollout->id);
    Rollout *best = !other || is_better_copy(rollout, other) ? rollout : other;
    g_hash_table_replace(by_id, best->id, best);
    if (other && other->compressed == rollout->compressed && other->size != rollout->size)
        inventory_add_problem(inventory, "%s: not shown, as %s is a later copy of that session",
                              (best == other ? rollout : other)->path, best->path);
}

static int compare_age(gconstpointer left, gconstpointer right)
{
    const Rollout *a = *(Rollout *const *)left;
    const Rollout *b = *(Rollout *const *)right;
    if (rollout_is_revert(a) != rollout_is_revert(b))
        return rollout_is_revert(a) - rollout_is_revert(b);
    if (a->created != b->created)
        return a->created < b->created ? -1 : 1;
    return strcmp(a->id, b->id);
}

static GHashTable *group_by_thread(GHashTable *by_id)
{
    GHashTable *by_thread = table_new((GDestroyNotify)g_ptr_array_unref);
    GHashTableIter iterator;
    gpointer value = NULL;
    g_hash_table_iter_init(&iterator, by_id);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        Rollout *rollout = value;
        GPtrArray *rollouts = g_hash_table_lookup(by_thread, rollout->thread_id);
        if (!rollouts) {
            rollouts = g_ptr_array_new();
            g_hash_table_insert(by_thread, rollout->thread_id, rollouts);
        }
        g_ptr_array_add(rollouts, rollout);
        g_ptr_array_sort(rollouts, compare_age);
    }
    return by_thread;
}

void threads_update(Threads *threads, const FileSet *files, Inventory *inventory)
{
    GHashTable *by_path = table_new((GDestroyNotify)rollout_unref);
    GHashTable *by_id = table_new(NULL);
    GHashTableIter iterator;
    gpointer value = NULL;
    g_hash_table_iter_init(&iterator, fileset_entries(files));
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        const FileEntry *file = value;
        if (g_str_equal(file->relative, NAMES_FILE))
            continue;
        Rollout *rollout = probe_if_changed(file, inventory);
        if (rollout)
            g_hash_table_insert(by_path, rollout->path, rollout);
        if (rollout && rollout->thread_id)
            keep_best_copy(by_id, rollout, inventory);
    }
    set_tables(threads, by_path, by_id, group_by_thread(by_id));
}

GHashTable *threads_all(const Threads *threads)
{
    return threads->by_thread;
}

static Rollout *base_of(const Threads *threads, const Rollout *rollout)
{
    return rollout->base_id ? g_hash_table_lookup(threads->by_id, rollout->base_id) : NULL;
}

static Segment *find_segment(const GArray *segments, const Rollout *rollout)
{
    for (guint i = segments->len; i-- > 0;) {
        if (g_array_index(segments, Segment, i).rollout == rollout)
            return &g_array_index(segments, Segment, i);
    }
    return NULL;
}

/* Ordinals run on from a base to its fork, so a cut can also fall before a rollout's first line. */
static Cut cut_in_base(const Rollout *rollout, Cut cut)
{
    return cut.ordinal < rollout->base_cut.ordinal ? cut : rollout->base_cut;
}

/* Appends one of the thread's own rollouts, after those of its ancestors that are not there yet. */
static void add_with_ancestors(const Threads *threads, GArray *segments, const Rollout *rollout)
{
    guint start = segments->len;
    Cut cut = CUT_NOTHING;
    for (; rollout && segments->len - start <= MAX_ANCESTORS; rollout = base_of(threads, rollout)) {
        Segment *known = find_segment(segments, rollout);
        if (known) {
            known->shown = cut.ordinal >= known->shown.ordinal ? cut : known->shown;
            return;
        }
        Segment segment = {.rollout = rollout_ref(rollout), .shown = cut, .live = CUT_EVERYTHING};
        g_array_insert_val(segments, start, segment);
        cut = cut_in_base(rollout, cut);
    }
}

/* A base comes before its fork, so a link that leads forwards is part of a cycle. */
static void mark_live(const Threads *threads, const GArray *segments, const Rollout *current)
{
    Cut cut = CUT_NOTHING;
    for (Segment *segment = find_segment(segments, current), *base; segment; segment = base) {
        segment->live = cut;
        cut = cut_in_base(segment->rollout, cut);
        base = find_segment(segments, base_of(threads, segment->rollout));
        if (base && base >= segment)
            base = NULL;
        segment->lacks_base = !base && segment->rollout->base_id;
    }
}

static void segment_clear(gpointer segment)
{
    rollout_unref(((Segment *)segment)->rollout);
}

GArray *threads_lineage(Threads *threads, const char *thread_id)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_array_set_clear_func(segments, segment_clear);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    const GPtrArray *rollouts = g_hash_table_lookup(threads->by_thread, thread_id);
    if (!rollouts)
        return segments;
    for (guint i = 0; i < rollouts->len; i++)
        add_with_ancestors(threads, segments, rollouts->pdata[i]);
    mark_live(threads, segments, rollouts->pdata[rollouts->len - 1]);
    return segments;
}

typedef gboolean (*RolloutTest)(const Threads *threads, const Rollout *rollout, const char *id);

static int compare_paths(gconstpointer left, gconstpointer right)
{
    return strcmp((*(Rollout *const *)left)->path, (*(Rollout *const *)right)->path);
}

/* The tables can be a moment behind our own deletions. */
static GPtrArray *select_files(Threads *threads, RolloutTest test, const char *id)
{
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)rollout_unref);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, threads->by_path);
    for (gpointer value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const Rollout *rollout = value;
        if (rollout->thread_id && test(threads, rollout, id) &&
            g_file_test(rollout->path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(files, rollout_ref(rollout));
    }
    g_ptr_array_sort(files, compare_paths);
    return files;
}

static gboolean is_of_thread(const Threads *threads G_GNUC_UNUSED, const Rollout *rollout,
                             const char *id)
{
    return g_str_equal(rollout->thread_id, id);
}

static gboolean has_id(const Threads *threads G_GNUC_UNUSED, const Rollout *rollout, const char *id)
{
    return g_str_equal(rollout->id, id);
}

static gboolean depends_on(const Threads *threads, const Rollout *rollout, const char *id)
{
    const Rollout *base = rollout;
    for (int i = 0; base && base->cited_id && i < MAX_ANCESTORS; i++) {
        base = g_hash_table_lookup(threads->by_id, base->cited_id);
        if (base && is_of_thread(threads, base, id))
            return !is_of_thread(threads, rollout, id);
    }
    return FALSE;
}

GPtrArray *threads_files(Threads *threads, const char *thread_id)
{
    return select_files(threads, is_of_thread, thread_id);
}

GPtrArray *threads_dependents(Threads *threads, const char *thread_id)
{
    return select_files(threads, depends_on, thread_id);
}

GPtrArray *threads_files_of_rollout(Threads *threads, const char *rollout_id)
{
    return select_files(threads, has_id, rollout_id);
}
