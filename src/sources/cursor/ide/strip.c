/*
 * A bubble that holds only a tool call or a thought is dropped, with its header. One that holds
 * more, or is all that its reply has left, is trimmed. Either befalls every copy of the bubble: its
 * row, and any inside the chat's own. The model's context is kept apart, in blobs, and stays.
 *
 * The order changes first, in one transaction, and Cursor ignores the rows that it then leaves out.
 */
#include "bubble.h"
#include "call.h"
#include "convofs/base/error.h"
#include "edit.h"
#include "nested.h"
#include "order.h"
#include "record.h"
#include "splicing.h"
#include "store.h"
#include "strip_order.h"

/* A bubble to strip. */
typedef struct {
    guint index; /* in the outline */
    const char *id;
    const char *key; /* of its row, which need not exist */
    gboolean holds_more;
} Target;

typedef struct {
    Composer *composer;
    const Outline *outline;
    ChangeSet *set;
    Arena *scratch;
    GArray *targets;
    GHashTable *stripped; /* sets of ids */
    GHashTable *dropped;
} Strip;

static void strip_clear(Strip *strip)
{
    arena_free(strip->scratch);
    g_array_unref(strip->targets);
    g_hash_table_unref(strip->stripped);
    g_hash_table_unref(strip->dropped);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Strip, strip_clear)

/* One that has no id goes by its place. */
static const char *embedded_id(const Composer *composer, guint index)
{
    const Token *bubble = composer->embedded->pdata[index];
    Text id = token_text(composer->arena, index < composer->ordered ? token_get(bubble, "bubbleId")
                                                                    : token_key(bubble));
    return id.length ? id.data : text_printf(composer->arena, "\r%u", index).data;
}

/* The step lasts until the next call. */
static gboolean decode(Strip *strip, guint index, const Token **bubble, Step *step, GError **error)
{
    const Record *record = outline_record(strip->outline, index);
    const Composer *composer = strip->composer;
    arena_reset(strip->scratch);
    *step = (Step){.arena = strip->scratch};
    if (!record_bubble(composer->connection, composer, record, strip->scratch, bubble, error))
        return FALSE;
    gboolean is_embedded = record_kind(record) == RECORD_EMBEDDED;
    if (token_type(*bubble) == TOKEN_OBJECT)
        bubble_decode(*bubble, is_embedded ? composer_call(composer, *bubble) : NULL, NULL, step);
    return TRUE;
}

static gboolean has_summary(const Token *bubble)
{
    return token_type(token_get(bubble, "conversationSummary")) != TOKEN_NULL;
}

static Target target_at(const Composer *composer, const Outline *outline, guint index)
{
    const Record *record = outline_record(outline, index);
    Text prefix = text_printf(composer->arena, BUBBLE_PREFIX "%s:", composer->id);
    if (record_kind(record) == RECORD_EMBEDDED) {
        const char *id = embedded_id(composer, (guint)record->span.offset);
        return (Target){index, id, text_printf(composer->arena, "%s%s", prefix.data, id).data,
                        FALSE};
    }
    Text id = text_clean(composer->arena, text_skip(text_of(record->key), prefix.length));
    return (Target){index, id.data, record->key, FALSE};
}

static gboolean add_target(Strip *strip, guint index, GError **error)
{
    const Token *bubble = NULL;
    Step step;
    if (!decode(strip, index, &bubble, &step, error))
        return FALSE;
    Target target = target_at(strip->composer, strip->outline, index);
    target.holds_more = step.usage.input || step.usage.output;
    gboolean has_text = FALSE;
    for (const Part *part = step.parts; part; part = part->next) {
        target.holds_more |= part->kind != PART_TOOL && part->kind != PART_REASONING;
        has_text |= part->kind == PART_TEXT;
    }
    if (has_summary(bubble) && target.holds_more && !has_text && !bubble_is_work(bubble))
        return error_set(error, EROFS, "a summary in it would become a message of its own");
    g_array_append_val(strip->targets, target);
    g_hash_table_add(strip->stripped, (gpointer)target.id);
    return TRUE;
}

