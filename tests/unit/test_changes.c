/* Change sets on real files and databases, and their undoing, below the level of jobs. */
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"
#include "edit/file_changes.h"
#include "edit/row_changes.h"
#include "scratch.h"

typedef struct {
    char *directory;
    char *database;
    Connection *connection;
    Journal *journal;
    const Unit *unit;
    ChangeSet *set;
} Fixture;

static void run_sql(const Fixture *fixture, const char *sql)
{
    g_assert_cmpint(sqlite3_exec(fixture->connection->handle, sql, NULL, NULL, NULL), ==,
                    SQLITE_OK);
}

static void set_up(Fixture *fixture, gconstpointer unused G_GNUC_UNUSED)
{
    fixture->directory = g_strdup(scratch_path("store"));
    g_mkdir_with_parents(fixture->directory, 0700);
    fixture->database = g_build_filename(fixture->directory, "store.db", NULL);
    g_file_set_contents(fixture->database, "", 0, NULL);
    fixture->connection = row_writer_open(fixture->database, FALSE, NULL);
    run_sql(fixture,
            "CREATE TABLE t(id TEXT PRIMARY KEY, data, weight REAL);"
            "INSERT INTO t VALUES ('a', '[1,2,3]', 0.5), ('b', x'00ff', 2), ('c', NULL, NULL);"
            "ALTER TABLE t ADD COLUMN added INTEGER NOT NULL DEFAULT 7;"
            "CREATE TABLE w(id PRIMARY KEY) WITHOUT ROWID; INSERT INTO w VALUES (1), (2)");
    fixture->journal = journal_create(fixture->directory, "entry", "test", 1, NULL);
    fixture->unit = journal_add_unit(fixture->journal, &(Unit){0}, NULL);
    fixture->set = changes_new();
    changes_use_database(fixture->set, fixture->database);
}

static void tear_down(Fixture *fixture, gconstpointer unused G_GNUC_UNUSED)
{
    changes_free(fixture->set);
    journal_close(fixture->journal);
    connection_close(fixture->connection);
    g_free(fixture->database);
    g_free(fixture->directory);
}

static char *dump(const Fixture *fixture)
{
    g_auto(Rows) rows =
        rows_query(fixture->connection,
                   "SELECT group_concat(rowid || id || quote(data) || quote(weight) || added, ' ') "
                   "|| ' ' || (SELECT count(*) FROM w) FROM t",
                   "");
    g_assert_true(rows_next(&rows));
    return g_strdup(rows_string(&rows, 0));
}

static int apply_rows(const Fixture *fixture)
{
    g_autoptr(GError) error = NULL;
    g_auto(RowBatch) batch = {0};
    gboolean ok = row_batch_begin(&batch, fixture->connection, TRUE, &error);
    for (guint i = 0; ok && i < fixture->set->changes->len; i++) {
        gboolean is_done = FALSE;
        ok = row_batch_apply(&batch, fixture->set->changes->pdata[i], &is_done, &error) && is_done;
    }
    if (ok)
        row_batch_commit(&batch, fixture->journal, &error);
    return error_code(error);
}

static int undo_rows(const Fixture *fixture)
{
    g_autoptr(GError) error = NULL;
    g_auto(Piece) piece = {0};
    g_assert_true(journal_read_piece(fixture->journal, fixture->unit, G_MAXINT64, &piece, NULL));
    g_autoptr(GVariant) edits = g_variant_get_child_value(piece.data, 1);
    row_undo(fixture->connection, edits, &error);
    return error_code(error);
}

static gboolean is_odd(const Token *item, gpointer unused G_GNUC_UNUSED)
{
    return token_integer(item, 0) % 2 != 0;
}

static Change *add_splice_of_a(ChangeSet *set)
{
    Text original = TEXT("[1,2,3]");
    g_auto(Splices) splices = splices_start(set->arena);
    splices_set_origin(&splices, original.data, 0);
    splices_remove_items(&splices, token_parse(set->arena, original, NULL), is_odd, NULL);
    return changes_splice_row(set, "t", "data", changes_sql(set, "id = ?", "s", "a"), original,
                              &splices);
}

