#include "search.h"

#include "convofs/base/error.h"
#include "convofs/base/timestamp.h"

static void target_clear(gpointer data)
{
    Target *target = data;
    g_clear_pointer(&target->scan, scanner_free);
    g_clear_pointer(&target->waiting, g_array_unref);
    g_clear_pointer(&target->skips, g_array_unref);
}

static Target *target_at(const Search *search, guint index)
{
    return &g_array_index(search->targets, Target, index);
}

const Target *search_target(const Search *search, guint index)
{
    return target_at(search, index);
}

static const Seat *seat_at(const Search *search, guint index)
{
    return &g_array_index(search->roster->seats, Seat, index);
}

guint search_position(const Search *search, const Target *target)
{
    return (guint)(target->seat - seat_at(search, 0));
}

/* The terms that may be in the session's title or conversation. */
static TermSet possible_in(const Search *search, const Seat *seat)
{
    return search->possible && seat->is_member ? search->possible[seat->number]
                                               : terms_all(search->sought.terms);
}

static gboolean has_untaken(const Search *search)
{
    return search->untaken < search->roster->seats->len;
}

static void pass_ruled_out(Search *search)
{
    const TermSet all = terms_all(search->sought.terms);
    while (!search->sought.query.tools && has_untaken(search) &&
           possible_in(search, seat_at(search, search->untaken)) != all)
        search->passed_messages += seat_at(search, search->untaken++)->messages;
}

Search *search_new(guint serial, const Query *query, Catalog *catalog, Index *index,
                   const char *mountpoint, const Search *earlier)
{
    Search *search = g_atomic_rc_box_new0(Search);
    search->serial = serial;
    search->sought = (Sought){*query, terms_new(query), timestamp_now(), catalog, index};
    g_autoptr(Matrix) matrix = index ? index_matrix(index) : NULL;
    search->roster = roster_for(catalog, query->reach, matrix, earlier ? earlier->roster : NULL);
    if (matrix && query->reach.kind != REACH_SESSION)
        search->possible = matrix_test(matrix, search->sought.terms);
    pass_ruled_out(search);
    search->mountpoint = mountpoint;
    /* What could not even be listed might have belonged to any workspace. */
    search->store_problems = g_ptr_array_new_with_free_func(g_free);
    if (query->reach.kind != REACH_SESSION)
        catalog_collect_problems(catalog, search->store_problems);
    search->targets = g_array_sized_new(FALSE, FALSE, sizeof(Target), search->roster->seats->len);
    g_array_set_clear_func(search->targets, target_clear);
    search->batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    search->wants = g_array_new(FALSE, FALSE, sizeof(guint64));
    search->spool = spool_start();
    g_mutex_init(&search->lock);
    g_mutex_init(&search->sizing);
    g_cond_init(&search->progressed);
    return search;
}

Search *search_ref(Search *search)
{
    return g_atomic_rc_box_acquire(search);
}

static void search_clear(gpointer data)
{
    Search *search = data;
    for (ResultListing listing = 0; listing < LISTING_COUNT; listing++)
        g_clear_pointer(&search->offsets[listing], g_array_unref);
    g_cond_clear(&search->progressed);
    g_mutex_clear(&search->sizing);
    g_mutex_clear(&search->lock);
    spool_clear(&search->spool);
    g_clear_error(&search->failure);
    g_array_unref(search->wants);
    g_array_unref(search->batches);
    g_queue_clear(&search->paused);
    g_array_unref(search->targets);
    g_ptr_array_unref(search->store_problems);
    g_free(search->possible);
    roster_unref(search->roster);
    terms_free(search->sought.terms);
}

void search_unref(Search *search)
{
    g_atomic_rc_box_release_full(search, search_clear);
}

guint search_serial(const Search *search)
{
    return search->serial;
}

const Query *search_query(const Search *search)
{
    return &search->sought.query;
}

guint64 hits_for_page(guint page)
{
    return page == EVERY_PAGE ? G_MAXUINT64 : (guint64)page * HITS_PER_PAGE + 1;
}

static gboolean has_hits(const Search *search, guint64 count)
{
    return search->ordered_hits >= count ||
           (search->frontier == search->targets->len && !has_untaken(search));
}

gboolean search_is_ready(Search *search, guint page)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    return has_hits(search, hits_for_page(page));
}

static Target *add_target(Search *search)
{
    if (!has_untaken(search))
        return NULL;
    Target target = {.seat = seat_at(search, search->untaken++),
                     .passed_messages = search->passed_messages};
    g_array_append_val(search->targets, target);
    pass_ruled_out(search);
    return target_at(search, search->targets->len - 1);
}

Target *search_take(Search *search)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    guint64 wanted = 0;
    for (guint i = 0; i < search->wants->len; i++)
        wanted = MAX(wanted, g_array_index(search->wants, guint64, i));
    if (search->failure || has_hits(search, wanted))
        return NULL;
    /* With enough hits further on, all that is missing is what comes before them. */
    const Target *paused = g_queue_peek_head(&search->paused);
    if (search->found_hits >= wanted && paused != target_at(search, search->frontier))
        return NULL;
    return paused ? g_queue_pop_head(&search->paused) : add_target(search);
}

