#include "convofs/base/error.h"
#include "convofs/render/preset.h"

static Preset parse(const char *words)
{
    Preset preset = {0};
    g_assert_true(preset_parse(words, &preset, NULL));
    return preset;
}

static void changes_apply_in_order(void)
{
    Preset preset = parse(" minimal\t-tools +shell +read -read +reasoning ");
    for (ToolKind kind = 0; kind < TOOL_KIND_COUNT; kind++)
        g_assert_cmpint(preset_shows_tool(&preset, kind), ==, kind == TOOL_KIND_SHELL);
    g_assert_true(preset.reasoning && !preset.injected && preset_is_custom(&preset));
}

static void presets_that_show_the_same_are_equal(void)
{
    Preset minimal = preset_default();
    Preset restated = parse("minimal +read -reasoning");
    Preset rebuilt = parse("none +tools");
    g_assert_false(preset_is_custom(&restated));
    g_assert_cmpuint(preset_hash(&rebuilt), ==, preset_hash(&minimal));
    Preset balanced = parse("balanced");
    Preset whole = parse("balanced +output");
    g_assert_cmpuint(preset_hash(&balanced), !=, preset_hash(&whole));
}

static void bad_words_give_the_usage_and_change_nothing(void)
{
    static const char *const BAD[] = {"",         "most",  "+read",   "all read",
                                      "all none", "all +", "all 'up", "none +read +up"};
    for (gsize i = 0; i < G_N_ELEMENTS(BAD); i++) {
        Preset preset = preset_default();
        g_autoptr(GError) error = NULL;
        g_assert_false(preset_parse(BAD[i], &preset, &error));
        g_assert_cmpint(error_code(error), ==, EINVAL);
        g_assert_nonnull(strstr(error->message, "none, minimal, balanced or all"));
        g_assert_cmpstr(preset.base, ==, "minimal");
    }
}

static void any_preset_reads_back_from_its_words(void)
{
    static const char *const BASES[] = {"none", "minimal", "balanced", "all"};
    static const char *const WORDS[] = {"reasoning", "injected", "output", "tools", "shell", "read",
                                        "edit",      "search",   "web",    "task",  "other"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (gsize round = 0; round < 1000; round++) {
        g_autoptr(GString) words = g_string_new(BASES[round % G_N_ELEMENTS(BASES)]);
        for (int count = g_rand_int_range(random, 0, 6); count > 0; count--) {
            g_string_append(words, g_rand_boolean(random) ? " +" : " -");
            g_string_append(words, WORDS[g_rand_int_range(random, 0, G_N_ELEMENTS(WORDS))]);
        }
        Preset preset = parse(words->str);
        preset_append_words(&preset, g_string_truncate(words, 0));
        Preset again = parse(words->str);
        g_assert_cmpuint(preset_hash(&again), ==, preset_hash(&preset));
        g_assert_cmpint(preset_is_custom(&preset), ==, strchr(words->str, ' ') != NULL);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/preset/changes-apply-in-order", changes_apply_in_order);
    g_test_add_func("/preset/equality", presets_that_show_the_same_are_equal);
    g_test_add_func("/preset/bad-words", bad_words_give_the_usage_and_change_nothing);
    g_test_add_func("/preset/reads-back", any_preset_reads_back_from_its_words);
    return g_test_run();
}
