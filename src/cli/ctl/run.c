/* The ways in which most verbs run. */
#include <fcntl.h>
#include <unistd.h>

#include "control.h"
#include "outcome.h"

/* On the terminal itself, because standard input may be a secret, or xargs's. */
static gboolean ask(const Request *request, GError **error)
{
    g_auto(Fd) terminal = isatty(STDERR_FILENO) ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (terminal < 0)
        return error_set(error, ENOTTY,
                         "nothing was changed: there is no terminal to ask at, so give --yes");
    g_printerr("Go ahead with this %s? [y/N] ", request->verb->name);
    char line[LINE_MAX] = "";
    if (read(terminal, line, sizeof line - 1) <= 0)
        g_printerr("\n");
    const char *answer = g_strstrip(line);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           error_set(error, ECANCELED, "nothing was changed");
}

/* `unseen` is the plan, where that was not shown. */
static gboolean send_and_print(const Control *control, const char *command, const GString *unseen,
                               GError **error)
{
    g_autoptr(GString) outcome = g_string_new(NULL);
    gboolean ok = control_send(control, command, outcome, error);
    if (unseen)
        outcome_add_skips(outcome, unseen);
    return outcome_print(outcome, control->path, ok ? error : NULL) && ok;
}

gboolean run_planned_with(const Request *request, const char *arguments, GError **error)
{
    g_auto(Control) control = {0};
    g_autofree char *command = g_strconcat("plan ", arguments, NULL);
    g_autoptr(GString) plan = g_string_new(NULL);
    if (!control_open(&control, request, error) || !control_send(&control, command, plan, error)) {
        outcome_print(plan, control.path, NULL);
        return FALSE;
    }
    g_autofree char *id = outcome_take_last(plan, "id: ");
    if (!id)
        return error_set(error, ESTALE, "another program wrote to the control file; try again");
    g_autofree char *changes = outcome_take_last(plan, "changes: ");
    if (request->dry_run || (!request->yes && g_strcmp0(changes, "none") == 0))
        return outcome_print(plan, control.path, error);
    /* Where a redaction can only leave copies, confirming it gives the exit status. */
    gboolean asks = !request->yes && !changes;
    if (asks && !(outcome_print(plan, control.path, error) && ask(request, error)))
        return FALSE;
    g_autofree char *confirm = g_strconcat("confirm ", id, NULL);
    return send_and_print(&control, confirm, asks ? NULL : plan, error);
}

gboolean run_planned(const Request *request, GError **error)
{
    return run_planned_with(request, request->arguments, error);
}

gboolean run_directly(const Request *request, GError **error)
{
    if (request->dry_run)
        return error_set(error, EINVAL, "%s has no plan to show", request->verb->name);
    if (!*request->arguments)
        return error_set(error, EINVAL, "%s needs an argument", request->verb->name);
    g_auto(Control) control = {0};
    return control_open(&control, request, error) &&
           send_and_print(&control, request->arguments, NULL, error);
}

gboolean run_on_messages(const Request *request, GError **error)
{
    const char *name = place_name_in(&request->place, "messages");
    int digits = name ? (int)strspn(name, "0123456789") : 0;
    g_autofree char *arguments =
        g_strdup_printf("%.*s %s", digits, name ? name : "", request->arguments);
    Request on_session = *request;
    if (digits)
        on_session.place.path = request->place.owner;
    return run_planned_with(&on_session, g_strchug(arguments), error);
}

gboolean run_on_trash(const Request *request, GError **error)
{
    const char *name = place_name_in(&request->place, "trash");
    if (name && *request->arguments)
        return error_set(error, EINVAL, "PATH already names an entry of the trash");
    return run_planned_with(request, name ? name : request->arguments, error);
}
