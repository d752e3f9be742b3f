/* convofs: mounts the history. */
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "convofs/base/limits.h"
#include "convofs/base/process.h"
#include "log.h"
#include "options.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NO_HISTORY = 3,
};

static int fail(const GError *error, int status)
{
    log_failure(error->message);
    if (status == EXIT_USAGE)
        (void)fputs("see 'convofs --help' for usage\n", stderr);
    return status;
}

static int await_daemon(pid_t child, Fd ready)
{
    char byte = 0;
    if (TEMP_FAILURE_RETRY(read(ready, &byte, 1)) == 1)
        return EXIT_SUCCESS;
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        g_printerr("convofs: the daemon died as it started: %s\n", g_strsignal(WTERMSIG(status)));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

/*
 * Returns in the child, with the pipe on which to say that the mount answers; the parent exits
 * then, or as the child did. This must come before any database is opened, because a fork leaves
 * SQLite's locks behind.
 */
static Fd fork_daemon(GError **error)
{
    Fd ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        error_from_errno(error, "cannot start the daemon");
        return -1;
    }
    fd_close(&ends[child ? 1 : 0]);
    if (child)
        _exit(await_daemon(child, ends[0]));
    return ends[1];
}

static void on_ready(gpointer data)
{
    Fd *ready = data;
    if (*ready < 0)
        return;
    setsid();
    log_detach();
    g_auto(Fd) null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (Fd standard = STDIN_FILENO; null >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(null, standard);
    if (chdir("/") < 0 || write(*ready, "", 1) < 0)
        g_debug("nobody is waiting for the mount");
    fd_close(ready);
}

/*
 * By default each thread gets a heap that keeps its own high-water mark, and one large record
 * teaches malloc to keep all later ones of that size.
 */
static void bound_the_heap(void)
{
    mallopt(M_ARENA_MAX, (int)MIN(g_get_num_processors() + 1, 8));
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

static int run(const Options *options)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *mountpoint = mount_check(options->mountpoint, &error);
    g_auto(Fd) ready = mountpoint && !options->foreground ? fork_daemon(&error) : -1;
    if (error)
        return fail(error, EXIT_FAILURE);
    Places places = options->places;
    MountOptions mount = options->mount;
    places.mountpoint = mount.mountpoint = mountpoint;
    mount.ready = on_ready;
    mount.ready_data = &ready;

    bound_the_heap();
    g_autoptr(Catalog) catalog = catalog_new(&places, &error);
    if (!catalog)
        return fail(error, error_code(error) == ENOENT ? EXIT_NO_HISTORY : EXIT_FAILURE);
    return mount_run(catalog, &mount, &error) ? EXIT_SUCCESS : fail(error, EXIT_FAILURE);
}

static int show_version(void)
{
    printf("convofs version %s\nFUSE library version %s\n", CONVOFS_VERSION, mount_fuse_version());
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    process_fill_standard_streams();
    (void)setlocale(LC_CTYPE, "");
    tzset();
    g_autoptr(GError) error = NULL;
    g_auto(Options) options = {0};
    if (!options_parse(&options, argv, &error))
        return fail(error, EXIT_USAGE);
    if (options.show_version)
        return show_version();
    return run(&options);
}
