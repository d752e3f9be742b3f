#include "scratch.h"
#include "sources/files/fileedit.h"

typedef struct {
    const char *before;
    const char *after;
} Case;

static gboolean drop_marked(const JsonlEntry *entry, gpointer edit)
{
    if (token_get(entry->root, "x"))
        file_edit_drop(edit, entry->span);
    return TRUE;
}

static void drop(FileEdit *edit)
{
    g_assert_true(file_edit_scan(edit, drop_marked, edit, NULL));
}

static void append_two(FileEdit *edit)
{
    file_edit_append(edit, json_pack("{s:i}", "b", 1));
    file_edit_append(edit, json_pack("{s:i}", "c", 2));
}

static void check_cases(const Case *cases, gsize count, void (*change)(FileEdit *edit))
{
    for (gsize i = 0; i < count; i++) {
        Text before = text_of(cases[i].before);
        g_autofree char *root = g_path_get_dirname(scratch_write("log", "w", before));
        g_autoptr(ChangeSet) set = changes_new();
        g_auto(FileEdit) edit = {0};
        g_assert_true(file_edit_open(&edit, set, root, "log", NULL));
        change(&edit);
        g_assert_true(splices_sort(&edit.splices, (gint64)before.length));
        g_autoptr(GString) after = g_string_new(NULL);
        splices_apply(&edit.splices, before, after);
        g_assert_cmpstr(after->str, ==, cases[i].after);
    }
}

static void test_drop(void)
{
    static const Case CASES[] = {
        {"{\"x\":1}\n{}\n{\"x\":1}\n{\"x\":1}\n", "{}\n"},
        {"\uFEFF{\"x\":1}\r\n\r\n{}\r\n", "\uFEFF\r\n{}\r\n"},
        {"{}\n{\"x\":1}", "{}\n"},
        {"{\"torn{\"x\":1}\n{}\n", "{\"torn\n{}\n"},
        {"{\"x\":1}{}\n", "{}\n"},
    };
    check_cases(CASES, G_N_ELEMENTS(CASES), drop);
}

static void test_append(void)
{
    static const Case CASES[] = {
        {"", "{\"b\":1}\n{\"c\":2}\n"},
        {"{}\n", "{}\n{\"b\":1}\n{\"c\":2}\n"},
        {"{}\r\n{\"to", "{}\r\n{\"to\r\n{\"b\":1}\r\n{\"c\":2}\r\n"},
    };
    check_cases(CASES, G_N_ELEMENTS(CASES), append_two);
}

static void test_plain_names(void)
{
    g_assert_true(is_plain_name("4bae9c28-b2e3"));
    const char *const others[] = {NULL, "", ".", "..", "a/b", "/a"};
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++)
        g_assert_false(is_plain_name(others[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fileedit/drop", test_drop);
    g_test_add_func("/fileedit/append", test_append);
    g_test_add_func("/fileedit/plain-names", test_plain_names);
    return g_test_run();
}
