/*
 * A fork cites its base by byte offset, so an undo that moved the bytes under a newer fork, or
 * brought back a fork whose base had since been stripped, would leave a thread that cannot resume.
 * A tie is "thread ID" or "cut OFFSET ROLLOUT".
 */
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "edit.h"
#include "input.h"

#define THREAD_TIE "thread "
#define CUT_TIE "cut "
#define BYTES_BEFORE_CUT 512
#define CHUNK_BYTES ((gint64)MIB)

typedef struct {
    Arena *arena;
    Citation *citation;
} Search;

static gboolean visit_header(const JsonlEntry *entry, gpointer data)
{
    const Search *search = data;
    const Token *number = token_get(entry->root, "payload.history_base.end_byte_offset");
    if (token_type(number) != TOKEN_NUMBER)
        return FALSE;
    *search->citation =
        (Citation){token_integer(number, -1), text_copy(search->arena, token_raw(number)),
                   jsonl_span_of(entry, number).offset};
    return FALSE;
}

gboolean codex_read_citation(const Rollout *rollout, Arena *arena, Citation *citation,
                             GError **error)
{
    *citation = (Citation){.offset = -1};
    g_autoptr(Input) input = input_open(NULL, rollout->path, NULL, error);
    return input &&
           jsonl_scan_all(input_text(input), visit_header, &(Search){arena, citation}, error);
}

void codex_tie_to_thread(ChangeSet *set, const char *thread_id)
{
    changes_tie(set, text_printf(set->arena, THREAD_TIE "%s", thread_id).data);
}

gboolean codex_tie_to_base(ChangeSet *set, const Rollout *rollout, GError **error)
{
    Citation citation;
    if (!codex_read_citation(rollout, set->arena, &citation, error))
        return FALSE;
    changes_tie(set, text_printf(set->arena, CUT_TIE "%" G_GINT64_FORMAT " %s", citation.offset,
                                 rollout->cited_id)
                         .data);
    return TRUE;
}

/* Of as much of the range as can be read. */
static guint64 hash_text(guint64 hash, const Rollout *rollout, gint64 start, gint64 end)
{
    g_autoptr(Input) input = input_open(NULL, rollout->path, NULL, NULL);
    g_autoptr(Arena) arena = arena_new();
    for (Text chunk; input && start < end &&
                     readable_read_range(input_text(input), start, MIN(end - start, CHUNK_BYTES),
                                         arena, &chunk, NULL);
         start += CHUNK_BYTES, arena_reset(arena))
        hash = hash_bytes(hash, chunk.data, chunk.length);
    return hash;
}

/* A later mount may reach the store by another path. */
static guint64 hash_path(guint64 hash, const Store *store, const Rollout *rollout)
{
    return hash_string(hash, path_below(rollout->path, store->path));
}

static guint64 hash_thread(const Store *store, const char *id)
{
    Threads *threads = codex_threads(store);
    g_autoptr(GPtrArray) files = threads_files(threads, id);
    g_autoptr(GPtrArray) forks = threads_dependents(threads, id);
    g_autoptr(Arena) arena = arena_new();
    guint64 hash = 0;
    for (guint i = 0; i < files->len; i++) {
        const Rollout *file = files->pdata[i];
        struct stat status = {0};
        stat(file->path, &status);
        hash = hash_text(hash_path(hash, store, file), file, 0, status.st_size);
    }
    for (guint i = 0; i < forks->len; i++) {
        const Rollout *fork = forks->pdata[i];
        Citation citation;
        codex_read_citation(fork, arena, &citation, NULL);
        hash = hash_number(hash_path(hash, store, fork), (guint64)citation.offset);
    }
    return hash;
}

guint64 codex_hash_tie(Store *store, const char *tie)
{
    if (!g_str_has_prefix(tie, CUT_TIE))
        return hash_thread(store, tie + strlen(THREAD_TIE));
    char *rest = NULL;
    gint64 cut = g_ascii_strtoll(tie + strlen(CUT_TIE), &rest, 10);
    g_autoptr(GPtrArray) bases = threads_files_of_rollout(codex_threads(store), rest + 1);
    return bases->len ? hash_text(0, bases->pdata[0], MAX(cut - BYTES_BEFORE_CUT, 0), cut) : 0;
}
