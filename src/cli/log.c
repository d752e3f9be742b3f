#include "log.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

/* How long a crashed daemon may take over its last words. */
#define LAST_WORDS_SECONDS 2

static gboolean is_detached;

/* The later lines of GLib's warnings quote errors, and those name sessions. */
static void log_first_line(const char *message)
{
    syslog(LOG_ERR, "%.*s", (int)strcspn(message, "\n"), message);
}

void log_failure(const char *message)
{
    if (is_detached)
        log_first_line(message);
    else
        (void)fprintf(stderr, "convofs: %s\n", message);
}

static void on_print(const char *message)
{
    /* A failed assertion opens with a line of stars. */
    log_first_line(message + strspn(message, "*\n"));
}

static void on_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *message,
                   gpointer data G_GNUC_UNUSED)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING))
        log_first_line(message);
}

/* syslog() may wait for a lock that the crash left taken; then the alarm ends the process. */
static void on_crash(int number)
{
    alarm(LAST_WORDS_SECONDS);
    syslog(LOG_CRIT, "crashed with SIG%s; clear the stale mount with fusermount3 -uz",
           sigabbrev_np(number));
    (void)raise(number);
}

void log_detach(void)
{
    static const int CRASHES[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
    is_detached = TRUE;
    openlog("convofs", LOG_PID, LOG_DAEMON);
    g_set_printerr_handler(on_print);
    g_log_set_default_handler(on_log, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(CRASHES); i++)
        sigaction(CRASHES[i], &action, NULL);
}
