#include "convofs/base/lines.h"

#include <unistd.h>

#include "convofs/base/limits.h"
#include "scratch.h"

static Line expect_line(LineReader *reader, const char *text, gint64 offset, gint64 end)
{
    Line line;
    g_assert_true(line_reader_next(reader, &line, NULL));
    g_assert_cmpmem(line.text.data, line.text.length, text, strlen(text));
    g_assert_cmpint(line.offset, ==, offset);
    g_assert_cmpint(line.end, ==, end);
    return line;
}

static void expect_end(LineReader *reader)
{
    Line line;
    g_autoptr(GError) error = NULL;
    g_assert_false(line_reader_next(reader, &line, &error));
    g_assert_no_error(error);
}

static void endings_and_the_byte_order_mark_are_not_text(void)
{
    g_auto(Fd) fd = scratch_open("file", TEXT("\uFEFFone\r\n\ntwo"));
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    g_assert_true(expect_line(reader, "one", 3, 8).terminated);
    g_assert_true(expect_line(reader, "", 8, 9).terminated);
    g_assert_false(expect_line(reader, "two", 9, 12).terminated);
    expect_end(reader);
}

static void reading_starts_at_any_line(void)
{
    g_auto(Fd) fd = scratch_open("file", TEXT("one\ntwo\n"));
    g_autoptr(LineReader) reader = line_reader_new(fd, 4);
    expect_line(reader, "two", 4, 8);
    expect_end(reader);
}

static void lines_of_any_length_come_back_whole(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) file = g_string_new(NULL);
    for (int i = 0; i < 200; i++) {
        gsize length = (gsize)g_rand_int_range(random, 0, 2 << (i % 19));
        g_ptr_array_add(lines, g_strnfill(length, (char)('a' + i % 26)));
        g_string_append_printf(file, "%s\n", (char *)lines->pdata[i]);
    }
    g_auto(Fd) fd = scratch_open("file", text_of_buffer(file));
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    gint64 offset = 0;
    for (guint i = 0; i < lines->len; i++) {
        gint64 end = offset + (gint64)strlen(lines->pdata[i]) + 1;
        offset = expect_line(reader, lines->pdata[i], offset, end).end;
    }
    expect_end(reader);
}

static void a_line_past_the_limit_is_stepped_over(void)
{
    const gint64 length = 2 * LIMIT_RECORD_BYTES;
    g_auto(Fd) fd = scratch_open("file", TEXT("a"));
    g_assert_no_errno(truncate(scratch_path("file"), length));
    scratch_write("file", "a", TEXT("\nnext\n"));
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    g_assert_true(expect_line(reader, "", 0, length + 1).too_long);
    g_assert_false(expect_line(reader, "next", length + 1, length + 6).too_long);
}

static void a_failed_read_is_not_the_end(void)
{
    g_autoptr(LineReader) reader = line_reader_new(-1, 0);
    g_autoptr(GError) error = NULL;
    Line line;
    g_assert_false(line_reader_next(reader, &line, &error));
    g_assert_nonnull(error);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lines/endings-and-the-byte-order-mark-are-not-text",
                    endings_and_the_byte_order_mark_are_not_text);
    g_test_add_func("/lines/reading-starts-at-any-line", reading_starts_at_any_line);
    g_test_add_func("/lines/lines-of-any-length-come-back-whole",
                    lines_of_any_length_come_back_whole);
    g_test_add_func("/lines/a-line-past-the-limit-is-stepped-over",
                    a_line_past_the_limit_is_stepped_over);
    g_test_add_func("/lines/a-failed-read-is-not-the-end", a_failed_read_is_not_the_end);
    return g_test_run();
}
