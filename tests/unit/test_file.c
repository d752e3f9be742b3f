#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"
#include "scratch.h"

static gboolean opens_beneath(const char *relative)
{
    g_autoptr(GError) error = NULL;
    g_auto(Fd) fd = file_open_beneath(scratch_path("store"), relative, &error);
    g_assert_cmpint(fd < 0, ==, error != NULL);
    return fd >= 0;
}

static void no_stored_path_leaves_its_store(void)
{
    const char *secret = scratch_write("outside/secret", "w", TEXT("x"));
    scratch_write("store/folder/file", "w", TEXT("x"));
    g_assert_no_errno(symlink(secret, scratch_path("store/link")));
    g_assert_no_errno(symlink("../outside", scratch_path("store/door")));
    g_assert_true(opens_beneath("folder/file"));
    g_assert_false(opens_beneath("../outside/secret"));
    g_assert_false(opens_beneath("folder/../../outside/secret"));
    g_assert_false(opens_beneath("link"));
    g_assert_false(opens_beneath("door/secret"));
    g_assert_false(opens_beneath(secret));
    g_assert_false(opens_beneath("folder"));
    g_assert_false(opens_beneath(""));
}

static void a_fifo_is_refused_without_waiting(void)
{
    g_autoptr(GError) error = NULL;
    g_assert_no_errno(mkfifo(scratch_path("fifo"), 0600));
    g_assert_cmpint(file_open(scratch_path("fifo"), &error), <, 0);
    g_assert_cmpint(error_code(error), ==, EINVAL);
}

static int range_error(Fd fd, gint64 offset, gint64 length, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Text bytes;
    if (file_read_range(fd, offset, length, arena, &bytes, &error))
        g_assert_true(text_is(bytes, expected));
    return error_code(error);
}

static void a_range_is_read_exactly_or_not_at_all(void)
{
    g_auto(Fd) fd = scratch_open("file", TEXT("abcdef"));
    g_assert_cmpint(range_error(fd, 2, 3, "cde"), ==, 0);
    g_assert_cmpint(range_error(fd, 6, 0, ""), ==, 0);
    g_assert_cmpint(range_error(fd, 4, 3, ""), ==, ESTALE);
    g_assert_cmpint(range_error(fd, 0, LIMIT_RECORD_BYTES + 1, ""), ==, EFBIG);
}

static void the_stamp_sees_a_write_that_restores_the_mtime(void)
{
    struct stat before = {.st_ino = 1, .st_size = 2, .st_mtim = {3, 4}, .st_ctim = {5, 6}};
    struct stat after = before;
    after.st_atim.tv_sec++;
    g_assert_cmpuint(file_stamp(&before), ==, file_stamp(&after));
    after.st_ctim.tv_nsec++;
    g_assert_cmpuint(file_stamp(&before), !=, file_stamp(&after));
}

static void a_file_settles_once_its_clock_has_surely_ticked(void)
{
    time_t now = time(NULL);
    g_assert_true(file_is_settled(&(struct stat){.st_ctim = {now - 2, 1}}));
    g_assert_true(file_is_settled(&(struct stat){.st_ctim = {now - 3, 0}}));
    g_assert_false(file_is_settled(&(struct stat){.st_ctim = {now + 3600, 1}}));
}

static void only_whole_names_are_below_a_directory(void)
{
    g_assert_cmpstr(path_below("/a/b/c", "/a"), ==, "b/c");
    g_assert_cmpstr(path_below("/a/b", "/a/"), ==, "b");
    g_assert_cmpstr(path_below("/a", "/"), ==, "a");
    g_assert_cmpstr(path_below("/a", "/a"), ==, "");
    g_assert_null(path_below("/ab", "/a"));
    g_assert_null(path_below("/a", ""));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/file/no-stored-path-leaves-its-store", no_stored_path_leaves_its_store);
    g_test_add_func("/file/a-fifo-is-refused-without-waiting", a_fifo_is_refused_without_waiting);
    g_test_add_func("/file/a-range-is-read-exactly-or-not-at-all",
                    a_range_is_read_exactly_or_not_at_all);
    g_test_add_func("/file/the-stamp-sees-a-write-that-restores-the-mtime",
                    the_stamp_sees_a_write_that_restores_the_mtime);
    g_test_add_func("/file/a-file-settles", a_file_settles_once_its_clock_has_surely_ticked);
    g_test_add_func("/file/only-whole-names-are-below-a-directory",
                    only_whole_names_are_below_a_directory);
    return g_test_run();
}
