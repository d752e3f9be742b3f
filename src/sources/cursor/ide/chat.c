#include "chat.h"

#include "commits.h"
#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/timestamp.h"
#include "order.h"
#include "record.h"

/* Everything that tells of a chat, the most trusted first. Any of it may be NULL. */
enum {
    TOLD_BY_ENTRY,
    TOLD_BY_OWN_ROW,
    TOLD_BY_GLOBAL_LIST,
    TOLD_BY_WORKSPACE,
    TOLD_BY_BUBBLES,
    TELLER_COUNT,
};

typedef struct {
    const Head *heads[TELLER_COUNT];
    const Place *places[TELLER_COUNT];
} Accounts;

Chat *chat_new(const char *id)
{
    Chat *chat = g_new0(Chat, 1);
    chat->id = g_strdup(id);
    return chat;
}

static void forget_rows(Chat *chat)
{
    g_clear_pointer(&chat->own, head_free);
    g_clear_pointer(&chat->ends, head_free);
    g_clear_pointer(&chat->children, g_strfreev);
    g_clear_pointer(&chat->problem, g_free);
    chat->running_until = 0;
}

void chat_free(Chat *chat)
{
    forget_rows(chat);
    g_clear_pointer(&chat->entry, head_free);
    g_free(chat->id);
    g_free(chat);
}

void chat_set_entry(Chat *chat, Text value, const char *workspace_id, gboolean archived)
{
    g_autoptr(Arena) arena = arena_new();
    const Token *entry = token_parse(arena, value, NULL);
    g_clear_pointer(&chat->entry, head_free);
    chat->entry = head_new(arena, entry);
    if (!chat->entry->workspace_id)
        chat->entry->workspace_id = g_strdup(workspace_id);
    chat->entry->archived |= archived;
    /* Only its own row tells whether a chat is running, and which chats are its variants. */
    chat->entry_suffices = chat->entry->updated < timestamp_now() - MS_PER_DAY &&
                           !token_is_true(token_get(entry, "hasBlockingPendingActions")) &&
                           !token_integer(token_get(entry, "numSubComposers"), 0);
}

static Accounts accounts_of(const Chat *chat, const ChatLists *lists)
{
    const Workspace *workspace = workspaces_of_chat(lists->workspaces, chat->id);
    Accounts accounts = {.heads = {
                             [TOLD_BY_ENTRY] = chat->entry,
                             [TOLD_BY_OWN_ROW] = chat->own,
                             [TOLD_BY_GLOBAL_LIST] = g_hash_table_lookup(lists->heads, chat->id),
                             [TOLD_BY_BUBBLES] = chat->ends,
                         }};
    for (int i = 0; i < TELLER_COUNT; i++)
        accounts.places[i] = workspaces_place(lists->workspaces, accounts.heads[i]);
    if (workspace) {
        accounts.heads[TOLD_BY_WORKSPACE] = g_hash_table_lookup(workspace->heads, chat->id);
        accounts.places[TOLD_BY_WORKSPACE] = &workspace->place;
    }
    return accounts;
}

/* Whether the first `count` accounts give all that a session's name and place need. */
static gboolean is_told(const Chat *chat, const ChatLists *lists, int count)
{
    Accounts accounts = accounts_of(chat, lists);
    g_autoptr(Session) session = session_new(NULL, NULL, 0);
    for (int i = 0; i < count; i++)
        head_apply(accounts.heads[i], accounts.places[i], session);
    return session->title && session->directory && session->created && session->updated;
}

/* A bubble that cannot be read is reported when someone looks inside the session. */
static const Token *bubble_at(Composer *composer, const Outline *outline, guint index)
{
    const Token *bubble = NULL;
    record_bubble(composer->connection, composer, outline_record(outline, index), composer->arena,
                  &bubble, NULL);
    return bubble;
}

static gboolean read_ends(Chat *chat, Composer *composer, GError **error)
{
    g_autoptr(Outline) outline = outline_new();
    if (!order_outline(composer, FALSE, outline, error))
        return FALSE;
    if (outline->records->len)
        chat->ends = head_from_bubbles(composer->arena, bubble_at(composer, outline, 0),
                                       bubble_at(composer, outline, outline->records->len - 1));
    return TRUE;
}

