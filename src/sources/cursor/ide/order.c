/*
 * A chat's list of headers is its order, and usually names every stored bubble, so that outlining
 * reads keys alone. A bubble that the list leaves out is a stray, and is one of three things:
 *
 *  - Undone: rewound, edited or retried. It goes before the first prompt that is later than it,
 *    which is where it was, so no reply is split and earlier messages keep their numbers.
 *  - Ahead of its header, in a running chat. It goes last, and is open.
 *  - Live, where the list is lost or cut short. It goes last, in order of time.
 */
#include "order.h"

#include "bubble.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"
#include "record.h"

/* What placing a stray needs from a bubble's value. */
typedef struct {
    guint64 stamp;
    gint64 time;
    gboolean is_prompt;
    gboolean is_absent;
} Facts;

typedef struct {
    Memo memo;
    GHashTable *facts; /* a set of Facts, by stamp */
} OrderMemo;

typedef struct {
    Record record;
    gint64 age; /* the order of writing: a rowid, or an index among the embedded */
    gint64 time;
    gboolean is_listed;
    Role role; /* as its header says */
} Item;

typedef struct {
    Composer *composer;
    Outline *outline;
    Arena *scratch;
    GHashTable *stored; /* bubble id -> Item */
    GPtrArray *listed;  /* of Item, in order */
    GPtrArray *strays;  /* of Item */
    const Item *prompt; /* the latest listed */
    gboolean is_whole;
    gboolean is_running;
} Order;

static void order_clear(Order *order)
{
    g_ptr_array_unref(order->strays);
    g_ptr_array_unref(order->listed);
    g_hash_table_unref(order->stored);
    arena_free(order->scratch);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)

static Item *item_new(Order *order, Record record, gint64 age)
{
    Item *item = arena_alloc(order->composer->arena, sizeof *item);
    *item = (Item){.record = record, .age = age};
    return item;
}

static Item *embedded_item(Order *order, guint index)
{
    const Token *bubble = order->composer->embedded->pdata[index];
    Text body = token_raw(bubble);
    Text call = token_raw(composer_call(order->composer, bubble));
    guint64 stamp = hash_bytes(hash_bytes(0, body.data, body.length), call.data, call.length);
    return item_new(order, (Record){.kind = RECORD_EMBEDDED, .span.offset = index, .stamp = stamp},
                    index);
}

static gpointer id_of(Order *order, const Token *bubble_or_header)
{
    return (gpointer)token_text(order->composer->arena, token_get(bubble_or_header, "bubbleId"))
        .data;
}

static void collect_embedded(Order *order)
{
    Composer *composer = order->composer;
    for (guint i = 0; i < composer->embedded->len; i++) {
        const Token *bubble = composer->embedded->pdata[i];
        gpointer id = i < composer->ordered
                          ? id_of(order, bubble)
                          : (gpointer)token_text(composer->arena, token_key(bubble)).data;
        g_hash_table_insert(order->stored, id, embedded_item(order, i));
    }
}

static gboolean collect_rows(Order *order, GError **error)
{
    Composer *composer = order->composer;
    if (!composer->connection)
        return TRUE;
    Text prefix = text_printf(composer->arena, BUBBLE_PREFIX "%s:", composer->id);
    g_auto(Rows) rows =
        rows_query(composer->connection,
                   "SELECT key, rowid FROM cursorDiskKV WHERE " KEY_HAS_PREFIX, "t", prefix);
    while (rows_next(&rows)) {
        Text key = text_copy(composer->arena, rows_bytes(&rows, 0));
        gint64 rowid = rows_integer(&rows, 1);
        Record record = {.key = key.data, .stamp = hash_bytes(rowid, key.data, key.length)};
        /* Cleaned, as the id in its header will be. */
        Text id = text_clean(composer->arena, text_skip(key, MIN(prefix.length, key.length)));
        g_hash_table_insert(order->stored, (gpointer)id.data, item_new(order, record, rowid));
    }
    return rows_finish(&rows, error);
}