static void put_in_order(Search *search, Target *target)
{
    for (guint i = 0; target->has_all_terms && target->waiting && i < target->waiting->len; i++) {
        Batch batch = g_array_index(target->waiting, Batch, i);
        batch.first = search->ordered_hits;
        search->ordered_hits += batch.count;
        g_array_append_val(search->batches, batch);
    }
    if (target->has_all_terms || target->is_done)
        g_clear_pointer(&target->waiting, g_array_unref);
}

static void advance(Search *search)
{
    for (; search->frontier < search->targets->len; search->frontier++) {
        Target *target = target_at(search, search->frontier);
        put_in_order(search, target);
        if (!target->is_done)
            break;
    }
}

static gboolean keep_hits(Search *search, Target *target, const Bench *bench, GError **error)
{
    Batch batch = {.target = (guint)(target - target_at(search, 0)), .count = bench->hit_count};
    if (!batch.count)
        return TRUE;
    if (!spool_add(&search->spool, text_of_buffer(bench->hits), &batch.span, error))
        return FALSE;
    if (!target->waiting)
        target->waiting = g_array_new(FALSE, FALSE, sizeof(Batch));
    g_array_append_val(target->waiting, batch);
    return TRUE;
}

static void keep_progress(Search *search, Target *target, Bench *bench)
{
    const ScanProgress *progress = scanner_progress(target->scan);
    guint64 counted = target->has_all_terms ? target->hits : 0;
    target->hits += bench->hit_count;
    target->has_all_terms = progress->found == terms_all(search->sought.terms);
    target->messages = progress->messages;
    target->is_done = progress->is_done;
    search->found_hits += target->has_all_terms ? target->hits - counted : 0;
    for (guint i = 0; i < bench->skips->len; i++) {
        Skip *skip = &g_array_index(bench->skips, Skip, i);
        if (!target->skips)
            target->skips = skips_new();
        g_array_append_vals(target->skips, &(Skip){skip->message, g_steal_pointer(&skip->text)}, 1);
    }
}

static int compare_addresses(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    return (a > b) - (a < b);
}

static gboolean is_any_wait_over(const Search *search)
{
    for (guint i = 0; i < search->wants->len; i++) {
        if (search->failure || has_hits(search, g_array_index(search->wants, guint64, i)))
            return TRUE;
    }
    return FALSE;
}

void search_work(Search *search, Target *target, Bench *bench)
{
    if (!target->scan)
        target->scan =
            scanner_new(&search->sought, target->seat, !possible_in(search, target->seat));
    const ScanProgress before = *scanner_progress(target->scan);
    g_autoptr(GError) failure = NULL;
    gboolean ok = scanner_slice(target->scan, bench, &failure);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    if (ok && keep_hits(search, target, bench, &failure))
        keep_progress(search, target, bench);
    else
        scanner_rewind(target->scan, &before);
    if (failure && !search->failure)
        search->failure = g_steal_pointer(&failure);
    if (target->is_done)
        g_clear_pointer(&target->scan, scanner_free);
    else
        g_queue_insert_sorted(&search->paused, target, compare_addresses, NULL);
    advance(search);
    if (is_any_wait_over(search))
        g_cond_broadcast(&search->progressed);
}

void search_begin_wait(Search *search, guint page)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    guint64 wanted = hits_for_page(page);
    if (!search->wants->len)
        g_clear_error(&search->failure);
    g_array_append_val(search->wants, wanted);
}

gboolean search_end_wait(Search *search, guint page, const Interrupt *interrupt, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    guint64 wanted = hits_for_page(page);
    gboolean is_wanted = TRUE;
    while (!has_hits(search, wanted) && !search->failure &&
           (is_wanted = interrupt_check(interrupt, error)))
        g_cond_wait_until(&search->progressed, &search->lock,
                          g_get_monotonic_time() + INTERRUPT_POLL_US);
    guint index = 0;
    while (g_array_index(search->wants, guint64, index) != wanted)
        index++;
    g_array_remove_index_fast(search->wants, index);
    return is_wanted && (has_hits(search, wanted) || error_pass(error, search->failure));
}

char *search_describe(Search *search)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    if (!search->wants->len && !search->failure)
        return NULL;
    g_autofree char *state =
        search->failure
            ? g_strconcat("failed: ", search->failure->message, NULL)
            : g_strdup_printf("running, %u of %u sessions, %" G_GUINT64_FORMAT " hits",
                              search->untaken - (search->targets->len - search->frontier),
                              search->roster->seats->len, search->found_hits);
    g_autofree char *line = g_strdup_printf("'%s': %s", search->sought.query.text, state);
    return text_printable(line);
}

gboolean search_read_batch(Search *search, guint index, Batch *batch, Arena *arena, Text *hits,
                           GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    if (index >= search->batches->len)
        return FALSE;
    *batch = g_array_index(search->batches, Batch, index);
    return spool_read(&search->spool, batch->span, arena, hits, error);
}

guint search_batch_of(Search *search, guint64 hit)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    guint low = 0;
    for (guint high = search->batches->len; low < high;) {
        guint middle = low + (high - low) / 2;
        const Batch *batch = &g_array_index(search->batches, Batch, middle);
        if (batch->first + batch->count <= hit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
