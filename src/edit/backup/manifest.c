/* The manifest is a stored format: a later release may add members, or must raise the version. */
#include <jansson.h>

#include "backup.h"

#define MANIFEST_VERSION 1
#define STEPS_FILE "COPYING-BACK.txt"

static const char STEPS[] =
    "This is a backup of coding agents' history, made by convofs. It has no sign-in data.\n"
    "\n"
    "To read and search it, beside your present history or alone:\n"
    "\n"
    "    convofs --home THIS-DIRECTORY [--home ~] MOUNTPOINT\n"
    "\n"
    "To have an agent show it again:\n"
    "\n"
    "1. Close the agent, and stop any background service that it has.\n"
    "2. Move aside each file that the backup would replace. A database must take its -wal and "
    "-shm\n"
    "   files with it: left behind, they would damage the copy. Databases cannot be merged.\n"
    "3. Copy with cp -a, which keeps the times. Leave " BACKUP_MANIFEST " here: convofs\n"
    "   changes nothing below a directory that has one.\n";

static json_t *json_printable(const char *raw)
{
    g_autofree char *printable = text_printable(raw);
    return json_string(printable);
}

static json_t *describe_store(const SavedStore *saved)
{
    const Source *source = saved->store->source;
    return json_pack("{s:s, s:s, s:o, s:s, s:b}", "agent", source->agent->word, "format",
                     source->format, "from", json_printable(saved->store->path), "home",
                     *saved->home ? saved->home : ".", "copying_back_tested",
                     saved->holdings->is_copying_back_tested);
}

static json_t *describe_file(const SavedFile *saved)
{
    json_t *file = json_pack("{s:o, s:I}", "path", json_printable(saved->place), "bytes",
                             (json_int_t)saved->size);
    if (!held_file_is_database(saved->file))
        json_object_set_new(file, "xxh3", json_sprintf("%016" G_GINT64_MODIFIER "x", saved->hash));
    return file;
}

static char *manifest_text(const Backup *backup)
{
    json_t *stores = json_array();
    json_t *files = json_array();
    json_t *left_out = json_array();
    for (guint i = 0; i < backup->stores->len; i++)
        json_array_append_new(stores, describe_store(backup->stores->pdata[i]));
    for (guint i = 0; i < backup->files->len; i++) {
        if (!((const SavedFile *)backup->files->pdata[i])->is_gone)
            json_array_append_new(files, describe_file(backup->files->pdata[i]));
    }
    for (guint i = 0; i < backup->left_out->len; i++)
        json_array_append_new(left_out, json_printable(backup->left_out->pdata[i]));
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *created = g_date_time_format(now, "%FT%TZ");
    json_auto_t *manifest = json_pack("{s:i, s:s, s:s, s:o, s:o, s:o}", "version", MANIFEST_VERSION,
                                      "convofs", CONVOFS_VERSION, "created", created, "stores",
                                      stores, "files", files, "left_out", left_out);
    g_autofree char *text = json_dumps(manifest, JSON_INDENT(1));
    return g_strconcat(text, "\n", NULL);
}

static void append_steps(GString *text, const SavedStore *saved, const char *directory)
{
    const Source *source = saved->store->source;
    const Holdings *holdings = saved->holdings;
    g_string_append_printf(
        text, "\n%s, %s (%s with the agent)\n%s\n", source->agent->label, source->format,
        holdings->is_copying_back_tested ? "tested" : "not tested", holdings->copying_back);
    for (guint i = 0; i < holdings->areas->len; i++) {
        const Area *area = &g_array_index(holdings->areas, Area, i);
        g_autofree char *place = g_build_filename(saved->home, area->place, NULL);
        g_autofree char *step = g_strconcat(place, " came from ", area->root, NULL);
        g_autofree char *printable = text_printable(step);
        if (path_has(directory, place, G_FILE_TEST_EXISTS))
            g_string_append_printf(text, "    %s\n", printable);
    }
}

static gboolean write_file(const char *directory, const char *name, const char *text,
                           GError **error)
{
    g_auto(Fd) fd = backup_create_file(directory, name, error);
    return fd >= 0 && file_write_at(fd, text_of(text), 0, error);
}

gboolean backup_describe(const Backup *backup, const char *directory, GError **error)
{
    g_autoptr(GString) steps = g_string_new(STEPS);
    for (guint i = 0; i < backup->stores->len; i++)
        append_steps(steps, backup->stores->pdata[i], directory);
    g_autofree char *manifest = manifest_text(backup);
    return write_file(directory, STEPS_FILE, steps->str, error) &&
           write_file(directory, BACKUP_MANIFEST, manifest, error);
}
