#include "fuzz.h"

#include <sys/inotify.h>

static const Target *chosen;

const char *scratch_home(void)
{
    static char *home;
    return home ? home : (home = g_canonicalize_filename("home", NULL));
}

Catalog *scratch_catalog(void)
{
    static char *homes[2];
    static char *sources[1];
    static const Places PLACES = {homes, sources, "/nonexistent", NULL};
    static Catalog *catalog;
    homes[0] = (char *)scratch_home();
    if (!catalog)
        catalog = catalog_new(&PLACES, NULL);
    g_assert_nonnull(catalog);
    return catalog;
}

Inventory *scratch_inventory(void)
{
    g_autoptr(GPtrArray) reports = catalog_stores(scratch_catalog());
    g_assert_cmpuint(reports->len, ==, 1);
    const Store *model = ((const StoreReport *)reports->pdata[0])->store;
    Inventory *inventory = inventory_new(store_new(model->source, model->path));
    inventory_refresh(inventory);
    return inventory;
}

/* Stands in for the C library's, because closing a real one waits for milliseconds. */
int inotify_init1(int flags G_GNUC_UNUSED)
{
    return -1;
}

void seed_add(Text seed)
{
    static guint count;
    g_autofree char *path = g_strdup_printf("seeds/%u", count++);
    g_assert_true(g_file_set_contents_full(path, seed.length ? seed.data : "", (gssize)seed.length,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void seed_add_choice(guint choice, Text seed)
{
    guint16 prefix = (guint16)choice;
    g_autoptr(GString) whole = g_string_new_len((const char *)&prefix, sizeof prefix);
    text_append(whole, seed);
    seed_add(text_of_buffer(whole));
}

guint take_choice(Text *input, guint count)
{
    guint16 prefix = 0;
    if (input->length >= sizeof prefix) {
        memcpy(&prefix, input->data, sizeof prefix);
        *input = text_skip(*input, sizeof prefix);
    }
    return prefix % count;
}

/* Tracing these comparisons would take most of the time, and guide the fuzzer nowhere. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
void expect_clean(Text text)
{
    g_assert_true(g_utf8_validate_len(text.data, text.length, NULL));
    const guchar *bytes = (const guchar *)text.data;
    for (gsize i = 0; i < text.length; i++) {
        g_assert_true((bytes[i] >= ' ' && bytes[i] != 0x7F) || bytes[i] == '\n' ||
                      bytes[i] == '\t');
        g_assert_false(bytes[i] == 0xC2 && bytes[i + 1] < 0xA0);
    }
}

static void choose_from(const Target *targets)
{
    for (; targets->name; targets++) {
        if (!g_strcmp0(targets->name, g_getenv("FUZZ_TARGET")))
            chosen = targets;
    }
}

/* GLib's own way to stop is a signal for which libFuzzer would not save the input. */
static void abort_if_fatal(const char *domain, GLogLevelFlags level, const char *message,
                           gpointer data)
{
    g_log_default_handler(domain, level, message, data);
    if (level & G_LOG_FLAG_FATAL)
        abort();
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_log_set_default_handler(abort_if_fatal, NULL);
    choose_from(PARSER_TARGETS);
    choose_from(STORE_TARGETS);
    choose_from(STATE_TARGETS);
    choose_from(BACKUP_TARGETS);
    if (!chosen || !g_file_test("seeds", G_FILE_TEST_IS_DIR))
        g_error("start this through tests/fuzz/run");
    chosen->prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    chosen->run((Text){(const char *)data, size}, arena);
    return 0;
}