static void rows_come_back_exactly_and_undoing_twice_is_harmless(Fixture *fixture,
                                                                 gconstpointer unused G_GNUC_UNUSED)
{
    ChangeSet *set = fixture->set;
    g_autofree char *before = dump(fixture);
    add_splice_of_a(set);
    changes_delete_rows(set, "t", changes_sql(set, "id = ?", "s", "b"))->is_gradual = TRUE;
    changes_update_rows(set, "t", changes_sql(set, "added = ?", "i", (gint64)8),
                        changes_sql(set, "id = ?", "s", "c"));
    changes_insert_row(set, "t", changes_sql(set, "(id, data) VALUES (?, ?)", "ss", "d", NULL));
    changes_delete_rows(set, "w", changes_sql(set, "TRUE", ""))->is_gradual = TRUE;
    g_assert_cmpint(apply_rows(fixture), ==, 0);
    g_autofree char *after = dump(fixture);
    g_assert_cmpstr(after, ==, "1a'[2]'0.57 3cNULLNULL8 4dNULLNULL7 0");
    for (int round = 0; round < 2; round++) {
        g_assert_cmpint(undo_rows(fixture), ==, 0);
        g_autofree char *restored = dump(fixture);
        g_assert_cmpstr(restored, ==, before);
    }
}

static void a_row_that_changed_is_neither_edited_nor_undone(Fixture *fixture,
                                                            gconstpointer unused G_GNUC_UNUSED)
{
    add_splice_of_a(fixture->set);
    g_assert_cmpint(apply_rows(fixture), ==, 0);
    g_assert_cmpint(apply_rows(fixture), ==, ESTALE);
    run_sql(fixture, "UPDATE t SET data = '[2,4]' WHERE id = 'a'");
    g_assert_cmpint(undo_rows(fixture), ==, ESTALE);
}

static void a_shared_row_that_changed_is_undone_its_own_way(Fixture *fixture,
                                                            gconstpointer unused G_GNUC_UNUSED)
{
    Change *change = add_splice_of_a(fixture->set);
    change->is_shared = TRUE;
    change->undo_instead =
        changes_sql(fixture->set, "UPDATE t SET data = json_insert(data, '$[#]', ?) WHERE id = 'a'",
                    "i", (gint64)1);
    g_assert_cmpint(apply_rows(fixture), ==, 0);
    run_sql(fixture, "UPDATE t SET data = '[2,4]' WHERE id = 'a'");
    g_assert_cmpint(undo_rows(fixture), ==, 0);
    g_autofree char *restored = dump(fixture);
    g_assert_true(g_str_has_prefix(restored, "1a'[2,4,1]'"));
}

static void a_row_in_the_place_of_a_deleted_one_stays(Fixture *fixture,
                                                      gconstpointer unused G_GNUC_UNUSED)
{
    changes_delete_rows(fixture->set, "t", changes_sql(fixture->set, "id = 'a'", ""));
    g_assert_cmpint(apply_rows(fixture), ==, 0);
    run_sql(fixture, "INSERT INTO t(id, data) VALUES ('a', 'new')");
    g_ptr_array_set_size(fixture->set->changes, 0);
    changes_insert_row(fixture->set, "t", changes_sql(fixture->set, "(id) VALUES ('a')", ""));
    g_assert_cmpint(apply_rows(fixture), ==, ESTALE);
    g_assert_cmpint(undo_rows(fixture), ==, ESTALE);
    g_autofree char *after = dump(fixture);
    g_assert_nonnull(strstr(after, "a'new'"));
}

static void edits_that_build_on_each_other_can_be_undone_twice(Fixture *fixture,
                                                               gconstpointer unused G_GNUC_UNUSED)
{
    ChangeSet *set = fixture->set;
    g_autofree char *before = dump(fixture);
    for (int i = 0; i < 2; i++)
        changes_update_rows(set, "t", changes_sql(set, "added = added + 1", ""),
                            changes_sql(set, "id = 'c'", ""));
    g_assert_cmpint(apply_rows(fixture), ==, 0);
    for (int round = 0; round < 2; round++) {
        g_assert_cmpint(undo_rows(fixture), ==, 0);
        g_autofree char *restored = dump(fixture);
        g_assert_cmpstr(restored, ==, before);
    }
}