/* Older rows can repeat an id, and then it does not say which bubble is meant. */
static gboolean check_ids_differ(const Strip *strip, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < strip->composer->ordered; i++) {
        const char *id = embedded_id(strip->composer, i);
        if (!g_hash_table_add(seen, (gpointer)id) && g_hash_table_contains(strip->stripped, id))
            return error_set(error, EROFS, "two of its messages have the same id");
    }
    return TRUE;
}

/* Whether the record at `index`, if any, is a sound part of the reply that `member` is in. */
static gboolean is_in_reply(Strip *strip, guint index, guint member)
{
    if (index >= strip->outline->records->len)
        return FALSE;
    const Record *record = outline_record(strip->outline, index);
    const Token *bubble = NULL;
    Step step;
    return record->undone == outline_record(strip->outline, member)->undone &&
           !(record->kind & RECORD_OPEN) && decode(strip, index, &bubble, &step, NULL) &&
           step.role == ROLE_ASSISTANT;
}

static gboolean continues_run(const Strip *strip, const Target *target)
{
    return !target->holds_more && target->index == target[-1].index + 1 &&
           outline_record(strip->outline, target->index)->undone ==
               outline_record(strip->outline, target[-1].index)->undone;
}

/* A run that is the whole of its reply keeps one bubble, so the reply keeps its number. */
static void choose_dropped(Strip *strip)
{
    const Target *targets = (const Target *)strip->targets->data;
    for (guint first = 0, end; first < strip->targets->len; first = end) {
        end = first + 1;
        if (targets[first].holds_more)
            continue;
        while (end < strip->targets->len && continues_run(strip, &targets[end]))
            end++;
        guint index = targets[first].index;
        gboolean has_rest = is_in_reply(strip, index - 1, index) ||
                            is_in_reply(strip, targets[end - 1].index + 1, index);
        for (guint i = has_rest ? first : first + 1; i < end; i++)
            g_hash_table_add(strip->dropped, (gpointer)targets[i].id);
    }
}

/* Without its mark, a bubble that has only a summary left would pass for a compaction. */
static gboolean is_work_member(const Token *member, gpointer bubble)
{
    const Token *key = token_key(member);
    return token_is(key, "toolFormerData") || token_is(key, "thinking") ||
           token_is(key, "thinkingDurationMs") ||
           (token_is(key, "capabilityType") && bubble_is_work(bubble) && !has_summary(bubble));
}

static void empty_array(Splices *splices, const Token *array)
{
    if (token_first(array))
        splices_replace(splices, array, TEXT("[]"));
}

static void trim_bubble(Strip *strip, const Token *bubble, const Token *call, Splices *splices)
{
    Step step = {.arena = strip->scratch};
    splices_remove_items(splices, bubble, is_work_member, (gpointer)bubble);
    empty_array(splices, token_get(bubble, "allThinkingBlocks"));
    /* Beside a call, they are the code that it wrote. */
    if (call_decode(token_get(bubble, "toolFormerData"), &step) || call_decode(call, &step))
        empty_array(splices, token_get(bubble, "codeBlocks"));
}

static void strip_embedded(Strip *strip, Splices *splices)
{
    const Composer *composer = strip->composer;
    g_autoptr(GHashTable) unwanted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < composer->embedded->len; i++) {
        const Token *bubble = composer->embedded->pdata[i];
        const char *id = embedded_id(composer, i);
        if (g_hash_table_contains(strip->dropped, id))
            g_hash_table_add(unwanted, (gpointer)bubble);
        else if (g_hash_table_contains(strip->stripped, id) && token_type(bubble) == TOKEN_OBJECT)
            trim_bubble(strip, bubble, composer_call(composer, bubble), splices);
        arena_reset(strip->scratch);
    }
    splices_remove_items(splices, token_get(composer->document, "conversation"), token_is_among,
                         unwanted);
    splices_remove_items(splices, token_get(composer->document, "conversationMap"), token_is_among,
                         unwanted);
}

