/*
 * A row that is left empty is dropped, unless it holds something besides its blocks: the first row
 * of a reply has its number and time, the last row of a response has its usage, and the first row
 * that a compaction preserves is where the client joins them on.
 *
 * The client may write a row twice, so rows are known by their ids, and blocks by their row's.
 */
#include "fates.h"

#include "../files/idmap.h"
#include "convofs/base/hash.h"
#include "row.h"

enum {
    PLACE_OF_RECORD = 1,
    PLACE_OF_PARTNER
};

typedef struct {
    Text json;
    guint64 key;
} RowId;

typedef struct {
    guint64 key;
    guint64 response;
    RowId parent;
} EmptyRow;

typedef enum {
    PLACES,    /* of the records to strip, and of their partners */
    BLOCKS,    /* those that go */
    CALLS,     /* those that go */
    RESPONSES, /* those that lose a block */
    SPEAKERS,  /* rows with a result whose call is not stored, which count as replies */
    EMPTIES,   /* a row -> its number in `empty_rows`, from 1 */
    LAST_ROWS, /* a response -> the same for its last row; 0 if that is not empty */
    PINNED,    /* rows that may not be dropped */
    REPLIES,   /* a reply's row -> the number of its response */
    SEEN,      /* rows that have been judged */
    MAP_COUNT,
} MapName;

struct Fates {
    Arena *arena;
    GArray *empty_rows;
    IdMap *maps[MAP_COUNT];

    /* Where the scan has got to. */
    guint64 response;
    guint response_number;
    RowId latest_reply;
    RowId latest_row;
    gboolean is_in_reply;
};

void fates_free(Fates *fates)
{
    for (guint i = 0; i < MAP_COUNT; i++)
        idmap_free(fates->maps[i]);
    g_array_unref(fates->empty_rows);
    arena_free(fates->arena);
    g_free(fates);
}

static guint get(const Fates *fates, MapName map, guint64 key)
{
    return idmap_get(fates->maps[map], key);
}

static void put(const Fates *fates, MapName map, guint64 key, guint number)
{
    idmap_set(fates->maps[map], key, number);
}

static guint64 key_at(const JsonlEntry *entry, const Token *object, const char *path)
{
    return idmap_key(entry->arena, token_get(object, path));
}

static guint64 place_key(Span span)
{
    return hash_number(1, (guint64)span.offset);
}

static guint64 row_key(const JsonlEntry *entry)
{
    guint64 key = key_at(entry, entry->root, "uuid");
    return key ? key : place_key(entry->span);
}

static guint64 block_key(const JsonlEntry *entry, const Token *block)
{
    Text raw = token_raw(block);
    return hash_bytes(row_key(entry), raw.data, raw.length);
}

static gboolean is_reasoning(const Token *block)
{
    return claude_block_is(block, "thinking") || claude_block_is(block, "redacted_thinking");
}

gboolean fates_has_call(const Fates *fates, Arena *arena, const Token *id)
{
    return get(fates, CALLS, idmap_key(arena, id)) != 0;
}

gboolean fates_has_block(const Fates *fates, const JsonlEntry *entry, const Token *block)
{
    if (get(fates, BLOCKS, block_key(entry, block)))
        return TRUE;
    /* Sealed reasoning and the provider's own results show nothing, so no record asks for them. */
    if (is_reasoning(block))
        return get(fates, RESPONSES, key_at(entry, entry->root, "message.id")) &&
               !text_trim(token_text(entry->arena, token_get(block, "thinking"))).length;
    return !claude_block_is(block, "tool_result") &&
           fates_has_call(fates, entry->arena, token_get(block, "tool_use_id"));
}

/* A row's own place stands for its blocks up to the first call or result. */
static gboolean mark_blocks(const JsonlEntry *entry, gpointer data)
{
    const Fates *fates = data;
    gboolean is_covered = get(fates, PLACES, place_key(entry->span)) != 0;
    TOKEN_FOREACH (block, token_get(entry->root, "message.content")) {
        gboolean is_result = claude_block_is(block, "tool_result");
        gboolean has_partner = is_result || claude_block_is(block, "tool_use");
        guint place = get(fates, PLACES, place_key(jsonl_span_of(entry, block)));
        if ((is_covered || place) &&
            (has_partner || is_reasoning(block) || claude_block_is(block, "server_tool_use"))) {
            put(fates, BLOCKS, block_key(entry, block), TRUE);
            put(fates, CALLS, key_at(entry, block, is_result ? "tool_use_id" : "id"), TRUE);
            put(fates, RESPONSES, key_at(entry, entry->root, "message.id"), TRUE);
        }
        if (is_result && place == PLACE_OF_RECORD)
            put(fates, SPEAKERS, row_key(entry), TRUE);
        is_covered &= !has_partner;
    }
    return TRUE;
}

static gboolean is_emptied(const Fates *fates, const JsonlEntry *entry, RowKind kind)
{
    if (token_is(token_get(entry->root, "type"), "progress"))
        return fates_has_call(fates, entry->arena, token_get(entry->root, "parentToolUseID"));
    const Token *content =
        kind == ROW_REPLY || kind == ROW_RESULTS ? claude_row_content(entry->root) : NULL;
    TOKEN_FOREACH (block, content) {
        if (!fates_has_block(fates, entry, block))
            return FALSE;
    }
    return token_first(content) != NULL;
}

