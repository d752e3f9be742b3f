#include "convofs/base/text.h"

static void assert_unescapes(const char *escaped, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    g_assert_cmpstr(text_unescape(arena, text_of(escaped)).data, ==, expected);
}

static void escapes_become_their_characters(void)
{
    assert_unescapes("a\\n\\t\\\"b\\\" C:\\\\temp \\/", "a\n\t\"b\" C:\\temp /");
    assert_unescapes("\\u00e9 \\u7a0e \\ud83e\\uddfe", "é 税 🧾");
}

static void damage_is_replaced_and_the_rest_kept(void)
{
    assert_unescapes("a\\ud83db\\u0000c\\udc00d", "a\uFFFDb\uFFFDc\uFFFDd");
    assert_unescapes("a\xff\xfe税\xe7\xa8", "a\uFFFD\uFFFD税\uFFFD\uFFFD");
}

static void terminal_codes_never_survive(void)
{
    assert_unescapes("\\u001b[1;31mred\\u001b[0m", "red");
    assert_unescapes("\\u001b]0;title\\u0007", "\uFFFD]0;title\uFFFD");
    assert_unescapes("\xc2\x9b\\u009b\x7f£", "\uFFFD\uFFFD\uFFFD£");
}

static void line_endings_become_newlines(void)
{
    assert_unescapes("a\\r\\nb\\rc\\r\\n\\nd", "a\nb\nc\n\nd");
}

static void any_bytes_come_out_clean_and_stay_so(void)
{
    static const char ALPHABET[] = "ab \\\\u0d8c[m\r\n\x1b\xc2\x9b\xe7\xa8\x8e\xf0\xed\0";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Arena) arena = arena_new();
    for (int round = 0; round < 5000; round++, arena_reset(arena)) {
        gsize length = (gsize)g_rand_int_range(random, 1, 80);
        g_autofree char *raw = g_malloc(length);
        for (gsize i = 0; i < length; i++)
            raw[i] = ALPHABET[g_rand_int_range(random, 0, sizeof ALPHABET)];
        Text clean = (round % 2 ? text_clean : text_unescape)(arena, (Text){raw, length});
        g_assert_true(g_utf8_validate_len(clean.data, clean.length, NULL));
        for (const char *at = clean.data; *at; at = g_utf8_next_char(at))
            g_assert_true(*at == '\n' || *at == '\t' || !g_unichar_iscntrl(g_utf8_get_char(at)));
        g_assert_cmpstr(text_clean(arena, clean).data, ==, clean.data);
    }
}

/* Long strings take another path than short ones. */
static void a_long_string_decodes_as_its_pieces_do(void)
{
    static const char *const PIECES[] = {
        "\\n",        "\\t",
        "\\\"",       "\\\\",
        "\\/",        "\\r\\n",
        "\\r ",       "\\u00e9",
        "é",          "\x7F",
        "\xFF",       "n",
        "\\u001b[1m", " ",
        "\n",         "a run of ordinary text that is longer than the bytes that move at once"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GString) escaped = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        int kinds = g_rand_int_range(random, 1, G_N_ELEMENTS(PIECES) + 1);
        for (int i = g_rand_int_range(random, 1, 300); i > 0; i--) {
            const char *piece =
                g_rand_boolean(random) ? "x" : PIECES[g_rand_int_range(random, 0, kinds)];
            g_string_append(escaped, piece);
            text_append(expected, text_unescape(arena, text_of(piece)));
        }
        assert_unescapes(escaped->str, expected->str);
    }
}

static void a_needle_is_found_where_memmem_finds_it(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        char bytes[600];
        for (gsize i = 0; i < sizeof bytes; i++)
            bytes[i] = g_rand_boolean(random) ? 'a' : '\xE9';
        Text needle = {bytes, (gsize)g_rand_int_range(random, 0, 12)};
        Text text = {bytes + 12, (gsize)g_rand_int_range(random, 1, sizeof bytes - 12)};
        g_assert_true(text_find(text, needle) ==
                      memmem(text.data, text.length, needle.data, needle.length));
    }
}

static void excerpts_are_one_line_cut_between_characters(void)
{
    g_autoptr(GString) out = g_string_new(NULL);
    text_append_excerpt(out, TEXT("  a\n\tb 消費税"), 12);
    g_assert_cmpstr(out->str, ==, "a b 消費…");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/escapes-become-their-characters", escapes_become_their_characters);
    g_test_add_func("/text/damage-is-replaced", damage_is_replaced_and_the_rest_kept);
    g_test_add_func("/text/terminal-codes-never-survive", terminal_codes_never_survive);
    g_test_add_func("/text/line-endings-become-newlines", line_endings_become_newlines);
    g_test_add_func("/text/any-bytes-come-out-clean", any_bytes_come_out_clean_and_stay_so);
    g_test_add_func("/text/long-strings-decode-as-their-pieces",
                    a_long_string_decodes_as_its_pieces_do);
    g_test_add_func("/text/needles-are-found", a_needle_is_found_where_memmem_finds_it);
    g_test_add_func("/text/excerpts-are-one-line", excerpts_are_one_line_cut_between_characters);
    return g_test_run();
}