/* Moves the splices' origin. */
static gboolean strip_stored_calls(Strip *strip, Splices *splices, GError **error)
{
    const Composer *composer = strip->composer;
    const Token *stored = composer_stored_calls(composer);
    if (token_type(composer->calls) != TOKEN_OBJECT)
        return TRUE;
    if (token_type(stored) == TOKEN_STRING) {
        Text skeleton = nested_skeleton(composer->arena, stored);
        splices_set_origin(splices, skeleton.data,
                           token_raw(stored).data + 1 - composer->row.bytes.data);
        if (!(stored = token_parse(composer->arena, skeleton, error)))
            return FALSE;
    }
    g_autoptr(GHashTable) unwanted = g_hash_table_new(NULL, NULL);
    const Token *twin = token_first(stored);
    TOKEN_FOREACH (call, composer->calls) {
        if (g_hash_table_contains(strip->stripped,
                                  token_text(composer->arena, token_key(call)).data))
            g_hash_table_add(unwanted, (gpointer)twin);
        twin = token_next(stored, twin);
    }
    splices_remove_items(splices, stored, token_is_among, unwanted);
    return TRUE;
}

static gboolean strip_own_row(Strip *strip, GError **error)
{
    Composer *composer = strip->composer;
    g_auto(Splices) splices = row_splices_start(strip->set, &composer->row);
    strip_embedded(strip, &splices);
    if (!strip_order(composer, strip->dropped, &splices, strip->set, error) ||
        !strip_stored_calls(strip, &splices, error))
        return FALSE;
    row_splices_finish(strip->set, &composer->row, &splices);
    return TRUE;
}

static gboolean strip_row(Strip *strip, const Target *target, GError **error)
{
    changes_allow_commit(strip->set);
    if (g_hash_table_contains(strip->dropped, target->id)) {
        row_delete(strip->set, CHAT_TABLE, target->key);
        return TRUE;
    }
    StateRow row;
    arena_reset(strip->scratch);
    if (!state_read_row(strip->composer->connection, CHAT_TABLE, target->key, strip->scratch, &row,
                        error))
        return FALSE;
    g_auto(Splices) splices = row_splices_start(strip->set, &row);
    if (token_type(row.value) == TOKEN_OBJECT)
        trim_bubble(strip, row.value, NULL, &splices);
    row_splices_finish(strip->set, &row, &splices);
    return TRUE;
}

static gboolean strip_records(Strip *strip, const GArray *records, GError **error)
{
    for (guint i = 0; i < records->len; i++) {
        if (!add_target(strip, g_array_index(records, guint, i), error))
            return FALSE;
    }
    choose_dropped(strip);
    if (!check_ids_differ(strip, error) || !strip_own_row(strip, error))
        return FALSE;
    for (guint i = 0; i < strip->targets->len; i++) {
        if (!strip_row(strip, &g_array_index(strip->targets, Target, i), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_unchanged(Composer *composer, const Outline *outline, GError **error)
{
    g_autoptr(Outline) now = outline_new();
    return order_outline(composer, TRUE, now, error) &&
           (outline_common_start(outline, now) == outline->records->len ||
            error_set(error, ESTALE, "the session changed while it was being edited"));
}

gboolean ide_describe_strip(const Stripping *stripping, ChangeSet *set, GError **error)
{
    const Session *session = stripping->session;
    if (session->variant == VARIANT_TAB)
        return error_set(error, EROFS, "a chat of the old panel is not known to hold tools");
    g_autoptr(Snapshot) snapshot = database_snapshot(((IdeStore *)session->store)->database, error);
    g_autoptr(Composer) composer =
        snapshot ? composer_open(snapshot, session->locator, error) : NULL;
    if (!composer || !check_unchanged(composer, stripping->outline, error))
        return FALSE;
    g_auto(Strip) strip = {
        .composer = composer,
        .outline = stripping->outline,
        .set = set,
        .scratch = arena_new(),
        .targets = g_array_new(FALSE, FALSE, sizeof(Target)),
        .stripped = g_hash_table_new(g_str_hash, g_str_equal),
        .dropped = g_hash_table_new(g_str_hash, g_str_equal),
    };
    /* Halfway, the rows that the order no longer names would show as undone messages. */
    set->is_indivisible = set->is_garbled_midway = TRUE;
    changes_use_database(set, session->store->path);
    ide_leave_copies(session->store, TRUE, set);
    return strip_records(&strip, stripping->records, error);
}
