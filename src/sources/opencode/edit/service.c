/*
 * Compaction by OpenCode 2's own service. It is never started, because it would then resume every
 * session that was interrupted.
 */
#include "convofs/base/error.h"
#include "convofs/base/holders.h"
#include "database.h"
#include "request.h"

#define REASON_BYTES 300

/* A file outlives a service that is killed, and the database may be a copy of the one it uses. */
static const Token *read_announcement(const Store *store, const char *path, Arena *arena)
{
    g_auto(Fd) fd = file_open(path, NULL);
    Text json;
    if (fd < 0 || !file_read_all(fd, arena, &json, NULL))
        return NULL;
    const Token *announcement = token_parse(arena, json, NULL);
    pid_t pid = (pid_t)token_integer(token_get(announcement, "pid"), 0);
    return database_is_held_by(store->path, pid) ? announcement : NULL;
}

/* Builds outside the release channels have a "service-CHANNEL.json". */
static const Token *find_announcement(const Store *store, const char *state_home, Arena *arena)
{
    g_autofree char *directory = g_build_filename(state_home, "opencode", NULL);
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    const Token *found = NULL;
    for (const char *name; !found && entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (g_pattern_match_simple("service*.json", name))
            found = read_announcement(store, path, arena);
    }
    return found;
}

static gboolean connect_service(const Session *session, Service *service, GError **error)
{
    if (session->variant != GENERATION_2)
        return error_set(error, EINVAL,
                         "only OpenCode 2 can be asked to compact; use digest or summary=FILE");
    Arena *arena = service->arena;
    /* From .local/share/opencode/opencode.db, for a home directory that is not our own. */
    g_autofree char *state_beside = g_canonicalize_filename("../../../state", session->store->path);
    const Token *announcement = find_announcement(session->store, state_beside, arena);
    if (!announcement)
        announcement = find_announcement(session->store, g_get_user_state_dir(), arena);
    if (!announcement)
        return error_set(error, ECONNREFUSED,
                         "OpenCode's service is not running on this database; start OpenCode, or "
                         "use digest or summary=FILE");
    service->origin = request_origin(arena, token_text(arena, token_get(announcement, "url")).data);
    service->password = token_text(arena, token_get(announcement, "password")).data;
    if (!service->origin)
        return error_set(error, ECONNREFUSED, "OpenCode's service is not at a loopback address");
    const Token *info = NULL;
    return request_send(service, REQUEST_GET, "/api/info", &info, error) &&
           (token_integer(token_get(info, "pid"), 0) ==
                token_integer(token_get(announcement, "pid"), 0) ||
            error_set(error, ECONNREFUSED, "what answers at %s is not OpenCode's service",
                      service->origin));
}

gboolean service_check(const Session *session, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    return connect_service(session, &(Service){.arena = arena, .interrupt = &(Interrupt){0}},
                           error);
}

/* The run is said to succeed even when its compaction has failed. */
static gboolean check_outcome(const Session *session, Text message_id, Arena *arena, GError **error)
{
    g_autoptr(Snapshot) snapshot =
        database_snapshot(((DatabaseStore *)session->store)->database, error);
    if (!snapshot)
        return FALSE;
    g_auto(Rows) row = rows_query(
        snapshot, "SELECT data FROM session_message WHERE id = ? AND type = 'compaction'", "t",
        message_id);
    const Token *compaction = schema_parse_row(&row, arena);
    if (token_is(token_get(compaction, "status"), "completed"))
        return TRUE;
    Text given = opencode_error_text(arena, token_get(compaction, "error"));
    g_autoptr(GString) reason = g_string_new(NULL);
    text_append_excerpt(reason, given.length ? given : TEXT("it gave no reason"), REASON_BYTES);
    return rows_finish(&row, error) &&
           error_set(error, EIO, "OpenCode failed to compact the session: %s", reason->str);
}

gboolean service_compact(const Session *session, const Interrupt *interrupt, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Service service = {.arena = arena, .interrupt = interrupt};
    g_autofree char *id = g_uri_escape_string(session->locator, NULL, FALSE);
    g_autofree char *compact = g_strdup_printf("/api/session/%s/compact", id);
    g_autofree char *wait = g_strdup_printf("/api/experimental/session/%s/wait", id);
    const Token *queued = NULL;
    const Token *ignored = NULL;
    if (!connect_service(session, &service, error) ||
        !request_send(&service, REQUEST_POST, compact, &queued, error))
        return FALSE;
    if (request_send(&service, REQUEST_WAIT, wait, &ignored, error))
        return check_outcome(session, token_text(arena, token_get(queued, "data.id")), arena,
                             error);
    g_prefix_error(error, "OpenCode was asked to compact, and may still do so: ");
    return FALSE;
}
