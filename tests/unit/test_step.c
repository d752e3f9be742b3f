#include "convofs/model/step.h"

static Fields flatten(Step *step, const char *json)
{
    Fields fields = {0};
    step_add_fields(step, &fields, "", token_parse(step->arena, text_of(json), NULL));
    return fields;
}

static void a_data_uri_becomes_an_attachment(void)
{
    g_autoptr(Arena) arena = arena_new();
    Step step = {.arena = arena, .wants_bytes = TRUE};
    g_assert_null(flatten(&step, "{\"a\": \"data:image\\/png;base64,Pz8\\/\\n\"}").first);
    g_assert_true(text_is(step.parts->attachment.mime, "image/png"));
    g_assert_true(text_is(step.parts->attachment.bytes, "???"));
}

static void text_that_only_starts_with_one_stays_text(void)
{
    g_autoptr(Arena) arena = arena_new();
    Step step = {.arena = arena};
    Fields fields = flatten(&step, "{\"a\": \"data:image/png;base64,AAAA\\nneedle\"}");
    g_assert_null(step.parts);
    g_assert_true(text_has_suffix(fields_get(&fields, "a"), "\nneedle"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/step/data-uri", a_data_uri_becomes_an_attachment);
    g_test_add_func("/step/text-after-a-data-uri", text_that_only_starts_with_one_stays_text);
    return g_test_run();
}