static guint64 write_file(const Fixture *fixture, const char *relative, const char *content)
{
    g_autofree char *path = g_build_filename(fixture->directory, relative, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    g_assert_true(g_file_set_contents(path, content, -1, NULL));
    struct stat status;
    g_assert_cmpint(stat(path, &status), ==, 0);
    return file_stamp(&status);
}

/* NULL stands for no file. */
static void assert_file(const Fixture *fixture, const char *relative, const char *expected)
{
    g_autofree char *path = g_build_filename(fixture->directory, relative, NULL);
    g_autofree char *content = NULL;
    g_file_get_contents(path, &content, NULL, NULL);
    g_assert_cmpstr(content, ==, expected);
}

static int apply_files(const Fixture *fixture)
{
    g_autoptr(GError) error = NULL;
    g_auto(FileBatch) batch = file_batch_start(fixture->journal, fixture->set->left);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < fixture->set->changes->len; i++)
        ok = file_batch_prepare(&batch, fixture->set->changes->pdata[i], &error);
    if (ok)
        file_batch_commit(&batch, &error);
    return error_code(error);
}

static int undo_files(const Fixture *fixture)
{
    g_autoptr(GError) error = NULL;
    for (gint64 first = G_MAXINT64; first > 1 && !error;) {
        g_auto(Piece) piece = {0};
        g_assert_true(journal_read_piece(fixture->journal, fixture->unit, first - 1, &piece, NULL));
        first = piece.number;
        if (piece.kind == PIECE_FILE)
            file_undo(fixture->journal, fixture->unit, &piece, &first, &error);
        else
            file_undo_overwrite(&piece, &error);
    }
    return error_code(error);
}

static void files_come_back_exactly(Fixture *fixture, gconstpointer unused G_GNUC_UNUSED)
{
    ChangeSet *set = fixture->set;
    g_autofree char *large = g_strnfill(9000000, 'x');
    write_file(fixture, "tree/inner/large", large);
    write_file(fixture, "tree/empty", "");
    write_file(fixture, "log", "one\ntwo\n");
    guint64 stamp = write_file(fixture, "session", "abcdefgh");
    g_auto(Splices) splices = splices_start(set->arena);
    splices_add(&splices, 8, 0, TEXT("!"));
    splices_add(&splices, 1, 3, TEXT("-"));
    splices_add(&splices, 4, 1, TEXT(""));
    changes_remove_path(set, fixture->directory, "tree");
    changes_remove_path(set, fixture->directory, "absent/file");
    changes_overwrite_file(set, fixture->directory, "log", 4, TEXT("two"), "   ");
    changes_splice_file(set, fixture->directory, "session", stamp, &splices);

    g_assert_cmpint(apply_files(fixture), ==, 0);
    assert_file(fixture, "tree/inner/large", NULL);
    assert_file(fixture, "log", "one\n   \n");
    assert_file(fixture, "session", "a-fgh!");
    for (int round = 0; round < 2; round++) {
        g_assert_cmpint(undo_files(fixture), ==, 0);
        assert_file(fixture, "tree/inner/large", large);
        assert_file(fixture, "tree/empty", "");
        assert_file(fixture, "log", "one\ntwo\n");
        assert_file(fixture, "session", "abcdefgh");
    }
}

static void
a_file_in_the_place_of_a_removed_one_is_not_overwritten(Fixture *fixture,
                                                        gconstpointer unused G_GNUC_UNUSED)
{
    write_file(fixture, "session", "old");
    changes_remove_path(fixture->set, fixture->directory, "session");
    g_assert_cmpint(apply_files(fixture), ==, 0);
    write_file(fixture, "session", "new");
    g_assert_cmpint(undo_files(fixture), ==, ESTALE);
    assert_file(fixture, "session", "new");
}

/* The agent writes after the inverse is saved, and before the change is made. */
static void assert_write_survives(Fixture *fixture, const Change *change, const char *relative)
{
    g_autoptr(GError) error = NULL;
    g_auto(FileBatch) batch = file_batch_start(fixture->journal, fixture->set->left);
    g_assert_true(file_batch_prepare(&batch, change, NULL));
    write_file(fixture, relative, "written since");
    g_assert_false(file_batch_commit(&batch, &error));
    g_assert_cmpint(error_code(error), ==, ESTALE);
    assert_file(fixture, relative, "written since");
    assert_file(fixture, ".convofs-new", NULL);
}

