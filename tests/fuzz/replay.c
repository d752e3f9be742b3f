/* Stands in for libFuzzer under any compiler: runs each seed whole, and cut in half. */
#include <stdio.h>

#include "fuzz.h"

/* On a copy of the exact size, so that a sanitizer sees any read past the end. */
static void run_on(const char *bytes, gsize length)
{
    g_autofree guint8 *copy = g_memdup2(bytes, length);
    if (copy)
        LLVMFuzzerTestOneInput(copy, length);
}

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    g_autoptr(GDir) seeds = g_dir_open("seeds", 0, NULL);
    guint count = 0;
    for (const char *name; (name = g_dir_read_name(seeds)); count++) {
        g_autofree char *path = g_build_filename("seeds", name, NULL);
        g_autofree char *bytes = NULL;
        gsize length = 0;
        g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
        run_on(bytes, length);
        run_on(bytes, length / 2);
    }
    printf("%u\n", count);
    return 0;
}
