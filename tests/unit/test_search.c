#include "convofs/base/error.h"
#include "convofs/search/query.h"
#include "search/fold.h"
#include "search/grams.h"

#define SEED 1
#define ROUNDS 2000

/* Long ASCII, for the wide path; what grows, shrinks or composes; and marks to follow any of them.
 */
static const char *const PIECES[] = {
    "A",          "z",          "@[`{",       " ",      "\n",     "The Quick Brown Fox Jumps",
    "É",          "e",          "\u0301",     "\u0323", "\u0338", "=",
    "ß",          "ẞ",          "ﬃ",          "\u212A", "Σ",      "ς",
    "ΐ",          "ᾼ",          "Ж",          "か",     "\u3099", "冪",
    "\u1112",     "\u1161",     "\u11AB",     "하",     "\uFB2C", "🧾",
    "\U00010400", "\U0001D160", "\U0002F800",
};

static Text random_text(Arena *arena, GRand *random, int most_pieces)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 1, most_pieces); count > 0; count--)
        g_string_append(text, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
    return text_copy(arena, text_of_buffer(text));
}

static char *fold_with_glib(Text text)
{
    g_autofree char *decomposed = g_utf8_normalize(text.data, (gssize)text.length, G_NORMALIZE_NFD);
    g_autofree char *folded = g_utf8_casefold(decomposed, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

static void assert_folds_to(Text text, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    g_assert_cmpstr(text_copy(arena, fold(arena, text)).data, ==, expected);
}

static void folding_is_glibs_for_any_text(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Arena) arena = arena_new();
    for (int round = 0; round < ROUNDS; round++) {
        Text text = random_text(arena, random, 20);
        g_autofree char *expected = fold_with_glib(text);
        assert_folds_to(text, expected);
    }
}

static void every_character_folds_as_its_decomposition_does(void)
{
    for (gunichar character = 1; character < 0x30000; character++) {
        char bytes[8] = "";
        if (!g_unichar_validate(character) || !g_unichar_isdefined(character) || character == L'İ')
            continue;
        g_unichar_to_utf8(character, bytes);
        g_autofree char *expected = fold_with_glib(text_of(bytes));
        g_autofree char *decomposed = g_utf8_normalize(bytes, -1, G_NORMALIZE_NFD);
        assert_folds_to(text_of(bytes), expected);
        assert_folds_to(text_of(decomposed), expected);
    }
}

static void a_dotted_capital_i_folds_to_i(void)
{
    assert_folds_to(TEXT("İSTANBUL I\u0307 ı"), "istanbul i ı");
}

static void a_flood_of_marks_is_folded_and_hides_nothing(void)
{
    g_autoptr(GString) text = g_string_new("A");
    for (int i = 0; i < 10000; i++)
        g_string_append(text, "\u0344");
    g_string_append(text, "END");
    g_autoptr(Arena) arena = arena_new();
    Text folded = fold(arena, text_of_buffer(text));
    g_assert_true(text_has_suffix(folded, "end"));
    g_assert_cmpuint(fold_source_offset(text_of_buffer(text), folded.length - 3), ==,
                     text->len - 3);
}

static void an_offset_in_the_folding_leads_back_to_its_character(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Arena) arena = arena_new();
    for (int round = 0; round < ROUNDS; round++) {
        Text before = random_text(arena, random, 20);
        Text text = text_printf(arena, "%sẞ!", before.data);
        gsize offset = fold(arena, before).length;
        g_assert_cmpuint(fold_source_offset(text, offset), ==, before.length);
        g_assert_cmpuint(fold_source_offset(text, offset + 1), ==, before.length);
        g_assert_cmpuint(fold_source_offset(text, offset + 2), ==, text.length - 1);
        g_assert_cmpuint(fold_source_offset(text, offset + 3), ==, text.length);
    }
}