static void a_write_at_the_last_moment_is_never_lost(Fixture *fixture,
                                                     gconstpointer unused G_GNUC_UNUSED)
{
    ChangeSet *set = fixture->set;
    const char *root = fixture->directory;
    write_file(fixture, "removed", "old");
    assert_write_survives(fixture, changes_remove_path(set, root, "removed"), "removed");
    write_file(fixture, "tree/old", "old");
    assert_write_survives(fixture, changes_remove_path(set, root, "tree"), "tree/new");
    write_file(fixture, "log", "old");
    assert_write_survives(fixture, changes_overwrite_file(set, root, "log", 0, TEXT("old"), "   "),
                          "log");
    guint64 stamp = write_file(fixture, "spliced", "old");
    g_auto(Splices) splices = splices_start(set->arena);
    splices_add(&splices, 0, 1, TEXT(""));
    assert_write_survives(fixture, changes_splice_file(set, root, "spliced", stamp, &splices),
                          "spliced");
}

static void an_overwrite_is_not_undone_over_a_later_one(Fixture *fixture,
                                                        gconstpointer unused G_GNUC_UNUSED)
{
    write_file(fixture, "log", "old");
    changes_overwrite_file(fixture->set, fixture->directory, "log", 0, TEXT("old"), "   ");
    g_assert_cmpint(apply_files(fixture), ==, 0);
    write_file(fixture, "log", "new");
    g_assert_cmpint(undo_files(fixture), ==, ESTALE);
    assert_file(fixture, "log", "new");
}

static void no_path_leads_outside_its_root(Fixture *fixture, gconstpointer unused G_GNUC_UNUSED)
{
    write_file(fixture, "outside/precious", "kept");
    write_file(fixture, "root/file", "");
    g_autofree char *root = g_build_filename(fixture->directory, "root", NULL);
    g_autofree char *link = g_build_filename(root, "link", NULL);
    g_assert_cmpint(symlink("../outside", link), ==, 0);
    changes_remove_path(fixture->set, root, "link/precious");
    changes_remove_path(fixture->set, root, "link");
    g_assert_cmpint(apply_files(fixture), ==, 0);
    static const char *const ESCAPES[] = {"../outside/precious", "", ".", "file/"};
    for (gsize i = 0; i < G_N_ELEMENTS(ESCAPES); i++) {
        g_ptr_array_set_size(fixture->set->changes, 0);
        changes_remove_path(fixture->set, root, ESCAPES[i]);
        g_assert_cmpint(apply_files(fixture), ==, EINVAL);
    }
    assert_file(fixture, "outside/precious", "kept");
}

static void a_saved_row_with_too_few_values_is_refused(Fixture *fixture,
                                                       gconstpointer unused G_GNUC_UNUSED)
{
    g_autoptr(GVariant) edits = g_variant_ref_sink(g_variant_new_parsed(
        "@a" TABLE_EDIT_TYPE " [('t', ['id', 'data'], false, '', [], [(9, [(3, [100])])], [])]"));
    g_autoptr(GError) error = NULL;
    g_assert_false(row_undo(fixture->connection, edits, &error));
    g_assert_cmpint(error_code(error), ==, EIO);
}

#define ADD(test) g_test_add("/changes/" #test, Fixture, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(rows_come_back_exactly_and_undoing_twice_is_harmless);
    ADD(a_row_that_changed_is_neither_edited_nor_undone);
    ADD(a_shared_row_that_changed_is_undone_its_own_way);
    ADD(a_saved_row_with_too_few_values_is_refused);
    ADD(a_row_in_the_place_of_a_deleted_one_stays);
    ADD(edits_that_build_on_each_other_can_be_undone_twice);
    ADD(files_come_back_exactly);
    ADD(a_file_in_the_place_of_a_removed_one_is_not_overwritten);
    ADD(a_write_at_the_last_moment_is_never_lost);
    ADD(an_overwrite_is_not_undone_over_a_later_one);
    ADD(no_path_leads_outside_its_root);
    return g_test_run();
}
