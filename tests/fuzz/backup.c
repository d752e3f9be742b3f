/*
 * Backups. Nothing of ours parses a manifest, so the input is what goes into one: the command, and
 * the name of a file in the store.
 */
#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>

#include "convofs/edit/editor.h"
#include "convofs/sources/holdings.h"
#include "fuzz.h"

static Editor *editor;
static char *backups;
static Fd memory;

static void prepare(void)
{
    static EditOptions options = {.read_only = TRUE};
    static Searcher *searcher;
    options.trash_directory = g_canonicalize_filename("trash", NULL);
    searcher = searcher_new(scratch_catalog(), catalog_mountpoint(scratch_catalog()), NULL);
    editor = editor_new(scratch_catalog(), searcher, &options);
    backups = g_canonicalize_filename("backups", NULL);
    memory = file_open_parent(scratch_home(), ".claude/projects/-a/memory/note", 0700, NULL);
    seed_add(TEXT("run copy\nnote.md"));
    seed_add(TEXT("plan \"a b\"\n\x1b[0m\"\\\xff\n"));
}

/* It would wait for everything that any program has written. */
int syncfs(int fd G_GNUC_UNUSED)
{
    return 0;
}

/* It lists files that are there, unless their names had to be cleaned. */
static void check_manifest(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, BACKUP_MANIFEST, NULL);
    json_auto_t *manifest = json_load_file(path, 0, NULL);
    const json_t *files = json_object_get(manifest, "files");
    g_assert_cmpuint(json_array_size(files), >, 0);
    for (gsize i = 0; i < json_array_size(files); i++) {
        const char *place = json_string_value(json_object_get(json_array_get(files, i), "path"));
        g_autofree char *copy = g_build_filename(directory, place, NULL);
        expect_clean(text_of(place));
        g_assert_true(strstr(place, "/memory/") || g_file_test(copy, G_FILE_TEST_IS_REGULAR));
    }
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

/* With no slash or tilde, a command names nothing outside backups/. */
static void run(Text input, Arena *arena)
{
    Text line = TEXT("");
    if (text_split(input, "/", NULL, NULL) || text_split(input, "~", NULL, NULL))
        return;
    text_next_line(&input, &line);
    const char *name = text_copy(arena, input).data;
    g_auto(Fd) file = openat(memory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    g_assert_no_errno(mkdir(backups, 0700));

    g_autoptr(GString) outcome = g_string_new(NULL);
    Command command = {.verb = "backup", .line = text_copy(arena, line).data, .directory = backups};
    editor_run(editor, &command, outcome, NULL);
    expect_clean(text_of_buffer(outcome));
    g_autoptr(GDir) made = g_dir_open(backups, 0, NULL);
    const char *backup = g_dir_read_name(made);
    if (backup && g_file_test("backups/" BACKUP_MANIFEST, G_FILE_TEST_IS_REGULAR))
        check_manifest(backups);
    else if (backup)
        check_manifest(text_printf(arena, "%s/%s", backups, backup).data);

    unlinkat(memory, name, 0);
    g_assert_no_errno(nftw(backups, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

const Target BACKUP_TARGETS[] = {{"backup", prepare, run}, {0}};
