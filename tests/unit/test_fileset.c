#include "convofs/base/fileset.h"

#include <unistd.h>

#include "scratch.h"

static gboolean filter(const char *relative, gboolean is_directory)
{
    return is_directory ? !g_str_has_suffix(relative, "ignored")
                        : g_str_has_suffix(relative, ".log");
}

/* Updates the set, which must have changed to these "name:size" entries. */
static void expect_change(FileSet *set, const char *expected)
{
    g_assert_true(fileset_update(set));
    GHashTable *entries = fileset_entries(set);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(entries), (GCompareFunc)g_strcmp0);
    g_autoptr(GString) actual = g_string_new(NULL);
    for (const GList *name = names; name; name = name->next) {
        const FileEntry *entry = g_hash_table_lookup(entries, name->data);
        g_string_append_printf(actual, "%s:%d ", entry->relative, (int)entry->size);
    }
    g_assert_cmpstr(g_strchomp(actual->str), ==, expected);
    g_assert_false(fileset_update(set));
}

static void files_come_grow_move_and_go(void)
{
    scratch_write("root/a.log", "w", TEXT("1"));
    g_autoptr(FileSet) set = fileset_new(scratch_path("root"), filter);
    expect_change(set, "a.log:1");
    scratch_write("root/x/y/b.log", "w", TEXT("1"));
    expect_change(set, "a.log:1 x/y/b.log:1");
    scratch_write("root/x/y/b.log", "a", TEXT("2"));
    expect_change(set, "a.log:1 x/y/b.log:2");
    g_assert_no_errno(rename(scratch_path("root/x"), scratch_path("root/z")));
    expect_change(set, "a.log:1 z/y/b.log:2");
    g_assert_no_errno(rename(scratch_path("root/z/y/b.log"), scratch_path("root/a.log")));
    expect_change(set, "a.log:2");
    g_assert_no_errno(unlink(scratch_path("root/a.log")));
    expect_change(set, "");
}

static void what_the_filter_refuses_is_no_change(void)
{
    scratch_write("root/a.log", "w", TEXT("1"));
    g_autoptr(FileSet) set = fileset_new(scratch_path("root"), filter);
    expect_change(set, "a.log:1");
    scratch_write("root/a.tmp", "w", TEXT("1"));
    scratch_write("root/ignored/b.log", "w", TEXT("1"));
    g_assert_false(fileset_update(set));
}

static void the_root_may_come_late_or_be_replaced(void)
{
    g_autoptr(FileSet) set = fileset_new(scratch_path("root"), filter);
    expect_change(set, "");
    scratch_write("root/a.log", "w", TEXT("1"));
    expect_change(set, "a.log:1");
    g_assert_no_errno(rename(scratch_path("root"), scratch_path("old")));
    scratch_write("root/b.log", "w", TEXT("1"));
    expect_change(set, "b.log:1");
}

static void a_root_that_is_a_file_is_the_only_member(void)
{
    g_autoptr(FileSet) set = fileset_new(scratch_write("any name", "w", TEXT("1")), filter);
    expect_change(set, "any name:1");
    scratch_write("any name", "a", TEXT("2"));
    expect_change(set, "any name:2");
}

static void only_links_to_directories_at_the_top_are_followed(void)
{
    const char *outside = scratch_write("outside/a.log", "w", TEXT("1"));
    g_assert_no_errno(symlink(outside, scratch_path("root/link.log")));
    g_assert_no_errno(symlink(scratch_path("outside"), scratch_path("root/x/deep")));
    g_autoptr(FileSet) set = fileset_new(scratch_path("root"), filter);
    expect_change(set, "");
    g_assert_no_errno(symlink(scratch_path("outside"), scratch_path("root/moved")));
    expect_change(set, "moved/a.log:1");
    g_assert_no_errno(unlink(scratch_path("root/moved")));
    expect_change(set, "");
}

static void a_directory_with_two_names_changes_under_both(void)
{
    scratch_write("root/real/a.log", "w", TEXT("1"));
    g_assert_no_errno(symlink("real", scratch_path("root/alias")));
    g_autoptr(FileSet) set = fileset_new(scratch_path("root"), filter);
    expect_change(set, "alias/a.log:1 real/a.log:1");
    scratch_write("root/real/a.log", "a", TEXT("2"));
    expect_change(set, "alias/a.log:2 real/a.log:2");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fileset/files-come-grow-move-and-go", files_come_grow_move_and_go);
    g_test_add_func("/fileset/what-the-filter-refuses-is-no-change",
                    what_the_filter_refuses_is_no_change);
    g_test_add_func("/fileset/the-root-may-come-late-or-be-replaced",
                    the_root_may_come_late_or_be_replaced);
    g_test_add_func("/fileset/a-root-that-is-a-file-is-the-only-member",
                    a_root_that_is_a_file_is_the_only_member);
    g_test_add_func("/fileset/only-links-to-directories-at-the-top-are-followed",
                    only_links_to_directories_at_the_top_are_followed);
    g_test_add_func("/fileset/a-directory-with-two-names-changes-under-both",
                    a_directory_with_two_names_changes_under_both);
    return g_test_run();
}