/* Takes `item`, or where that is NULL the stored bubble that `header` names, as the next. */
static void list_item(Order *order, const Token *header, Item *item)
{
    const char *id = id_of(order, header);
    Item *stored = g_hash_table_lookup(order->stored, id);
    if (!item && stored && stored->is_listed)
        return;
    if (stored)
        stored->is_listed = TRUE;
    item = item ? item : stored;
    if (!item) {
        Text key =
            text_printf(order->composer->arena, BUBBLE_PREFIX "%s:%s", order->composer->id, id);
        item = item_new(order, (Record){.kind = RECORD_GAP, .key = key.data}, 0);
    }
    item->role = bubble_role(header);
    item->record.span.length = item->role;
    if (item->role == ROLE_USER)
        order->prompt = item;
    else if (order->prompt && order->prompt->record.kind == item->record.kind)
        item->record.partner = (Span){order->prompt->age, 1};
    g_ptr_array_add(order->listed, item);
}

static gboolean collect_listed(Order *order, GError **error)
{
    Composer *composer = order->composer;
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    if (!composer_headers(composer, headers, &order->is_whole, error))
        return FALSE;
    for (guint i = 0; i < headers->len; i++)
        list_item(order, headers->pdata[i], NULL);
    for (guint i = 0; !headers->len && i < composer->ordered; i++)
        list_item(order, composer->embedded->pdata[i], embedded_item(order, i));
    return TRUE;
}

static void memo_free(Memo *memo)
{
    g_hash_table_unref(((OrderMemo *)memo)->facts);
    g_free(memo);
}

static OrderMemo *memo_of(Outline *outline)
{
    if (!outline->memo) {
        OrderMemo *memo = g_new0(OrderMemo, 1);
        memo->memo.free = memo_free;
        memo->facts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        outline_set_memo(outline, &memo->memo);
    }
    return (OrderMemo *)outline->memo;
}

/* Reads each version of a bubble once. One that is damaged is left for decoding to report. */
static const Facts *facts_of(Order *order, const Item *item, GError **error)
{
    OrderMemo *memo = memo_of(order->outline);
    const Facts *known = g_hash_table_lookup(memo->facts, &item->record.stamp);
    if (known)
        return known;
    arena_reset(order->scratch);
    const Token *bubble = NULL;
    g_autoptr(GError) failure = NULL;
    if (!record_bubble(order->composer->connection, order->composer, &item->record, order->scratch,
                       &bubble, &failure) &&
        !error_is_bad_record(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    Facts *facts = g_new(Facts, 1);
    *facts = (Facts){item->record.stamp, bubble_time(bubble), bubble_is_prompt(bubble),
                     !bubble && !failure};
    g_hash_table_add(memo->facts, facts);
    memo->memo.cost += 3 * sizeof *facts;
    return facts;
}

static int compare_ages(gconstpointer left, gconstpointer right)
{
    const Item *a = *(Item *const *)left;
    const Item *b = *(Item *const *)right;
    return (a->age > b->age) - (a->age < b->age);
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const Item *a = *(Item *const *)left;
    const Item *b = *(Item *const *)right;
    return (a->time > b->time) - (a->time < b->time);
}

/* Sorts by time, then by age. A stray with no time has that of the one written before it. */
static gboolean collect_strays(Order *order, GError **error)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, order->stored);
    for (Item *item; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&item);) {
        if (item->is_listed)
            continue;
        const Facts *facts = facts_of(order, item, error);
        if (!facts)
            return FALSE;
        item->time = facts->time;
        if (!facts->is_absent)
            g_ptr_array_add(order->strays, item);
    }
    g_ptr_array_sort(order->strays, compare_ages);
    Item **strays = (Item **)order->strays->pdata;
    for (guint i = 1; i < order->strays->len; i++)
        strays[i]->time = strays[i]->time ? strays[i]->time : strays[i - 1]->time;
    g_ptr_array_sort(order->strays, compare_times);
    return TRUE;
}