static RowId row_id(const Fates *fates, const JsonlEntry *entry, const char *member, RowId fallback)
{
    const Token *id = token_get(entry->root, member);
    guint64 key = idmap_key(entry->arena, id);
    return key ? (RowId){text_copy(fates->arena, token_raw(id)), key} : fallback;
}

/*
 * Each result of parallel calls hangs from its own call. What follows one must follow the whole
 * response instead, or the rows after that call would drop out of the conversation.
 */
static RowId choose_parent(const Fates *fates, const JsonlEntry *entry)
{
    RowId parent = row_id(fates, entry, "parentUuid", fates->latest_row);
    guint response = get(fates, REPLIES, parent.key);
    return response && response == fates->response_number ? fates->latest_reply : parent;
}

static void follow_response(Fates *fates, const JsonlEntry *entry, guint64 response)
{
    fates->response_number += !response || response != fates->response;
    fates->response = response;
    fates->latest_reply = fates->latest_row;
    put(fates, REPLIES, row_key(entry), fates->response_number);
    put(fates, LAST_ROWS, response, get(fates, EMPTIES, row_key(entry)));
}

static gboolean judge_row(const JsonlEntry *entry, gpointer data)
{
    Fates *fates = data;
    guint64 key = row_key(entry);
    RowKind kind = claude_row_kind(entry->root);
    if (get(fates, SEEN, key)) {
        /* A repeat that stays must not take the place of the first. */
        if (!is_emptied(fates, entry, kind))
            put(fates, PINNED, key, TRUE);
        return TRUE;
    }
    put(fates, SEEN, key, TRUE);
    guint64 response = kind == ROW_REPLY ? key_at(entry, entry->root, "message.id") : 0;
    if (is_emptied(fates, entry, kind)) {
        EmptyRow row = {key, response, choose_parent(fates, entry)};
        g_array_append_val(fates->empty_rows, row);
        put(fates, EMPTIES, key, fates->empty_rows->len);
    }
    gboolean speaks = kind == ROW_REPLY || get(fates, SPEAKERS, key);
    if ((speaks && !fates->is_in_reply) || (kind == ROW_REPLY && !response))
        put(fates, PINNED, key, TRUE);
    put(fates, PINNED, key_at(entry, entry->root, "compactMetadata.preservedSegment.headUuid"),
        TRUE);
    fates->is_in_reply =
        speaks || (fates->is_in_reply && kind != ROW_PROMPT && kind != ROW_SUMMARY);
    fates->latest_row = row_id(fates, entry, "uuid", fates->latest_row);
    if (kind == ROW_REPLY)
        follow_response(fates, entry, response);
    return TRUE;
}

static EmptyRow *find_dropped(const Fates *fates, guint64 key)
{
    guint number = get(fates, EMPTIES, key);
    EmptyRow *row = number ? &g_array_index(fates->empty_rows, EmptyRow, number - 1) : NULL;
    gboolean stays =
        !row || get(fates, PINNED, key) || get(fates, LAST_ROWS, row->response) == number;
    return stays ? NULL : row;
}

/* Points each dropped row at its nearest ancestor that stays. Rows in a cycle have none. */
static void find_heirs(const Fates *fates)
{
    for (guint i = 0; i < fates->empty_rows->len; i++) {
        EmptyRow *row = &g_array_index(fates->empty_rows, EmptyRow, i);
        guint steps = 0;
        for (const EmptyRow *parent; (parent = find_dropped(fates, row->parent.key));)
            row->parent = ++steps <= fates->empty_rows->len && parent != row
                              ? parent->parent
                              : (RowId){TEXT("null"), 0};
    }
}

Fates *fates_decide(FileEdit *edit, const Stripping *stripping, GError **error)
{
    g_autoptr(Fates) fates = g_new0(Fates, 1);
    fates->arena = arena_new();
    fates->empty_rows = g_array_new(FALSE, FALSE, sizeof(EmptyRow));
    fates->latest_row.json = TEXT("null");
    for (guint i = 0; i < MAP_COUNT; i++)
        fates->maps[i] = idmap_new();
    for (guint i = 0; i < stripping->records->len; i++) {
        const Record *record = stripping_record(stripping, i);
        put(fates, PLACES, place_key(record->span), PLACE_OF_RECORD);
        if (record->partner.length)
            put(fates, PLACES, place_key(record->partner), PLACE_OF_PARTNER);
    }
    if (!file_edit_scan(edit, mark_blocks, fates, error) ||
        !file_edit_scan(edit, judge_row, fates, error))
        return NULL;
    find_heirs(fates);
    return g_steal_pointer(&fates);
}

Fate fates_of_row(const Fates *fates, const JsonlEntry *entry)
{
    guint64 key = row_key(entry);
    /* A later row of the same id may say more than the one that was judged. */
    if (!get(fates, EMPTIES, key) || !is_emptied(fates, entry, claude_row_kind(entry->root)))
        return FATE_KEPT;
    return find_dropped(fates, key) ? FATE_DROPPED : FATE_BLANKED;
}

Text fates_heir(const Fates *fates, Arena *arena, const Token *id)
{
    const EmptyRow *row = find_dropped(fates, idmap_key(arena, id));
    return row ? row->parent.json : (Text){0};
}