static Text filter_of(Arena *arena, Text text, guint percent)
{
    g_autoptr(GString) out = g_string_new("before");
    FilterBuilder builder = filter_begin(out, text.length);
    filter_add(&builder, text);
    filter_end(&builder, percent);
    return text_copy(arena, text_skip(text_of_buffer(out), strlen("before")));
}

static void a_filter_never_rules_out_what_is_there(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Arena) arena = arena_new();
    for (guint percent = 0; percent <= 100; percent++, arena_reset(arena)) {
        Text text = random_text(arena, random, 2 << percent % 12);
        Text filter = filter_of(arena, text, percent);
        for (gsize start = 0; start < text.length; start++) {
            Text term = text_within(text, (gint64)start, g_rand_int_range(random, 1, 20));
            g_assert_true(filter_passes(filter, grams_of(arena, term)));
        }
    }
}

static void a_filter_rules_out_most_of_what_is_not(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Arena) arena = arena_new();
    Text filter = filter_of(arena, random_text(arena, random, 5000), 40);
    int passed = 0;
    for (int round = 0; round < ROUNDS; round++)
        passed +=
            filter_passes(filter, grams_of(arena, text_printf(arena, "%08x", g_rand_int(random))));
    g_assert_cmpint(passed, <, ROUNDS / 20);
    g_assert_false(filter_passes(filter_of(arena, TEXT(""), 40), grams_of(arena, TEXT("a"))));
}

static void any_text_has_a_name_that_finds_it(void)
{
    static const char *const TEXTS[] = {
        "src/main.c",    "/",      ".",   "..",   ".git", "HEAD", "messages",
        "transcript.md", "+tools", "c++", "100%", "%2F",  "%2f",  "%25",
        "%%2F/",         "%2/",    "%s",  "%20",  " ",    "冪等",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autofree char *name = query_name_for(TEXTS[i]);
        Query query = query_start((Reach){.kind = REACH_WORKSPACE});
        g_assert_false(strchr(name, '/') || name[0] == '.' || query_is_reserved(&query, name));
        g_assert_true(query_add(&query, name, NULL));
        g_assert_cmpint(g_ascii_strcasecmp(query.text, TEXTS[i]), ==, 0);
    }
}

static void a_name_that_is_neither_modifier_nor_text_is_refused(void)
{
    static const char *const NAMES[] = {
        "+",
        "+tool",
        "+tools=1",
        "+since",
        "+since=",
        "+since=2026-02-30",
        "+since=2026-1-1",
        "+until=2026-W01-1",
        "+until=20261201",
        "",
        "two\nlines",
        "\xff",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autoptr(GError) error = NULL;
        Query query = query_start((Reach){0});
        g_assert_false(query_add(&query, NAMES[i], &error));
        g_assert_cmpint(error_code(error), ==, EINVAL);
    }
}

static void matches_are_marked_in_the_text_as_it_was_written(void)
{
    const Query query = {.words = TRUE, .text = "STRASSE é"};
    g_autofree guint8 *marks = query_mark_matches(&query, TEXT("Straße, E\u0301!"));
    g_assert_cmpmem(marks, 13, "\1\1\1\1\1\1\1\0\0\1\1\1\0", 13);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fold/text", folding_is_glibs_for_any_text);
    g_test_add_func("/fold/characters", every_character_folds_as_its_decomposition_does);
    g_test_add_func("/fold/dotted", a_dotted_capital_i_folds_to_i);
    g_test_add_func("/fold/marks", a_flood_of_marks_is_folded_and_hides_nothing);
    g_test_add_func("/fold/offsets", an_offset_in_the_folding_leads_back_to_its_character);
    g_test_add_func("/filter/present", a_filter_never_rules_out_what_is_there);
    g_test_add_func("/filter/absent", a_filter_rules_out_most_of_what_is_not);
    g_test_add_func("/query/names", any_text_has_a_name_that_finds_it);
    g_test_add_func("/query/refusals", a_name_that_is_neither_modifier_nor_text_is_refused);
    g_test_add_func("/query/marks", matches_are_marked_in_the_text_as_it_was_written);
    return g_test_run();
}
