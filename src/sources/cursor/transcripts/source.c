/*
 * The lossy logs that both the IDE and the command line write, under
 * projects/SLUG/agent-transcripts: ID.txt, ID.jsonl, ID/ID.jsonl and ID/subagents/CHILD.jsonl.
 * A log has no header, so its path gives its id, its parent and its directory.
 */
#include <fcntl.h>

#include "../../files/filestore.h"
#include "../../files/sidefile.h"
#include "../common/probe.h"
#include "../common/slug.h"
#include "../cursor.h"
#include "convofs/base/limits.h"
#include "convofs/base/timestamp.h"
#include "dialect.h"
#include "edit.h"

#define MAX_RECORDS_BEFORE_PROMPT 8

const Dialect *const DIALECTS[] = {
    [VARIANT_PLAIN] = &plain_dialect,
    [VARIANT_JSON] = &json_dialect,
};

typedef struct {
    FileStore files;
    GHashTable *on_disk; /* slug -> its directory, or NULL */
} TranscriptStore;

static void locate(const Home *home, GPtrArray *directories)
{
    const char *data = home_variable(home, "CURSOR_DATA_DIR");
    if (data)
        g_ptr_array_add(directories, g_build_filename(data, "projects", NULL));
    home_add_path(home, directories, ".cursor/projects");
}

/* The projects/SLUG that `path` is a transcript or folder of, for g_free(), or NULL. */
static char *project_of(const char *path)
{
    g_autofree char *ended = g_strconcat(path, "/", NULL);
    const char *folder = g_strrstr(ended, "/" TRANSCRIPTS "/");
    return folder ? g_strndup(ended, (gsize)(folder - ended)) : NULL;
}

static gboolean is_projects(const char *directory)
{
    return probe_is_standard(directory, "projects") || probe_finds(directory, TRANSCRIPTS, 1);
}

static void find(const char *directory, GPtrArray *paths)
{
    g_autofree char *project = project_of(directory);
    g_autofree char *projects = g_build_filename(directory, "projects", NULL);
    if (!project && probe_finds(directory, TRANSCRIPTS, 0))
        g_ptr_array_add(paths, g_build_filename(directory, TRANSCRIPTS, NULL));
    else if (project || is_projects(directory))
        g_ptr_array_add(paths, g_strdup(directory));
    else if (is_projects(projects))
        g_ptr_array_add(paths, g_steal_pointer(&projects));
}

static gboolean is_transcript(const char *path)
{
    return g_str_has_suffix(path, ".jsonl") || g_str_has_suffix(path, ".txt");
}

static gboolean recognise(const char *file)
{
    g_autofree char *project = project_of(file);
    g_auto(Fd) fd = file_open(file, NULL);
    return fd >= 0 && ((project && is_transcript(file)) || json_dialect.recognise(fd) ||
                       plain_dialect.recognise(fd));
}

static gboolean filter_folder(const char *relative, gboolean is_directory)
{
    return is_directory || is_transcript(relative);
}

/* A project also holds terminals, tool output and more, which are not watched. */
static gboolean filter_projects(const char *relative, gboolean is_directory)
{
    const char *slash = strchr(relative, '/');
    if (!slash)
        return is_directory;
    if (path_below(slash + 1, TRANSCRIPTS))
        return filter_folder(relative, is_directory);
    return !is_directory && g_str_equal(slash + 1, TRUST_FILE);
}

static char *trusted_directory(const char *project)
{
    g_autoptr(Arena) arena = arena_new();
    return token_dup(arena, token_get(sidefile_json(arena, project, TRUST_FILE), "workspacePath"));
}

static char *directory_on_disk(TranscriptStore *store, const char *slug)
{
    if (!g_hash_table_contains(store->on_disk, slug))
        g_hash_table_insert(store->on_disk, g_strdup(slug), slug_find_on_disk(slug));
    return g_strdup(g_hash_table_lookup(store->on_disk, slug));
}

/* For g_free(). NULL for a window with no folder open. */
static char *slug_in(const char *project)
{
    const char *slug = path_name(project);
    return g_str_equal(slug, "empty-window") || !slug[strspn(slug, "0123456789")] ? NULL
                                                                                  : g_strdup(slug);
}

static char *directory_of(FileStore *store, const char *project)
{
    char *trusted = trusted_directory(project);
    g_autofree char *slug = trusted ? NULL : slug_in(project);
    return slug ? directory_on_disk((TranscriptStore *)store, slug) : trusted;
}

static void describe_slug(const char *path, Session *session)
{
    g_autofree char *project = session->directory ? NULL : project_of(path);
    char *slug = project ? slug_in(project) : NULL;
    /* Windows spells a drive letter either way, and directories are known by the small one. */
    if (slug && slug[1] == '-')
        slug[0] = g_ascii_tolower(slug[0]);
    session->directory_slug = slug;
}

