#include <fcntl.h>
#include <unistd.h>

#include "convofs/base/limits.h"
#include "convofs/base/lines.h"
#include "sieve.h"
#include "site.h"

#define START_BYTES 16

typedef struct {
    Site *site;
    Fd fd;
    Setting setting;
    Arena *arena;
} Visit;

/* Writes only what differs, once it has seen that the agent has not written the file anew. */
static gboolean write_changes(const Visit *visit, gint64 offset, Text old, Text changed,
                              GError **error)
{
    Text now = {0};
    if (!file_read_range(visit->fd, offset, (gint64)old.length, visit->arena, &now, error))
        return FALSE;
    if (memcmp(now.data, old.data, old.length) != 0)
        return error_set(error, EBUSY, "another program is rewriting it");
    gsize start = 0;
    while (old.data[start] == changed.data[start])
        start++;
    while (old.data[changed.length - 1] == changed.data[changed.length - 1])
        changed.length--;
    return file_write_at(visit->fd, text_skip(changed, start), offset + (gint64)start, error);
}

static gboolean visit_record(const Visit *visit, gint64 offset, Text record, GError **error)
{
    Text changed = scrub(visit->site, visit->setting, record, visit->arena);
    return !changed.length || !visit->site->writes ||
           write_changes(visit, offset, record, changed, error);
}

typedef struct {
    Fd fd;
    Span span;
} Stretch;

static gssize read_stretch(gpointer data, char *buffer, gsize size, gint64 offset, GError **error)
{
    const Stretch *stretch = data;
    Readable file = readable_of_file(stretch->fd);
    return file.read(file.data, buffer, MIN(size, (gsize)(stretch->span.length - offset)),
                     stretch->span.offset + offset, error);
}

static gboolean visit_long_line(const Visit *visit, const Line *line, GError **error)
{
    const Redaction *redaction = visit->site->redaction;
    Stretch stretch = {visit->fd, {line->offset, line->end - line->offset}};
    Presence found = SECRET_ABSENT;
    if (!sieve(redaction->secret, (Readable){read_stretch, &stretch}, &redaction->job->interrupt,
               &found, error))
        return FALSE;
    if (found == SECRET_PRESENT)
        site_leave(visit->site, WHY_TOO_LARGE);
    return TRUE;
}

static gboolean visit_lines(const Visit *visit, GError **error)
{
    g_autoptr(LineReader) reader = line_reader_new(visit->fd, 0);
    g_autoptr(GError) failure = NULL;
    for (Line line; !failure && line_reader_next(reader, &line, &failure);) {
        arena_reset(visit->arena);
        if (line.too_long)
            visit_long_line(visit, &line, &failure);
        else if (interrupt_check(&visit->site->redaction->job->interrupt, &failure))
            visit_record(visit, line.offset, line.text, &failure);
    }
    return !failure || error_pass(error, failure);
}

static gboolean visit_text(const Visit *visit, gint64 size, Presence found, GError **error)
{
    const HeldFile *file = visit->site->file;
    /* A document is spread over many lines, none of which is JSON by itself. */
    gboolean is_document = g_str_has_suffix(file->place, ".json");
    Text whole = {0};
    if (size > (gint64)LIMIT_RECORD_BYTES) {
        if (is_document && found == SECRET_PRESENT)
            site_leave(visit->site, WHY_TOO_LARGE);
        return is_document || visit_lines(visit, error);
    }
    if (!file_read_all(visit->fd, visit->arena, &whole, error))
        return FALSE;
    return is_document || token_parse(visit->arena, whole, NULL)
               ? visit_record(visit, 0, whole, error)
               : visit_lines(visit, error);
}

/* Our change is no activity of the session's. But a time put back could hide another's append. */
static gboolean finish_writing(const Visit *visit, const struct stat *before, GError **error)
{
    struct stat after;
    if (fstat(visit->fd, &after) == 0 && after.st_size == before->st_size &&
        !(visit->site->file->holding->flags & HOLDING_APPENDED))
        futimens(visit->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, before->st_mtim});
    return fsync(visit->fd) == 0 || error_from_errno(error, "cannot write");
}

static gboolean removes(const ChangeSet *set, const char *path)
{
    for (guint i = 0; i < set->changes->len; i++) {
        const Change *change = set->changes->pdata[i];
        if (change->kind == CHANGE_REMOVE_PATH &&
            g_strcmp0(path_below(path, change->place), change->path) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Only its source can tell whose a pooled file is: it goes when those sessions do. */
static gboolean is_in_reach(const Site *site)
{
    const Job *job = site->redaction->job;
    if (!(site->file->holding->flags & HOLDING_POOLED) || job->reach.kind == REACH_EVERYTHING)
        return TRUE;
    g_autoptr(GPtrArray) sessions = g_ptr_array_new();
    for (guint i = 0; i < job->entries->len; i++) {
        const GPtrArray *copies = ((const Entry *)job->entries->pdata[i])->copies;
        for (guint k = 0; k < copies->len; k++) {
            if (((const Session *)copies->pdata[k])->store == site->store)
                g_ptr_array_add(sessions, copies->pdata[k]);
        }
    }
    const Editing *editing = site->store->source->editing;
    g_autoptr(ChangeSet) set = changes_new();
    return sessions->len && editing && editing->describe_delete(sessions, set, NULL) &&
           removes(set, site->file->path);
}

static const char *why_fixed(const Site *site, Fd fd)
{
    char start[START_BYTES];
    gssize count = pread(fd, start, sizeof start, 0);
    if (site->why_fixed)
        return site->why_fixed;
    if (sieve_unpacks((Text){start, (gsize)MAX(count, 0)}))
        return "it is compressed; resuming a session unpacks it";
    if (!is_in_reach(site))
        return "it is also for sessions that this command does not reach";
    return access(site->file->path, W_OK) < 0 ? "the file is read-only" : NULL;
}

static Setting setting_of_file(const Site *site)
{
    const HeldFile *file = site->file;
    const Entry *owner = g_hash_table_lookup(site->redaction->by_locator, file->path);
    return (Setting){.owner = owner ? owner : owners_find_in_path(site->ids, file->place),
                     .is_payload = (file->holding->flags & HOLDING_PAYLOAD) != 0};
}

gboolean visit_file(Site *site, GError **error)
{
    const Redaction *redaction = site->redaction;
    g_auto(Fd) fd = held_file_open(site->file, site->writes ? O_RDWR : O_RDONLY, error);
    Presence found = SECRET_ABSENT;
    if (fd < 0 ||
        !sieve(redaction->secret, readable_of_file(fd), &redaction->job->interrupt, &found, error))
        return FALSE;
    const char *why = found == SECRET_ABSENT ? NULL : why_fixed(site, fd);
    if (why && found == SECRET_PRESENT)
        site_leave(site, "%s", why);
    if (found == SECRET_ABSENT || why)
        return TRUE;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read");
    g_autoptr(Arena) arena = arena_new();
    Visit visit = {site, fd, setting_of_file(site), arena};
    if (!visit_text(&visit, status.st_size, found, error))
        return FALSE;
    if (found == SECRET_PRESENT && !site_has_work(site) && !site->left->len && !site->has_structure)
        site_leave(site, "it is spread over several records");
    return !site->writes || finish_writing(&visit, &status, error);
}