/* The age of the latest write that the list is known to have followed. */
static gboolean age_of_list(Order *order, gint64 *age, GError **error)
{
    g_auto(Rows) rows =
        rows_query(order->composer->connection,
                   "SELECT rowid FROM cursorDiskKV WHERE key = '" COMPOSER_PREFIX "' || ?", "s",
                   order->composer->id);
    *age = rows_next(&rows) ? rows_integer(&rows, 0) : 0;
    return rows_finish(&rows, error);
}

/* Moves the strays that are not undone to the end of the list. */
static gboolean adopt_strays(Order *order, GError **error)
{
    /* A running chat's newest chunk may only be late. */
    gboolean is_lost = !order->listed->len || (!order->is_whole && !order->is_running);
    gint64 list_age = G_MAXINT64;
    if (order->is_running && !is_lost && !age_of_list(order, &list_age, error))
        return FALSE;
    guint undone = 0;
    for (guint i = 0; i < order->strays->len; i++) {
        Item *stray = order->strays->pdata[i];
        if (stray->age > list_age)
            stray->record.kind |= RECORD_OPEN;
        stray->record.undone = !is_lost && stray->age <= list_age;
        if (stray->record.undone)
            order->strays->pdata[undone++] = stray;
        else
            g_ptr_array_add(order->listed, stray);
    }
    g_ptr_array_set_size(order->strays, (int)undone);
    return TRUE;
}

/* The last listed bubble may be streaming, and a header in the last reply may be early. */
static void open_last_reply(Order *order)
{
    gboolean is_last = TRUE;
    for (guint i = order->listed->len; i-- > 0;) {
        Item *item = order->listed->pdata[i];
        gboolean is_stored = record_kind(&item->record) != RECORD_GAP;
        gboolean was_open = item->record.kind & RECORD_OPEN;
        if (is_last || !is_stored)
            item->record.kind |= RECORD_OPEN;
        is_last &= was_open || !is_stored;
        if (item->is_listed && item->role != ROLE_ASSISTANT)
            break;
    }
}

static gboolean is_earlier(const Item *stray, const Item *prompt, gint64 prompt_time)
{
    if (stray->time && prompt_time && stray->time != prompt_time)
        return stray->time < prompt_time;
    return stray->age < prompt->age;
}

static gboolean merge(Order *order, GError **error)
{
    Item **strays = (Item **)order->strays->pdata;
    guint next = 0;
    for (guint i = 0; i < order->listed->len; i++) {
        const Item *item = order->listed->pdata[i];
        if (next < order->strays->len && item->is_listed && item->role != ROLE_ASSISTANT) {
            const Facts *facts = facts_of(order, item, error);
            if (!facts)
                return FALSE;
            while (facts->is_prompt && next < order->strays->len &&
                   is_earlier(strays[next], item, facts->time))
                outline_add(order->outline, &strays[next++]->record);
        }
        outline_add(order->outline, &item->record);
    }
    while (next < order->strays->len)
        outline_add(order->outline, &strays[next++]->record);
    return TRUE;
}

gboolean order_outline(Composer *composer, gboolean with_undone, Outline *outline, GError **error)
{
    g_auto(Order) order = {
        .composer = composer,
        .outline = outline,
        .scratch = arena_new(),
        .stored = g_hash_table_new(g_str_hash, g_str_equal),
        .listed = g_ptr_array_new(),
        .strays = g_ptr_array_new(),
        .is_running = composer_running_until(composer) > timestamp_now(),
    };
    collect_embedded(&order);
    if (!collect_rows(&order, error) || !collect_listed(&order, error))
        return FALSE;
    if ((with_undone || !order.listed->len) &&
        (!collect_strays(&order, error) || !adopt_strays(&order, error)))
        return FALSE;
    if (order.is_running)
        open_last_reply(&order);
    if (!merge(&order, error))
        return FALSE;
    if (!order.is_whole && !order.is_running)
        outline_add(outline, &(Record){.kind = RECORD_DAMAGE, .key = composer->id});
    return TRUE;
}
