/* A secret comes from standard input: an argument would show in ps and in the shell's history. */
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "convofs/base/text.h"
#include "verb.h"

/* A command is one write of under 4096 bytes, "plan " and a newline included. */
#define MAX_SECRET_BYTES 4089

static void on_interrupt(int number G_GNUC_UNUSED)
{
}

/* One line that is not shown. Ctrl-C must not leave the terminal so. */
static gssize read_typed(char *buffer, gsize size, const struct termios *usual)
{
    struct termios quiet = *usual;
    quiet.c_lflag &= ~(tcflag_t)ECHO;
    struct sigaction before;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, &before);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
    g_printerr("Text to redact (not shown): ");
    gssize count = read(STDIN_FILENO, buffer, size);
    int code = errno;
    /* This also drops any further lines that were pasted, which the shell would run. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, usual);
    sigaction(SIGINT, &before, NULL);
    g_printerr("\n");
    errno = code;
    return count;
}

static gssize read_input(char *buffer, gsize size)
{
    struct termios usual;
    if (tcgetattr(STDIN_FILENO, &usual) == 0)
        return read_typed(buffer, size, &usual);
    gsize count = fread(buffer, 1, size, stdin);
    return ferror(stdin) ? -1 : (gssize)count;
}

gboolean run_with_secret(const Request *request, GError **error)
{
    if (*request->arguments)
        return error_set(error, EINVAL, "give the text on standard input, not as an argument");
    char buffer[2 * MAX_SECRET_BYTES];
    gssize count = read_input(buffer, sizeof buffer);
    if (count < 0)
        return error_from_errno(error, "cannot read the text");
    Text text = text_trim(text_without_bom((Text){buffer, (gsize)count}));
    if (!text.length || text.length > MAX_SECRET_BYTES || count == sizeof buffer ||
        memchr(text.data, '\n', text.length) || memchr(text.data, '\0', text.length))
        return error_set(error, EINVAL, "give one line of text, of up to %d bytes",
                         MAX_SECRET_BYTES);
    g_autofree char *secret = text_dup(text);
    return run_planned_with(request, secret, error);
}