static void describe_identity(const char *path, Session *session)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    guint last = g_strv_length(names) - 1;
    const char *dot = strrchr(names[last], '.');
    gboolean has_extension = dot && dot > names[last];
    session->id = g_strndup(names[last], has_extension ? (gsize)(dot - names[last]) : NAME_MAX);
    if (last >= 2 && g_str_equal(names[last - 1], "subagents") &&
        !g_str_equal(names[last - 2], TRANSCRIPTS))
        session->parent_id = g_strdup(names[last - 2]);
}

/* Reads one record further each time, because the first is nearly always the prompt. */
static gboolean describe_first_prompt(Fd fd, Session *session, GError **error)
{
    const Dialect *dialect = DIALECTS[session->variant];
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(Record));
    g_autoptr(Arena) arena = arena_new();
    Scan scan = {.records = records};
    for (guint i = 0; i < MAX_RECORDS_BEFORE_PROMPT && !session->title; i++) {
        scan.limit = i + 1;
        if (!dialect->scan(fd, &scan, error))
            return FALSE;
        if (i >= records->len)
            break;
        Step step = {.arena = arena};
        dialect->decode(fd, &g_array_index(records, Record, i), &step, NULL);
        session->title = step.role == ROLE_USER ? step_title(&step) : NULL;
        session->created = session->created ? session->created : step.time;
    }
    session->is_empty = !records->len;
    return TRUE;
}

/* A copy is born later than it was last written. */
static gint64 birth_time(Fd fd, const FileEntry *file)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 || !(status.stx_mask & STATX_BTIME))
        return 0;
    return MIN(timestamp_checked(status.stx_btime.tv_sec * 1000), file->modified);
}

static int variant_of(Fd fd, const char *path)
{
    if (g_str_has_suffix(path, ".jsonl") || json_dialect.recognise(fd))
        return VARIANT_JSON;
    return VARIANT_PLAIN;
}

static gboolean describe(FileStore *store G_GNUC_UNUSED, const FileEntry *file, Session *session,
                         GError **error)
{
    g_auto(Fd) fd = file_open(file->path, error);
    if (fd < 0)
        return FALSE;
    session->rank = session->variant = variant_of(fd, file->path);
    describe_identity(file->path, session);
    describe_slug(file->path, session);
    if (!describe_first_prompt(fd, session, error))
        return FALSE;
    if (!session->created)
        session->created = birth_time(fd, file);
    if (session->variant == VARIANT_JSON && json_transcript_has_ended(fd))
        session->activity = ACTIVITY_IDLE;
    return TRUE;
}

static Store *new_store(const char *path)
{
    static const FileFormat PROJECTS = {
        .filter = filter_projects,
        .is_session = is_transcript,
        .folder_of = project_of,
        .directory_of = directory_of,
        .describe = describe,
    };
    static const FileFormat ONE_FOLDER = {
        .filter = filter_folder,
        .folder_of = project_of,
        .directory_of = directory_of,
        .describe = describe,
    };
    g_autofree char *project = project_of(path);
    Store *store = file_store_new(path, project ? &ONE_FOLDER : &PROJECTS, sizeof(TranscriptStore));
    ((TranscriptStore *)store)->on_disk =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return store;
}

static void free_store(Store *store)
{
    g_hash_table_unref(((TranscriptStore *)store)->on_disk);
    file_store_free(store);
}

static void free_memo(Memo *memo)
{
    g_array_unref(((ScanMemo *)memo)->scan.records);
    g_free(memo);
}

static Memo *new_memo(void)
{
    ScanMemo *memo = g_new0(ScanMemo, 1);
    memo->memo.free = free_memo;
    memo->scan.records = g_array_new(FALSE, FALSE, sizeof(Record));
    memo->scan.limit = LIMIT_SESSION_RECORDS + 1;
    return &memo->memo;
}

static gboolean outline_file(Reader *reader, Outline *outline, GError **error)
{
    Fd fd = ((FileReader *)reader)->fd;
    if (!outline->memo || !jsonl_can_resume(fd, &((ScanMemo *)outline->memo)->scan.progress))
        outline_set_memo(outline, new_memo());
    Scan *scan = &((ScanMemo *)outline->memo)->scan;
    if (!DIALECTS[reader->session->variant]->scan(fd, scan, error) ||
        !outline_check_count(scan->records->len, error))
        return FALSE;
    g_array_append_vals(outline->records, scan->records->data, scan->records->len);
    outline->memo->cost = scan->records->len * sizeof(Record);
    return TRUE;
}

static gboolean decode(Reader *reader, const Record *record, Step *step, GError **error)
{
    const Dialect *dialect = DIALECTS[reader->session->variant];
    return dialect->decode(((FileReader *)reader)->fd, record, step, error);
}

const Source cursor_transcripts_source = {
    .agent = &cursor_agent,
    .format = "transcripts",
    .locate = locate,
    .find = find,
    .recognise = recognise,
    .slug = slug_of,
    .store_new = new_store,
    .store_free = free_store,
    .list = file_store_list,
    .noted = &SESSION_FINDING,
    .declare_holdings = cursor_declare_transcripts,
    .reader_open = file_reader_open,
    .reader_close = file_reader_close,
    .outline = outline_file,
    .decode = decode,
    .editing = &transcripts_editing,
};
