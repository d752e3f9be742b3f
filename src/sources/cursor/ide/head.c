#include "head.h"

#include "bubble.h"
#include "convofs/base/hash.h"

#define MAX_PROMPT_TITLE_BYTES 100

static Head *with_digest(Head *head)
{
    const char *strings[] = {head->title, head->parent_id, head->workspace_id, head->slug};
    const gint64 numbers[] = {head->created, head->updated, head->archived};
    head->digest = place_hash(hash_bytes(0, numbers, sizeof numbers), &head->place);
    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++)
        head->digest = hash_string(head->digest, strings[i]);
    return head;
}

Head *head_new(Arena *arena, const Token *object)
{
    Head *head = g_new0(Head, 1);
    head->title = text_dup(text_trim(token_text(arena, token_get(object, "name"))));
    head->parent_id = token_dup(arena, token_get(object, "subagentInfo.parentComposerId"));
    head->workspace_id = token_dup(arena, token_get(object, "workspaceIdentifier.id"));
    place_read(&head->place, arena, token_get(object, "workspaceIdentifier.uri"));
    place_read(&head->place, arena, token_get(object, "workspaceIdentifier.configPath"));
    head->created = token_time(token_get(object, "createdAt"));
    /* lastUpdatedAt can stand still while the agent works. */
    gint64 touched = token_time(token_get(object, "lastUpdatedAt"));
    gint64 saved = token_time(token_get(object, "conversationCheckpointLastUpdatedAt"));
    head->updated = MAX(touched, saved);
    head->archived = token_is_true(token_get(object, "isArchived"));
    return with_digest(head);
}

/* workspaceProjectDir can be Cursor's own directory for the project, which is named by a slug. */
static void read_project(Head *head, Arena *arena, const Token *path)
{
    g_autofree char *forward = g_strdelimit(g_strdup(token_text(arena, path).data), "\\", '/');
    Text slug = {0};
    if (text_split(text_of(forward), "/.cursor/projects/", NULL, &slug))
        head->slug = text_dup(slug);
    else
        place_read(&head->place, arena, path);
}

Head *head_from_bubbles(Arena *arena, const Token *first, const Token *last)
{
    Head *head = g_new0(Head, 1);
    g_autoptr(GString) title = g_string_new(NULL);
    if (bubble_is_prompt(first))
        text_append_excerpt(title, bubble_text(arena, first), MAX_PROMPT_TITLE_BYTES);
    head->title = text_dup(text_of_buffer(title));
    place_read(&head->place, arena, token_first(token_get(first, "workspaceUris")));
    place_read(&head->place, arena, token_first(token_get(last, "workspaceUris")));
    read_project(head, arena, token_get(first, "workspaceProjectDir"));
    head->created = bubble_time(first);
    head->updated = bubble_time(last);
    return with_digest(head);
}

Head *head_from_tab(Arena *arena, const Token *tab)
{
    Head *head = head_from_bubbles(arena, token_first(token_get(tab, "bubbles")), NULL);
    Text title = text_trim(token_text(arena, token_get(tab, "chatTitle")));
    if (title.length) {
        g_free(head->title);
        head->title = text_dup(title);
    }
    head->updated = token_time(token_get(tab, "lastSendTime"));
    head->digest = hash_bytes(0, token_raw(tab).data, token_raw(tab).length);
    return head;
}

void head_free(Head *head)
{
    g_free(head->title);
    g_free(head->parent_id);
    g_free(head->workspace_id);
    g_free(head->slug);
    place_clear(&head->place);
    g_free(head);
}

GHashTable *head_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)head_free);
}

void head_table_add(GHashTable *heads, Arena *arena, const Token *list)
{
    TOKEN_FOREACH (entry, token_get(list, "allComposers")) {
        char *id = token_dup(arena, token_get(entry, "composerId"));
        if (id)
            g_hash_table_insert(heads, id, head_new(arena, entry));
    }
}

static void fill(char **string, const char *value)
{
    if (!*string)
        *string = g_strdup(value);
}

void head_apply(const Head *head, const Place *place, Session *session)
{
    if (head && head->place.directory)
        place = &head->place;
    if (place && !session->directory) {
        session->directory = g_strdup(place->directory);
        session->host = g_strdup(place->host);
    }
    if (!head)
        return;
    fill(&session->title, head->title);
    fill(&session->parent_id, head->parent_id);
    fill(&session->directory_slug, head->slug);
    session->created = session->created ? session->created : head->created;
    session->updated = MAX(session->updated, head->updated);
}
