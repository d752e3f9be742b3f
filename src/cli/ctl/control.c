#include "control.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "outcome.h"
#include "progress.h"

/* These hold only part of their owner, so a command on the owner would reach too far. */
static const char *const SELECTIONS[] = {"attachments", "messages",    "recent",
                                         "search",      "subsessions", "trash"};

static volatile sig_atomic_t is_interrupted;

static gboolean check_means_owner(const Place *place, GError **error)
{
    const char *inside = path_below(place->path, place->owner);
    for (gsize i = 0; i < G_N_ELEMENTS(SELECTIONS); i++) {
        if (path_below(inside, SELECTIONS[i]))
            return error_set(error, EINVAL,
                             "%s is not a session, a workspace or the whole mount; name one of "
                             "those",
                             place->path);
    }
    return TRUE;
}

gboolean control_open(Control *control, const Request *request, GError **error)
{
    const Verb *verb = request->verb;
    const Place *place = &request->place;
    *control = (Control){request, place->owner, NULL, -1};
    if (verb->is_top_only && !g_str_equal(place->owner, place->top))
        return error_set(error, EINVAL, "%s is for the whole mount, so PATH must be %s", verb->name,
                         place->top);
    if (!verb->is_top_only && !check_means_owner(place, error))
        return FALSE;
    control->path = g_build_filename(control->directory, "control", verb->name, NULL);
    control->fd = open(control->path, O_RDWR | O_CLOEXEC);
    if (control->fd < 0 && errno == ENOENT)
        return error_set(error, ENOENT, "%s does not offer %s; its control/ lists what it does",
                         control->directory, verb->name);
    return control->fd >= 0 || error_from_errno(error, "cannot open %s", control->path);
}

void control_clear(Control *control)
{
    if (control->request)
        fd_close(&control->fd);
    g_free(control->path);
}

static void on_interrupt(int number G_GNUC_UNUSED)
{
    is_interrupted = TRUE;
}

/* Any signal stops the job, Ctrl-Z's too. The same command then goes on from there. */
static int write_command(const Control *control, const char *command)
{
    g_autofree char *line = g_strconcat(command, "\n", NULL);
    g_autoptr(Progress) progress = progress_start(control->request->place.top, control->directory,
                                                  control->request->verb->name);
    struct sigaction before;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, &before);
    int code = EINTR;
    while (code == EINTR && !is_interrupted)
        code = pwrite(control->fd, line, strlen(line), 0) < 0 ? errno : 0;
    sigaction(SIGINT, &before, NULL);
    return code;
}

gboolean control_send(const Control *control, const char *command, GString *outcome, GError **error)
{
    /* Or another convofsctl could write in between, and we would confirm its plan. */
    if (flock(control->fd, LOCK_EX) < 0)
        return error_from_errno(error, "cannot lock the control file");
    int code = write_command(control, command);
    g_autoptr(Arena) arena = arena_new();
    Text text = {0};
    gboolean is_read = file_read_all(control->fd, arena, &text, code ? NULL : error);
    flock(control->fd, LOCK_UN);
    text_append(outcome, text);
    if (!code)
        return is_read;

    g_autofree char *reason = outcome_take_last(outcome, "error: ");
    if (!reason)
        g_string_truncate(outcome, 0); /* it is that of an earlier command */
    if (code == EINVAL)
        g_free(outcome_take_last(outcome, "usage: ")); /* that of the file, which is not ours */
    return error_set(error, code, "%s", reason ? reason : g_strerror(code));
}
