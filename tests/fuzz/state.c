/* What convofs is told, and what it keeps for itself: commands, the cache and the trash. */
#include <xxhash.h>

#include "edit/file_changes.h"
#include "edit/job.h"
#include "edit/row_changes.h"
#include "edit/trash.h"
#include "fuzz.h"
#include "search/grams.h"
#include "search/segment.h"
#include "sources/notes.h"

/* Backup has a target of its own. */
static const char *const VERBS[] = {"cleanup", "compact", "delete",  "purge",
                                    "reclaim", "redact",  "restore", "strip"};

static EditOptions options = {.trash_days = 7};
static Searcher *searcher;
static Editor *editor;
static View *view;

static void start_editor(void)
{
    options.trash_directory = g_canonicalize_filename("trash", NULL);
    searcher = searcher_new(scratch_catalog(), catalog_mountpoint(scratch_catalog()), NULL);
    editor = editor_new(scratch_catalog(), searcher, &options);
    view = catalog_view(scratch_catalog());
}

static gboolean give(const char *verb, const char *line, gboolean to_session)
{
    const Entry *first = view->entries->pdata[0];
    Reach reach = to_session ? (Reach){REACH_SESSION, first->key} : (Reach){0};
    g_autoptr(GString) outcome = g_string_new(NULL);
    Command command = {.verb = verb, .line = line, .reach = reach, .directory = scratch_home()};
    gboolean ok = editor_run(editor, &command, outcome, NULL);
    expect_clean(text_of_buffer(outcome));
    return ok;
}

static void prepare_commands(void)
{
    static const char *const LINES[] = {"plan 1-2 erase",
                                        "plan older=3 empty subagents forks",
                                        "plan summary=notes.md",
                                        "plan digest",
                                        "confirm 1",
                                        "all"};
    start_editor();
    for (guint verb = 0; verb < G_N_ELEMENTS(VERBS); verb++) {
        for (gsize i = 0; i < G_N_ELEMENTS(LINES); i++)
            seed_add_choice(verb, text_of(LINES[i]));
    }
}

/* Only plans get past the parser, so the store stays the same. No path leads out of the home. */
static void run_command(Text input, Arena *arena)
{
    const char *verb = VERBS[take_choice(&input, G_N_ELEMENTS(VERBS))];
    const char *line = text_copy(arena, input).data;
    options.read_only = !g_str_has_prefix(line, "plan ");
    if (!strchr(line, '/'))
        give(verb, line,
             g_str_equal(verb, "compact") || g_str_equal(verb, "delete") ||
                 (g_str_equal(verb, "strip") && input.length % 2));
}

static Segment segment;

static void prepare_cache(void)
{
    view = catalog_view(scratch_catalog());
    const Session *session = ((const Entry *)view->entries->pdata[0])->copies->pdata[0];
    g_auto(Blocks) blocks = blocks_open(session);
    g_autoptr(Outline) outline = stepper_outline(&blocks.stepper, NULL, NULL);
    GString *const blobs[] = {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
    BlockStart start = block_start_of(session);
    g_assert_true(segment_build(&segment, blobs, &blocks, outline, &start, NULL));
    for (BlobKind kind = 0; kind < BLOB_COUNT; kind++) {
        seed_add(text_of_buffer(blobs[kind]));
        g_string_free(blobs[kind], TRUE);
    }
}

static void run_cache(Text input, Arena *arena)
{
    Grams grams = grams_of(arena, TEXT("answer"));
    for (guint block = 0; block < SEGMENT_BLOCKS; block++)
        filter_passes(segment_filter(input, block), grams);
    BlockMap map;
    segment_read_map(&segment, input, &map);
    block_map_clear(&map);
}

static void prepare_notes(void)
{
    view = catalog_view(scratch_catalog());
    g_autoptr(GString) notes = g_string_new(NULL);
    for (guint i = 0; i < view->entries->len; i++)
        notes_append(notes, &SESSION_FINDING, ((const Entry *)view->entries->pdata[i])->copies);
    seed_add(text_of_buffer(notes));
}

static void run_notes(Text input, Arena *arena G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) sessions = notes_parse(input, &SESSION_FINDING);
    if (!sessions)
        return;
    g_autoptr(GString) again = g_string_new(NULL);
    notes_append(again, &SESSION_FINDING, sessions);
    g_assert_cmpmem(again->str, again->len, input.data, input.length);
}

