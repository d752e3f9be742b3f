#include "sources/files/jsonl.h"

#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"
#include "scratch.h"

typedef struct {
    Fd fd;
    GString *seen;
} Log;

/* Logs each record's "n", or "?" for damage, and checks that its span reads back the same. */
static gboolean log_entry(const JsonlEntry *entry, gpointer data)
{
    Log *log = data;
    g_autoptr(GError) error = NULL;
    const Token *again = jsonl_read(log->fd, entry->span, entry->arena, &error);
    gint64 number = token_integer(token_get(entry->root, "n"), -1);
    g_assert_cmpint(token_integer(token_get(again, "n"), -1), ==, number);
    g_assert_true(entry->root ? !error : error_is_bad_record(error));
    g_string_append_c(log->seen, (char)(entry->root ? '0' + number : '?'));
    return TRUE;
}

static void expect_scan(Fd fd, JsonlProgress *progress, const char *expected)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    g_assert_true(jsonl_scan(fd, progress, log_entry, &(Log){fd, seen}, NULL));
    g_assert_cmpstr(seen->str, ==, expected);
}

static void expect_records(Text file, const char *expected)
{
    g_auto(Fd) fd = scratch_open("file", file);
    expect_scan(fd, &(JsonlProgress){0}, expected);
}

static void an_edited_file_reads_like_a_clean_one(void)
{
    expect_records(TEXT("\uFEFF{\"n\":1}\r\n\r\n \t\n  {\"n\":2} \r\n{\"n\":3}"), "123");
}

static void damage_costs_no_whole_record(void)
{
    expect_records(TEXT("{\"n\":1}\n{\"n\":\n[1]\n{\"n\":2}\n"), "1??2");
    expect_records(TEXT("{\"n\":1}\n\0\0\0{\"n\":2}\0\0{\"n\":3}\n"), "123");
    expect_records(TEXT("{\"n\":1,\"s\":\"cut{\"n\":2,\"s\":\"}\\\"{\"}\n"), "?2");
    expect_records(TEXT("{\"n\":1}{\"n\":2}\n"), "12");
    expect_records(TEXT("{\"n\":1}{\"n\":2}{\"n\":3}\n"), "123");
    expect_records(TEXT("{\"n\":{\"n\":1}{\"n\":2}\n"), "?2");
}

static void a_record_past_the_limit_is_reported(void)
{
    g_autofree char *filler = g_strnfill(LIMIT_RECORD_BYTES + 1, 'x');
    g_auto(Fd) fd = scratch_open("file", text_of(filler));
    JsonlProgress progress = {0};
    expect_scan(fd, &progress, "?");
    scratch_write("file", "a", TEXT("\n{\"n\":1}\n"));
    expect_scan(fd, &progress, "1");
    expect_scan(fd, &(JsonlProgress){0}, "?1");
}

static void growth_by_any_pieces_shows_each_record_once(void)
{
    const Text whole = TEXT("\uFEFF{\"n\":1,\"o\":{\"n\":9}}\r\n\0\0{\"n\":2}\nbad\n\n{\"n\":3}\n");
    for (gsize piece = 1; piece <= whole.length; piece++) {
        g_auto(Fd) fd = scratch_open("file", TEXT(""));
        g_autoptr(GString) seen = g_string_new(NULL);
        JsonlProgress progress = {0};
        for (gsize at = 0; at < whole.length; at += piece) {
            scratch_write("file", "a", (Text){whole.data + at, MIN(piece, whole.length - at)});
            g_assert_true(at == 0 || jsonl_can_resume(fd, &progress));
            g_assert_true(jsonl_scan(fd, &progress, log_entry, &(Log){fd, seen}, NULL));
        }
        g_assert_cmpstr(seen->str, ==, "12?3");
    }
}

static void a_rewritten_file_is_not_resumed(void)
{
    const Text REWRITES[] = {TEXT(""), TEXT("{\"n\":2}\n{\"n\":3}\n")};
    for (gsize i = 0; i < G_N_ELEMENTS(REWRITES); i++) {
        g_auto(Fd) fd = scratch_open("file", TEXT("{\"n\":1}\n"));
        JsonlProgress progress = {0};
        expect_scan(fd, &progress, "1");
        g_assert_true(jsonl_can_resume(fd, &progress));
        scratch_write("file", "w", REWRITES[i]);
        g_assert_false(jsonl_can_resume(fd, &progress));
    }
}

static void the_tail_has_only_whole_records(void)
{
    static const char *const BY_LENGTH[] = {
        [7] = "", [8] = "3", [15] = "3", [16] = "23", [23] = "23", [24] = "123", [99] = "123"};
    g_auto(Fd) fd = scratch_open("file", TEXT("{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n"));
    for (gsize length = 0; length < G_N_ELEMENTS(BY_LENGTH); length++) {
        if (!BY_LENGTH[length])
            continue;
        g_autoptr(GString) seen = g_string_new(NULL);
        g_assert_true(jsonl_scan_tail(fd, (gint64)length, log_entry, &(Log){fd, seen}, NULL));
        g_assert_cmpstr(seen->str, ==, BY_LENGTH[length]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/jsonl/an-edited-file-reads-like-a-clean-one",
                    an_edited_file_reads_like_a_clean_one);
    g_test_add_func("/jsonl/damage-costs-no-whole-record", damage_costs_no_whole_record);
    g_test_add_func("/jsonl/a-record-past-the-limit-is-reported",
                    a_record_past_the_limit_is_reported);
    g_test_add_func("/jsonl/growth-by-any-pieces-shows-each-record-once",
                    growth_by_any_pieces_shows_each_record_once);
    g_test_add_func("/jsonl/a-rewritten-file-is-not-resumed", a_rewritten_file_is_not_resumed);
    g_test_add_func("/jsonl/the-tail-has-only-whole-records", the_tail_has_only_whole_records);
    return g_test_run();
}
