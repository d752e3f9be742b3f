/*
 * A running client names its session in sessions/PID.json, which outlives a kill. Older releases
 * write no such file, and none holds its transcript open, so for those there are only signs.
 */
#include "../files/live.h"
#include "../files/sidefile.h"
#include "convofs/base/error.h"
#include "edit.h"

#define PROGRAM "claude"
/* How long a marker counts whose process we cannot look for, as in a container. */
#define UNSEEN_MINUTES 60

static gboolean is_from_elsewhere(Arena *arena, const Token *marker)
{
    Text domain = token_text(arena, token_get(marker, "pidDomain"));
    g_autofree char *own = g_file_read_link("/proc/self/ns/pid", NULL);
    return domain.length && own && !text_has_suffix(domain, own);
}

static gboolean find_owner(Arena *arena, const Token *marker, Process *process)
{
    Text started = token_text(arena, token_get(marker, "procStart"));
    if (!process_find((pid_t)token_integer(token_get(marker, "pid"), 0), process))
        return FALSE;
    return started.length ? g_ascii_strtoull(started.data, NULL, 10) == process->started
                          : process_runs(process, PROGRAM);
}

static gboolean check_marker(const Session *session, Arena *arena, const Token *marker,
                             GError **error)
{
    Process process;
    if (!is_from_elsewhere(arena, marker))
        return !find_owner(arena, marker, &process) ||
               error_set(error, EBUSY, "Claude Code has it open (process %d)", (int)process.pid);
    gint64 active = MAX(token_time(token_get(marker, "updatedAt")), session->updated);
    return ABS(timestamp_now() - active) / 1000 / 60 >= UNSEEN_MINUTES ||
           error_set(error, EBUSY,
                     "Claude Code opened it in another container or on another machine, and has "
                     "used it in the last %d minutes",
                     UNSEEN_MINUTES);
}

static gboolean check_markers(const Session *session, const char *id, GDir *markers,
                              const char *directory, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    for (const char *name; (name = g_dir_read_name(markers));) {
        const Token *marker =
            g_str_has_suffix(name, ".json") ? sidefile_json(arena, directory, name) : NULL;
        if (text_is(token_text(arena, token_get(marker, "sessionId")), id) &&
            !check_marker(session, arena, marker, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean has_marker(const Process *process, gpointer directory)
{
    g_autoptr(Arena) arena = arena_new();
    const Token *marker =
        sidefile_json(arena, directory, text_printf(arena, "%d.json", (int)process->pid).data);
    Process owner;
    return token_get(marker, "sessionId") && find_owner(arena, marker, &owner);
}

static gboolean check_copy(const Session *session, GError **error)
{
    g_auto(ClaudePlace) place = claude_place(session);
    g_autofree char *directory = place.root ? g_build_filename(place.root, "sessions", NULL) : NULL;
    g_autoptr(GDir) markers = directory ? g_dir_open(directory, 0, NULL) : NULL;
    if (!markers)
        return live_check_no_process(session, PROGRAM, NULL, NULL, error) &&
               live_check_quiet(session->locator, error);
    const char *named = session->parent_id ? session->parent_id : session->id;
    return check_markers(session, place.main_id ? place.main_id : named, markers, directory,
                         error) &&
           live_check_no_process(session, PROGRAM, has_marker, directory, error);
}

gboolean claude_check_idle(Store *store, const char *id, EditKind kind G_GNUC_UNUSED,
                           GError **error)
{
    return live_check_copies(store, id, check_copy, error);
}
