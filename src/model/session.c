#include "convofs/model/session.h"

#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/base/text.h"
#include "convofs/base/timestamp.h"

#define MAX_TITLE_BYTES KIB

Session *session_new(Store *store, const char *locator, guint64 stamp)
{
    Session *session = g_atomic_rc_box_new0(Session);
    session->store = store;
    session->locator = g_strdup(locator);
    session->stamp = stamp;
    return session;
}

Session *session_ref(const Session *session)
{
    return g_atomic_rc_box_acquire((Session *)session);
}

static void session_clear(gpointer data)
{
    Session *session = data;
    g_free(session->locator);
    g_free(session->id);
    g_free(session->parent_id);
    g_free(session->forked_from);
    g_free(session->title);
    g_free(session->directory);
    g_free(session->checkout);
    g_free(session->host);
    g_free(session->directory_slug);
}

void session_unref(Session *session)
{
    g_atomic_rc_box_release_full(session, session_clear);
}

gint64 session_run_deadline(const Session *session)
{
    return session->activity == ACTIVITY_IDLE ? 0 : session->updated + LONGEST_PAUSE_MS;
}

void session_retitle(Session *session, Text title)
{
    if (!text_trim(title).length)
        return;
    g_free(session->title);
    session->title = text_dup(title);
}

static void tidy_string(Arena *arena, char **string, gsize max_bytes)
{
    g_autofree char *raw = *string;
    *string = text_dup(text_head(text_clean(arena, text_of(raw)), max_bytes));
}

/* One spelling for each directory: forward slashes, a small drive letter, no slash at the end. */
static void tidy_directory(Arena *arena, char **directory)
{
    tidy_string(arena, directory, PATH_MAX);
    char *path = *directory;
    if (!path)
        return;
    if (g_ascii_isalpha(path[0]) && path[1] == ':') {
        path[0] = g_ascii_tolower(path[0]);
        g_strdelimit(path, "\\", '/');
    }
    for (gsize length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
}

static guint64 shape_of(const Session *session)
{
    const char *const facts[] = {
        session->id,       session->parent_id, session->title,         session->directory,
        session->checkout, session->host,      session->directory_slug};
    guint64 shape = (guint64)session->created;
    for (gsize i = 0; i < G_N_ELEMENTS(facts); i++)
        shape = hash_string(shape, facts[i]);
    return shape;
}

void session_tidy(Session *session)
{
    g_autoptr(Arena) arena = arena_new();
    tidy_string(arena, &session->id, PATH_MAX);
    tidy_string(arena, &session->parent_id, PATH_MAX);
    tidy_string(arena, &session->forked_from, PATH_MAX);
    tidy_string(arena, &session->title, MAX_TITLE_BYTES);
    tidy_string(arena, &session->host, NAME_MAX);
    tidy_string(arena, &session->directory_slug, NAME_MAX);
    tidy_directory(arena, &session->directory);
    tidy_directory(arena, &session->checkout);

    session->created = timestamp_checked(session->created);
    session->updated = MAX(timestamp_checked(session->updated), session->created);
    if (!session->created)
        session->created = session->updated;
    session->shape = shape_of(session);
}
