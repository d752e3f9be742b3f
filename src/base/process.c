#include "convofs/base/process.h"

#include <fcntl.h>
#include <unistd.h>

#include "convofs/base/file.h"
#include "convofs/base/timestamp.h"

#define STATE_FIELD 3
#define START_TIME_FIELD 22

/* The start of a file in /proc/PID, as a string. Returns its length. */
static gsize read_proc(pid_t pid, const char *name, char *buffer, gsize size)
{
    char path[64];
    g_snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    g_auto(Fd) fd = pid > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    gssize length = fd < 0 ? -1 : read(fd, buffer, size - 1);
    buffer[MAX(length, 0)] = '\0';
    return (gsize)MAX(length, 0);
}

gboolean process_find(pid_t pid, Process *process)
{
    char line[1024];
    if (!read_proc(pid, "stat", line, sizeof line))
        return FALSE;
    /* The name may hold spaces and brackets of its own. */
    const char *name = strchr(line, '(');
    const char *field = strrchr(line, ')');
    if (!name || !field || g_str_has_prefix(field, ") Z"))
        return FALSE;
    *process = (Process){.pid = pid};
    g_strlcpy(process->name, name + 1, MIN(sizeof process->name, (gsize)(field - name)));
    for (int number = STATE_FIELD; field && number <= START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    process->started = field ? g_ascii_strtoull(field, NULL, 10) : 0;
    return field != NULL;
}

gboolean process_of_thread(pid_t thread, Process *process)
{
    char status[256];
    Text group;
    return read_proc(thread, "status", status, sizeof status) &&
           text_split(text_of(status), "\nTgid:", NULL, &group) &&
           process_find((pid_t)g_ascii_strtoll(group.data, NULL, 10), process);
}

gboolean process_is_alive(pid_t pid, guint64 started)
{
    Process process;
    return process_find(pid, &process) && process.started == started;
}

gint64 process_start_time(const Process *process)
{
    struct timespec uptime = {0};
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    gint64 boot = timestamp_now() - (uptime.tv_sec * 1000 + uptime.tv_nsec / 1000000);
    return boot + (gint64)process->started * 1000 / sysconf(_SC_CLK_TCK);
}

gboolean process_search(ProcessTest test, gpointer data, Process *found)
{
    g_autoptr(GDir) entries = g_dir_open("/proc", 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (process_find((pid_t)g_ascii_strtoll(name, NULL, 10), found) && test(found, data))
            return TRUE;
    }
    return FALSE;
}

/* "gemini" for "/usr/lib/gemini.js". */
static gboolean has_stem(const char *path, const char *stem)
{
    const char *name = path_name(path);
    return text_is((Text){name, strcspn(name, ".")}, stem);
}

gboolean process_runs(const Process *process, const char *program)
{
    char words[PATH_MAX];
    gsize length = read_proc(process->pid, "cmdline", words, sizeof words);
    if (g_str_equal(process->name, program) || has_stem(words, program))
        return TRUE;
    if (!has_stem(words, "node") && !has_stem(words, "nodejs") && !has_stem(words, "bun") &&
        !has_stem(words, "busybox"))
        return FALSE;
    const char *word = words + strlen(words) + 1;
    while (word < words + length && word[0] == '-')
        word += strlen(word) + 1;
    return word < words + length && has_stem(word, program);
}

gboolean process_works_in(const Process *process, const char *directory)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", (int)process->pid);
    g_autofree char *target = g_file_read_link(link, NULL);
    return g_strcmp0(target, directory) == 0;
}

void process_fill_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
    }
}
