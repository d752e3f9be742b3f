#include <glib/gstdio.h>

#include "convofs/base/file.h"
#include "convofs/sources/source.h"

extern const Agent codex_agent;

static gboolean is_recognised(const char *content)
{
    g_autofree char *path = NULL;
    g_auto(Fd) fd = g_file_open_tmp("rollout-XXXXXX.jsonl", &path, NULL);
    g_assert_true(g_file_set_contents(path, content, -1, NULL));
    gboolean recognised = codex_agent.sources[0]->recognise(path);
    g_unlink(path);
    return recognised;
}

static void test_recognises_a_header(void)
{
    g_assert_true(is_recognised("{\"type\":\"session_meta\",\"payload\":{\"id\":\"a\"}}\n"));
    g_assert_true(
        is_recognised("\uFEFF\r\n{\"payload\":{\"id\":\"a\"},\"type\":\"session_meta\"}"));
}

static void test_leaves_other_files(void)
{
    static const char *const OTHERS[] = {
        "",
        "SQLite format 3",
        "\x28\xB5\x2F\xFD but no zstd frame",
        "{\"type\":\"user\",\"sessionId\":\"a\",\"message\":{\"content\":\"session_meta\"}}\n",
        "{\"sessionId\":\"a\",\"projectHash\":\"b\",\"messages\":[]}\n",
        "{\"role\":\"user\",\"message\":{\"content\":[]}}\n",
        "{\"id\":\"a\",\"thread_name\":\"b\"}\n",
        "{\"type\":\"session_meta\",\"payload\":{}}\n",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(OTHERS); i++)
        g_assert_false(is_recognised(OTHERS[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/codex/recognises-a-header", test_recognises_a_header);
    g_test_add_func("/codex/leaves-other-files", test_leaves_other_files);
    return g_test_run();
}
