#include "sources/opencode/edit/request.h"

static void test_only_loopback_is_an_origin(void)
{
    static const char *const CASES[][2] = {
        {"http://127.0.0.1:4096", "http://127.0.0.1:4096"},
        {"HTTP://name:word@127.8.0.1:1/path?query", "http://127.8.0.1:1"},
        {"http://[::1]:4096/", "http://[::1]:4096"},
        {"http://localhost:4096", "http://localhost:4096"},
        {"http://192.0.2.1:4096", NULL},
        {"http://0.0.0.0:4096", NULL},
        {"http://[2001:db8::1]:4096", NULL},
        {"http://127.0.0.1.invalid", NULL},
        {"http://127.0.0.1@host.invalid", NULL},
        {"ftp://127.0.0.1", NULL},
        {"127.0.0.1:4096", NULL},
        {NULL, NULL},
    };
    g_autoptr(Arena) arena = arena_new();
    for (gsize i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpstr(request_origin(arena, CASES[i][0]), ==, CASES[i][1]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/opencode/only-loopback-is-an-origin", test_only_loopback_is_an_origin);
    return g_test_run();
}
