#include "convofs/model/turn.h"

/*
 * Each letter is a step: u, a or c for its role, n for one with no
 * role and . for one with no parts either. A capital is undone.
 */
static void assert_messages(const char *steps, const char *expected)
{
    static const Role ROLES[128] = {
        ['u'] = ROLE_USER, ['a'] = ROLE_ASSISTANT, ['c'] = ROLE_COMPACTION};
    g_autoptr(GString) names = g_string_new(NULL);
    Turn turn = {0};
    Part part = {0};
    for (const char *letter = steps; *letter; letter++) {
        Step step = {.role = ROLES[(guchar)g_ascii_tolower(*letter)],
                     .parts = *letter == 'n' ? &part : NULL};
        if (turn_advance(&turn, &step, g_ascii_isupper(*letter)))
            turn_append_name(&turn, g_string_append(names, names->len ? " " : ""));
    }
    g_assert_cmpstr(names->str, ==, expected);
}

static void a_reply_is_one_message_however_many_steps(void)
{
    assert_messages("uaana.au", "0001-user 0002-assistant 0003-user");
    assert_messages("aca", "0001-assistant 0002-compaction 0003-assistant");
}

static void each_prompt_is_a_message(void)
{
    assert_messages("uunau", "0001-user 0002-user 0003-assistant 0004-user");
}

static void what_comes_before_anyone_speaks_is_number_zero(void)
{
    assert_messages(".nnu", "0000-context 0001-user");
    assert_messages("..u", "0001-user");
}

static void undone_steps_never_join_the_others(void)
{
    assert_messages("aAAUa",
                    "0001-assistant 0002-assistant.undone 0003-user.undone 0004-assistant");
}

static void a_step_with_no_time_takes_the_one_before(void)
{
    Turn turn = {0};
    turn_advance(&turn, &(Step){.role = ROLE_USER, .time = 5}, FALSE);
    turn_advance(&turn, &(Step){.role = ROLE_ASSISTANT}, FALSE);
    turn_advance(&turn, &(Step){.role = ROLE_ASSISTANT, .time = 9}, FALSE);
    g_assert_cmpint(turn.started, ==, 5);
    g_assert_cmpint(turn.time, ==, 9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/turn/reply", a_reply_is_one_message_however_many_steps);
    g_test_add_func("/turn/prompts", each_prompt_is_a_message);
    g_test_add_func("/turn/context", what_comes_before_anyone_speaks_is_number_zero);
    g_test_add_func("/turn/undone", undone_steps_never_join_the_others);
    g_test_add_func("/turn/time", a_step_with_no_time_takes_the_one_before);
    return g_test_run();
}