static Journal *journal;
static Connection *database;

static void seed_with_pieces(const char *name)
{
    g_autoptr(Journal) entry = journal_open(options.trash_directory, name, NULL);
    for (gint64 below = G_MAXINT64; below > 0;) {
        g_auto(Piece) piece = {0};
        g_assert_true(journal_read_piece(entry, entry->units->pdata[0], below, &piece, NULL));
        below = piece.number - 1;
        if (piece.kind == PIECE_BYTES)
            seed_add_choice(0,
                            (Text){g_variant_get_data(piece.data), g_variant_get_size(piece.data)});
        if (piece.kind != PIECE_ROWS)
            continue;
        const char *path = NULL;
        g_autoptr(GVariant) edits = NULL;
        g_variant_get(piece.data, "(^&ay@a" TABLE_EDIT_TYPE ")", &path, &edits);
        seed_add_choice(1, (Text){g_variant_get_data(edits), g_variant_get_size(edits)});
        if (!database)
            database = row_writer_open(path, FALSE, NULL);
    }
}

static void prepare_trash(void)
{
    start_editor();
    g_assert_true(give("strip", "run", TRUE) && give("delete", "run", TRUE));
    g_auto(GStrv) names = trash_names(&options);
    for (char **name = names; *name; name++)
        seed_with_pieces(*name);
    if (database)
        sqlite3_limit(database->handle, SQLITE_LIMIT_ATTACHED, 0);
    journal = journal_create(options.trash_directory, "fuzz", "strip", 1, NULL);
    g_assert_true(g_file_set_contents("victim", "0123456789", -1, NULL));
}

/* Puts the splices through a journal, as those of a file that is then undone. */
static void undo_splices(GVariant *splices)
{
    char *word = (char *)"fuzz";
    const Unit *unit =
        journal->units->len
            ? journal->units->pdata[0]
            : journal_add_unit(journal, &(Unit){0, word, word, word, word, word, 0, 0, 0}, NULL);
    g_assert_true(journal_add_piece(journal, PIECE_BYTES, splices, NULL));
    gint64 first = journal->latest_piece;
    g_auto(Piece) piece = {first + 1, PIECE_FILE,
                           g_variant_ref_sink(g_variant_new(
                               "(^ay^ayxuxtbt)", ".", "victim", first, S_IFREG | 0600, (gint64)0,
                               (guint64)0, TRUE, (guint64)XXH3_64bits("0123456789", 10)))};
    /* No splices can give a file whose hash is 0. */
    g_assert_false(file_undo(journal, unit, &piece, &first, NULL));
    g_assert_true(journal_drop_pieces(journal, unit, first, NULL));
}

static void run_trash(Text input, Arena *arena G_GNUC_UNUSED)
{
    gboolean is_rows = take_choice(&input, 2) && database;
    g_autoptr(GBytes) bytes = g_bytes_new(input.data, input.length);
    g_autoptr(GVariant) data = g_variant_ref_sink(g_variant_new_from_bytes(
        G_VARIANT_TYPE(is_rows ? "a" TABLE_EDIT_TYPE : PIECE_BYTES_TYPE), bytes, FALSE));
    g_auto(RowBatch) batch = {0};
    if (!is_rows)
        undo_splices(data);
    else if (row_batch_begin(&batch, database, FALSE, NULL))
        row_undo(database, data, NULL);
}

const Target STATE_TARGETS[] = {
    {"command", prepare_commands, run_command},
    {"cache", prepare_cache, run_cache},
    {"notes", prepare_notes, run_notes},
    {"trash", prepare_trash, run_trash},
    {0},
};
