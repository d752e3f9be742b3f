#include "notebook.h"

#include <fcntl.h>
#include <unistd.h>

#include "convofs/base/file.h"
#include "convofs/base/hash.h"
#include "convofs/sources/source.h"
#include "notes.h"

#define NAME_PREFIX "listing-"
#define NAME_DIGITS 16

typedef struct {
    guint64 checksum; /* of all that follows, and of the build and the store */
    guint64 seal;     /* the store's, from before it was listed; 0 if its format has none */
    gint64 expires;
} Header;

struct Notebook {
    char *directory;
    char *path;
    Store *store;
    Findings *findings;
    guint64 seed;
    Header header;
    gint64 opened;
    gboolean stands_in;
    gboolean has_notes;
    gboolean is_due; /* the file lacks some of them */
};

static guint64 identity_of(const Store *store)
{
    const Source *source = store->source;
    return hash_string(hash_string(hash_string(0, source->agent->word), source->format),
                       store->path);
}

static char *path_for(const char *directory, const Store *store)
{
    return g_strdup_printf("%s/" NAME_PREFIX "%0*" G_GINT64_MODIFIER "x", directory, NAME_DIGITS,
                           identity_of(store));
}

static guint64 checksum_of(const Notebook *notebook, Text file)
{
    Text covered = text_skip(file, sizeof notebook->header.checksum);
    return hash_bytes(notebook->seed, covered.data, covered.length);
}

/* Anyone can compute a checksum, so only the user's own file is believed. */
static Text read_file(const Notebook *notebook, Arena *arena)
{
    g_auto(Fd) fd = file_open_beneath(notebook->directory, path_name(notebook->path), NULL);
    struct stat status;
    Text file = {0};
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
        file_read_all(fd, arena, &file, NULL);
    return file;
}

static gboolean recall(Notebook *notebook)
{
    g_autoptr(Arena) arena = arena_new();
    Text file = read_file(notebook, arena);
    Header header;
    if (file.length < sizeof header)
        return FALSE;
    memcpy(&header, file.data, sizeof header);
    if (header.seal != notebook->header.seal || header.expires <= notebook->opened ||
        header.checksum != checksum_of(notebook, file))
        return FALSE;
    const FindingType *type = findings_type(notebook->findings);
    g_autoptr(GPtrArray) recalled = notes_parse(text_skip(file, sizeof header), type);
    for (guint i = 0; recalled && i < recalled->len; i++)
        findings_recall(notebook->findings, g_atomic_rc_box_acquire(recalled->pdata[i]));
    notebook->header = header;
    return recalled != NULL;
}

Notebook *notebook_open(const char *directory, Store *store, Findings *findings)
{
    const Source *source = store->source;
    /* A remote filesystem may answer stat() from a cache, and need keep no ctime. */
    if (!directory || !source->noted || file_is_remote(store->path))
        return NULL;
    Notebook *notebook = g_new(Notebook, 1);
    *notebook = (Notebook){
        .directory = g_strdup(directory),
        .path = path_for(directory, store),
        .store = store,
        .findings = findings,
        .seed = hash_number(build_stamp(), identity_of(store)),
        .header = {.seal = source->seal ? source->seal(store) : 0, .expires = G_MAXINT64},
        .opened = timestamp_now(),
    };
    notebook->has_notes = recall(notebook);
    notebook->stands_in = notebook->has_notes && source->seal;
    if (!notebook->has_notes)
        unlink(notebook->path);
    return notebook;
}

void notebook_free(Notebook *notebook)
{
    g_free(notebook->path);
    g_free(notebook->directory);
    g_free(notebook);
}

gboolean notebook_stands_in(const Notebook *notebook)
{
    return notebook->stands_in;
}

gboolean notebook_is_sealed(const Notebook *notebook)
{
    guint64 seal = notebook->header.seal;
    return seal && seal == notebook->store->source->seal(notebook->store);
}

/* Time alone can change what a source makes of a session: soon if it runs, else after a day. */
static gint64 expiry_of(const GPtrArray *sessions, gint64 listed)
{
    gint64 expiry = G_MAXINT64;
    for (guint i = 0; i < sessions->len; i++) {
        const Session *session = sessions->pdata[i];
        gint64 day_later = session->updated + LONGEST_PAUSE_MS;
        if (day_later > listed)
            expiry = MIN(expiry, session->activity == ACTIVITY_RUNNING ? listed : day_later);
    }
    return expiry;
}

void notebook_note(Notebook *notebook, gboolean is_complete)
{
    if (notebook->store->source->seal) {
        g_autoptr(GPtrArray) sessions = findings_all(notebook->findings);
        notebook->header.expires = expiry_of(sessions, notebook->opened);
        if (!is_complete || notebook->header.expires <= notebook->opened)
            return;
    }
    notebook->is_due |= findings_note_all(notebook->findings) > 0;
    notebook->has_notes |= notebook->is_due;
}

void notebook_review(Notebook *notebook, gboolean was_written)
{
    if (!(findings_take_loss(notebook->findings) || was_written) || !notebook->has_notes)
        return;
    unlink(notebook->path);
    /* Under a seal, it is all or nothing. */
    notebook->is_due = notebook->has_notes = !notebook->store->source->seal;
}

/* In place, because a temporary file that a crash left behind would keep its titles. */
static gboolean write_file(const Notebook *notebook, Text file)
{
    g_auto(Fd) directory = directory_open_private(notebook->directory, NULL);
    if (directory < 0)
        return FALSE;
    const char *name = path_name(notebook->path);
    unlinkat(directory, name, 0);
    g_auto(Fd) fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        file_write_at(fd, file, 0, NULL);
    return fd >= 0;
}

gboolean notebook_save(Notebook *notebook)
{
    gboolean was_due = notebook->is_due;
    notebook->is_due = FALSE;
    if (!was_due || (notebook->store->source->seal && !notebook_is_sealed(notebook)))
        return FALSE;
    g_autoptr(GString) file = g_string_new_len((const char *)&notebook->header, sizeof(Header));
    g_autoptr(GPtrArray) noted = findings_noted(notebook->findings);
    notes_append(file, findings_type(notebook->findings), noted);
    guint64 checksum = checksum_of(notebook, text_of_buffer(file));
    memcpy(file->str, &checksum, sizeof checksum);
    return write_file(notebook, text_of_buffer(file));
}

/* The user may have named a directory that holds other things. */
static gboolean is_notebook_name(const char *name)
{
    if (!g_str_has_prefix(name, NAME_PREFIX))
        return FALSE;
    const char *digits = name + strlen(NAME_PREFIX);
    return strlen(digits) == NAME_DIGITS && strspn(digits, "0123456789abcdef") == NAME_DIGITS;
}

void notebooks_remove(const char *directory, const GPtrArray *spared)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < spared->len; i++)
        g_hash_table_add(paths, path_for(directory, spared->pdata[i]));
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_strconcat(directory, "/", name, NULL);
        if (!g_hash_table_contains(paths, path) && is_notebook_name(name))
            unlink(path);
    }
}
