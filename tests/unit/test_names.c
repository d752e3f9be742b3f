#include "convofs/catalog/names.h"

#define NOON 1772366400000
#define KEY G_GUINT64_CONSTANT(0x03a9c1d2e3f40516)

static const Agent AGENT = {.word = "agent"};

static char *name_for(const char *title, int digits)
{
    GString *name = g_string_new(NULL);
    name_append_session(name, NOON, title, &AGENT, KEY, digits);
    return g_string_free(name, FALSE);
}

static void assert_titled(const char *title, const char *words)
{
    g_autofree char *name = name_for(title, 6);
    g_autofree char *expected = g_strconcat("2026-03-01_", words, "_agent-03a9c1", NULL);
    g_assert_cmpstr(name, ==, expected);
}

static void a_title_becomes_its_words(void)
{
    assert_titled("Fix: the LOGIN/redirect_loop!", "fix-the-login-redirect-loop");
    assert_titled("消費税の計算 हिन्दी", "消費税の計算-हिन्दी");
    assert_titled("Cafe\u0301", "caf\u00e9");
    assert_titled("../..", "untitled");
    assert_titled(NULL, "untitled");
}

static void a_long_title_is_cut_between_words(void)
{
    assert_titled("Investigate intermittent authentication failures happening overnight",
                  "investigate-intermittent-authentication-failures");
}

static void a_file_name_changes_no_more_than_it_must(void)
{
    static const char *const CASES[][2] = {
        {"My Shot.PNG", "My Shot.PNG"}, {"../a/b", "_a_b"}, {" -.rf", "rf"},
        {"a\nb\tc ", "a_b_c"},          {"..", "fallback"}, {"消費税の計算", "消費税の"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *name = name_from_text(text_of(CASES[i][0]), 14, "fallback");
        g_assert_cmpstr(name, ==, CASES[i][1]);
    }
}

static void only_the_title_may_differ(void)
{
    const char *name = "2026-03-01_final_agent-03a9c1";
    g_assert_true(names_differ_only_in_title(name, "2026-03-01_draft_agent-03a9c1"));
    static const char *const OTHERS[] = {"2026-03-02_final_agent-03a9c1",
                                         "2026-03-01_final_agent-03a9c2",
                                         "2026-03-01_final_other-03a9c1",
                                         "2026-03-01_",
                                         "HEAD",
                                         ""};
    for (gsize i = 0; i < G_N_ELEMENTS(OTHERS); i++)
        g_assert_false(names_differ_only_in_title(name, OTHERS[i]));
}

static void assert_usable(const char *name)
{
    g_assert_cmpuint(strlen(name), <=, NAME_MAX);
    g_assert_true(g_utf8_validate(name, -1, NULL));
    g_assert_null(strchr(".-", name[0]));
    g_assert_null(strpbrk(name, "/\n\t"));
}

static void any_text_gives_a_usable_name(void)
{
    static const char *const PIECES[] = {".", "-", "/",  " ",    "\n",     "_",
                                         "a", "İ", "税", "🧾", "\u0301", "𠮷"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, round % 2 ? 5 : 300); count > 0; count--)
            g_string_append(text, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
        g_autofree char *file = name_from_text(text_of_buffer(text), NAME_MAX, "fallback");
        g_autofree char *session = name_for(text->str, 16);
        assert_usable(file);
        g_assert_cmpint(name_is_usable(text->str), ==, g_str_equal(file, text->str));
        assert_usable(session);
        g_assert_true(names_differ_only_in_title(session, "2026-03-01_x_agent-03a9c1d2e3f40516"));
    }
}

int main(int argc, char **argv)
{
    g_setenv("TZ", "UTC", TRUE);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/names/title-becomes-words", a_title_becomes_its_words);
    g_test_add_func("/names/long-title", a_long_title_is_cut_between_words);
    g_test_add_func("/names/file-name", a_file_name_changes_no_more_than_it_must);
    g_test_add_func("/names/only-the-title-may-differ", only_the_title_may_differ);
    g_test_add_func("/names/any-text", any_text_gives_a_usable_name);
    return g_test_run();
}