/* The bubbles of a chat called "a:b" look like those of a chat "a" that has lost its own row. */
static gboolean is_start_of_other_id(const Chat *chat, Connection *connection)
{
    g_autofree char *prefix = g_strconcat(COMPOSER_PREFIX, chat->id, ":", NULL);
    g_auto(Rows) rows =
        rows_query(connection, "SELECT 1 FROM cursorDiskKV WHERE " KEY_HAS_PREFIX, "s", prefix);
    return rows_next(&rows);
}

static gboolean read_rows(Chat *chat, Connection *connection, const ChatLists *lists,
                          gboolean has_bubbles, GError **error)
{
    forget_rows(chat);
    chat->exists = TRUE;
    chat->is_empty = FALSE;
    if (has_bubbles && chat->entry && chat->entry_suffices && !chat->was_rewritten &&
        is_told(chat, lists, TOLD_BY_OWN_ROW) && state_has_value(connection, chat->rowid))
        return TRUE;

    g_autoptr(Composer) composer = composer_open(connection, chat->id, error);
    if (!composer)
        return FALSE;
    if (composer->damage)
        chat->problem = g_strdup(composer->damage->message);
    chat->is_empty = !has_bubbles && !composer->embedded->len;
    chat->own = head_new(composer->arena, composer->document);
    chat->children = composer_children(composer->arena, composer->document);
    chat->running_until = composer_running_until(composer);
    if (composer->document && is_told(chat, lists, TOLD_BY_BUBBLES))
        return TRUE;
    if (!read_ends(chat, composer, error))
        return FALSE;
    chat->exists = composer->document || (chat->ends && !is_start_of_other_id(chat, connection));
    return TRUE;
}

void chat_refresh(Chat *chat, Connection *connection, const ChatLists *lists)
{
    g_autoptr(GError) error = NULL;
    guint64 rows = 0;
    if (commits_digest(connection, chat->id, &rows, &error)) {
        gboolean has_bubbles = rows != 0;
        rows = hash_number(hash_number(rows, (guint64)chat->rowid), chat->entry_digest);
        if (rows != chat->rows)
            read_rows(chat, connection, lists, has_bubbles, &error);
    }
    chat->rows = error ? 0 : rows;
    chat->is_touched = error != NULL;
    if (error) {
        g_free(chat->problem);
        chat->problem = g_strdup(error->message);
    }
}

/* Lists go stale, so the best of them alone decides. The chat's own row is not kept up to date. */
static gboolean is_archived(const Accounts *accounts)
{
    for (int i = 0; i < TOLD_BY_BUBBLES; i++) {
        if (accounts->heads[i] && (i != TOLD_BY_OWN_ROW || accounts->heads[i]->archived))
            return accounts->heads[i]->archived;
    }
    return FALSE;
}

/* A sub-agent that outlives its parent passes to the fork that lists it. */
static void settle_parent(Session *session, const ChatLists *lists, const char *lister)
{
    const Chat *parent =
        session->parent_id ? g_hash_table_lookup(lists->chats, session->parent_id) : NULL;
    if (!lister || (parent && parent->exists))
        return;
    g_free(session->parent_id);
    session->parent_id = g_strdup(lister);
}

void chat_list(const Chat *chat, const ChatLists *lists, const char *parent_id, gint64 now,
               Store *store, Inventory *inventory)
{
    if (chat->problem)
        inventory_add_problem(inventory, "chat %s: %s", chat->id, chat->problem);
    if (!chat->exists)
        return;
    Accounts accounts = accounts_of(chat, lists);
    Activity activity = chat->running_until > now ? ACTIVITY_RUNNING : ACTIVITY_IDLE;
    guint64 stamp = hash_string(hash_number(chat->rows, activity), parent_id);
    stamp = hash_number(stamp, chat->is_empty);
    for (int i = 0; i < TELLER_COUNT; i++) {
        stamp = hash_number(stamp, accounts.heads[i] ? accounts.heads[i]->digest : 0);
        stamp = place_hash(stamp, accounts.places[i]);
    }
    if (inventory_keep(inventory, chat->id, stamp))
        return;

    Session *session = session_new(store, chat->id, stamp);
    session->id = g_strdup(chat->id);
    session->activity = activity;
    session->is_empty = chat->is_empty;
    session->archived = is_archived(&accounts);
    for (int i = 0; i < TELLER_COUNT; i++)
        head_apply(accounts.heads[i], accounts.places[i], session);
    settle_parent(session, lists, parent_id);
    inventory_add(inventory, session);
}
