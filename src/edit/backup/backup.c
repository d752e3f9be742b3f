#include "backup.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define STAGE_PREFIX ".convofs-unfinished-backup-"
#define OPEN_DIRECTORIES 16

/* The directory in which a backup is built. It is locked for as long as its job lives. */
typedef struct {
    char *path; /* NULL once it has become the backup */
    Fd fd;
} Stage;

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *position G_GNUC_UNUSED)
{
    return remove(path);
}

static void stage_clear(Stage *stage)
{
    if (stage->path)
        nftw(stage->path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    g_free(stage->path);
    fd_close(&stage->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

static void remove_abandoned_stages(const char *parent)
{
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(name, STAGE_PREFIX))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        g_auto(Stage) stage = {NULL, open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
        struct stat status;
        if (fstat(stage.fd, &status) == 0 && status.st_uid == geteuid() &&
            flock(stage.fd, LOCK_EX | LOCK_NB) == 0)
            stage.path = g_steal_pointer(&path);
    }
}

static gboolean stage_open(Stage *stage, const char *parent, GError **error)
{
    remove_abandoned_stages(parent);
    g_autofree char *path = g_build_filename(parent, STAGE_PREFIX "XXXXXX", NULL);
    if (!g_mkdtemp_full(path, 0700))
        return error_from_errno(error, "cannot write in %s", parent);
    stage->path = g_steal_pointer(&path);
    stage->fd = directory_open_private(stage->path, error);
    if (stage->fd >= 0)
        flock(stage->fd, LOCK_EX);
    return stage->fd >= 0;
}

/* rename() replaces nothing but an empty directory. */
static gboolean stage_publish(Stage *stage, const char *target, GError **error)
{
    if (syncfs(stage->fd) < 0 || rename(stage->path, target) < 0)
        return error_from_errno(error, "cannot finish %s", target);
    g_clear_pointer(&stage->path, g_free);
    return file_sync_parent(target, error);
}

static gboolean check_outside_mount(const Job *job, const char *path, GError **error)
{
    return !path_below(path, catalog_mountpoint(job->catalog)) ||
           error_set(error, EINVAL, "%s is inside the mount", path);
}

/* The directory asked for, with no symlink above it. For g_free(). */
static char *resolve_target(const Job *job, GError **error)
{
    g_autofree char *asked = job_resolve_path(job, job->arguments, error);
    if (!asked || !check_outside_mount(job, asked, error))
        return NULL;
    g_autofree char *above = g_path_get_dirname(asked);
    g_autofree char *parent = realpath(above, NULL);
    if (!parent) {
        error_from_errno(error, "cannot use %s", above);
        return NULL;
    }
    g_autofree char *target = g_build_filename(parent, path_name(asked), NULL);
    return check_outside_mount(job, target, error) ? g_steal_pointer(&target) : NULL;
}

static gboolean check_vacant(const char *parent, const char *target, GError **error)
{
    struct stat status;
    struct stat above;
    if (access(parent, W_OK | X_OK) < 0 || stat(parent, &above) < 0)
        return error_from_errno(error, "cannot write in %s", parent);
    if (lstat(target, &status) < 0)
        return errno == ENOENT || error_from_errno(error, "cannot use %s", target);
    g_autoptr(GDir) listing = S_ISDIR(status.st_mode) ? g_dir_open(target, 0, NULL) : NULL;
    return (listing && !g_dir_read_name(listing) && status.st_dev == above.st_dev) ||
           error_set(error, EEXIST, "%s exists; name a new directory", target);
}

static gboolean check_outside(const char *target, const char *root, GError **error)
{
    g_autofree char *resolved = root ? realpath(root, NULL) : NULL;
    return !path_below(target, resolved) ||
           error_set(error, EINVAL, "%s is inside %s, which holds history", target, root);
}

static gboolean check_outside_stores(const Backup *backup, const char *target, GError **error)
{
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < backup->stores->len; i++) {
        const SavedStore *saved = backup->stores->pdata[i];
        const GArray *areas = saved->holdings->areas;
        ok = check_outside(target, saved->store->backup, error);
        for (guint k = 0; ok && k < areas->len; k++)
            ok = check_outside(target, g_array_index(areas, Area, k).root, error);
    }
    return ok;
}

static void report(Job *job, const Backup *backup, const char *target)
{
    gint64 bytes = 0;
    guint count = 0;
    for (guint i = 0; i < backup->files->len; i++) {
        const SavedFile *saved = backup->files->pdata[i];
        bytes += job->mode == JOB_PLAN ? saved->file->size : saved->size;
        count += !saved->is_gone;
    }
    for (guint i = 0; i < backup->stores->len; i++) {
        const SavedStore *saved = backup->stores->pdata[i];
        job_say(job, "store: %s%s%s", saved->store->path, *saved->home ? ", under " : "",
                saved->home);
    }
    for (guint i = 0; i < backup->left_out->len; i++)
        job_say(job, "left out: %s", (const char *)backup->left_out->pdata[i]);
    g_autofree char *files = counted(count, "file");
    g_autofree char *size = g_format_size((guint64)bytes);
    job_say(job, "%s %s (%s%s) to %s, without sign-in data, logs or git snapshots",
            job_tense(job, "would copy", "copied"), files, job_tense(job, "up to ", ""), size,
            target);
}

static gboolean write_backup(Job *job, Backup *backup, const char *parent, const char *target,
                             GError **error)
{
    g_auto(Stage) stage = {.fd = -1};
    return stage_open(&stage, parent, error) && backup_copy(backup, job, stage.path, error) &&
           backup_describe(backup, stage.path, error) && interrupt_check(&job->interrupt, error) &&
           stage_publish(&stage, target, error);
}

static gboolean perform(Job *job, GError **error)
{
    g_autofree char *target = resolve_target(job, error);
    g_autofree char *parent = target ? g_path_get_dirname(target) : NULL;
    if (!target || !check_vacant(parent, target, error))
        return FALSE;
    /* So that no edit is caught halfway. Where the trash cannot be used, none can be under way. */
    gboolean waits = job->mode != JOB_PLAN &&
                     (!job->options->read_only || access(job->options->trash_directory, F_OK) == 0);
    g_auto(Fd) turn = waits ? job_take_turn(job, NULL) : -1;
    if (turn >= 0 && !job->options->read_only)
        job_leave_mark(job);
    g_autoptr(Backup) backup = backup_lay_out(job->catalog, &job->interrupt, error);
    if (!backup || !check_outside_stores(backup, target, error) ||
        (job->mode != JOB_PLAN && !write_backup(job, backup, parent, target, error)))
        return FALSE;
    report(job, backup, target);
    return TRUE;
}

const Operation backup_operation = {
    .verb = "backup",
    .arguments = "DIR",
    .takes_bare_arguments = TRUE,
    .only_reads = TRUE,
    .perform = perform,
};
