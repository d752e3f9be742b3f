#include "removal.h"

#include "convofs/base/error.h"
#include "convofs/base/limits.h"
#include "convofs/base/lines.h"
#include "filestore.h"

#define WINDOW_BYTES ((gint64)MIB)

typedef void (*NameVisitor)(SavedOutputs *outputs, Text stored);

void removal_add(ChangeSet *set, const char *root, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (guint i = set->changes->len; i-- > 0;) {
        const Change *change = set->changes->pdata[i];
        if (change->kind != CHANGE_REMOVE_PATH || !g_str_equal(change->place, root))
            continue;
        if (path_below(path, change->path))
            return;
        if (path_below(change->path, path))
            g_ptr_array_remove_index(set->changes, i);
    }
    changes_remove_path(set, root, path);
}

static GPtrArray *list_names(const char *root, const char *directory)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(root, directory, NULL);
    g_autoptr(GDir) entries = directory ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

void removal_add_starting(ChangeSet *set, const char *root, const char *start, const char *spared)
{
    const char *prefix = path_name(start);
    g_autofree char *directory = g_strndup(start, (gsize)(prefix - start));
    g_autoptr(GPtrArray) names = list_names(root, directory);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (g_str_has_prefix(name, prefix) && g_strcmp0(name, spared) != 0)
            removal_add(set, root, "%s%s", directory, name);
    }
}

SavedOutputs saved_outputs_list(const char *root, char *directory, const char *owner)
{
    return (SavedOutputs){root,
                          owner,
                          directory,
                          list_names(root, directory),
                          g_ptr_array_new_with_free_func(g_free),
                          g_hash_table_new(g_str_hash, g_str_equal)};
}

void saved_outputs_clear(SavedOutputs *outputs)
{
    g_clear_pointer(&outputs->directory, g_free);
    g_clear_pointer(&outputs->needed, g_hash_table_unref);
    g_clear_pointer(&outputs->kept, g_ptr_array_unref);
    g_clear_pointer(&outputs->doomed, g_ptr_array_unref);
}

void saved_outputs_doom_all(SavedOutputs *outputs)
{
    while (outputs->kept->len)
        g_ptr_array_add(outputs->doomed, g_ptr_array_steal_index_fast(outputs->kept, 0));
}

static void move_named(const SavedOutputs *outputs, Text stored, GPtrArray *from, GPtrArray *to)
{
    for (guint i = from->len && text_contains(stored, outputs->owner) ? from->len : 0; i-- > 0;) {
        if (text_contains(stored, from->pdata[i]))
            g_ptr_array_add(to, g_ptr_array_steal_index_fast(from, i));
    }
}

void saved_outputs_doom_named(SavedOutputs *outputs, Text stored)
{
    move_named(outputs, stored, outputs->kept, outputs->doomed);
}

static void keep_named(SavedOutputs *outputs, Text stored)
{
    move_named(outputs, stored, outputs->doomed, outputs->kept);
}

/* For a record that may be past the size limit. The windows overlap, so one has each path whole. */
static gboolean visit_span(SavedOutputs *outputs, Fd fd, Span span, NameVisitor visit,
                           GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    for (gint64 done = 0; done < span.length; done += WINDOW_BYTES) {
        Text window;
        arena_reset(arena);
        if (!file_read_range(fd, span.offset + done,
                             MIN(span.length - done, WINDOW_BYTES + PATH_MAX), arena, &window,
                             error))
            return FALSE;
        visit(outputs, window);
    }
    return TRUE;
}

/* Stops when `sought`, from which the visitor takes names, is empty. */
static gboolean visit_transcript(SavedOutputs *outputs, const char *transcript,
                                 const GPtrArray *sought, NameVisitor visit, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_auto(Fd) fd = sought->len ? file_open(transcript, &failure) : -1;
    g_autoptr(LineReader) reader = line_reader_new(fd, 0);
    for (Line line; !failure && sought->len && line_reader_next(reader, &line, &failure);) {
        if (line.too_long)
            visit_span(outputs, fd, (Span){line.offset, line.end - line.offset}, visit, &failure);
        else
            visit(outputs, line.text);
    }
    return !failure || error_code(failure) == ENOENT || error_pass(error, failure);
}

void saved_outputs_need_named(SavedOutputs *outputs, Text stored)
{
    const guint kept = outputs->kept->len;
    const guint count = kept + outputs->doomed->len;
    for (guint i = count && text_contains(stored, outputs->owner) ? count : 0; i-- > 0;) {
        char *name = i < kept ? outputs->kept->pdata[i] : outputs->doomed->pdata[i - kept];
        if (text_contains(stored, name))
            g_hash_table_add(outputs->needed, name);
    }
}

gboolean saved_outputs_need_skipped(SavedOutputs *outputs, const FileEdit *edit, GError **error)
{
    for (guint i = 0; outputs->doomed->len && i < edit->skipped->len; i++) {
        if (!visit_span(outputs, edit->fd, g_array_index(edit->skipped, Span, i),
                        saved_outputs_need_named, error))
            return FALSE;
    }
    return TRUE;
}

static void spare_needed(SavedOutputs *outputs, ChangeSet *set)
{
    for (guint i = outputs->doomed->len; i-- > 0;) {
        const char *name = outputs->doomed->pdata[i];
        if (!g_hash_table_contains(outputs->needed, name))
            continue;
        changes_leave(set, "%s/%s/%s, which a message that stays still names", outputs->root,
                      outputs->directory, name);
        g_ptr_array_add(outputs->kept, g_ptr_array_steal_index_fast(outputs->doomed, i));
    }
}

gboolean saved_outputs_doom_named_in(SavedOutputs *outputs, const char *transcript, GError **error)
{
    return visit_transcript(outputs, transcript, outputs->kept, saved_outputs_doom_named, error);
}

/* Not every fork says that it is one, but those that do not are in the same project. */
static gboolean may_share(const SavedOutputs *outputs, const Session *other,
                          const Session *const *sessions, guint count)
{
    for (guint i = 0; i < count; i++) {
        if (g_str_equal(sessions[i]->locator, other->locator))
            return FALSE;
    }
    return other->forked_from || path_below(other->locator, outputs->root);
}

static gboolean spare_shared(SavedOutputs *outputs, const Session *const *sessions, guint count,
                             ChangeSet *set, GError **error)
{
    g_autoptr(GPtrArray) others = file_store_sessions(sessions[0]->store, NULL);
    for (guint i = 0; i < others->len; i++) {
        const Session *other = others->pdata[i];
        guint first_spared = outputs->kept->len;
        if (may_share(outputs, other, sessions, count) &&
            !visit_transcript(outputs, other->locator, outputs->doomed, keep_named, error))
            return FALSE;
        for (guint k = first_spared; k < outputs->kept->len; k++)
            changes_leave(set, "%s/%s/%s, which %s still uses", outputs->root, outputs->directory,
                          (const char *)outputs->kept->pdata[k], path_name(other->locator));
    }
    return TRUE;
}

gboolean saved_outputs_remove(SavedOutputs *outputs, const Session *const *sessions, guint count,
                              ChangeSet *set, GError **error)
{
    spare_needed(outputs, set);
    if (!outputs->doomed->len)
        return TRUE;
    if (!spare_shared(outputs, sessions, count, set, error))
        return FALSE;
    if (!outputs->kept->len)
        removal_add(set, outputs->root, "%s", outputs->directory);
    for (guint i = 0; i < outputs->doomed->len; i++)
        removal_add(set, outputs->root, "%s/%s", outputs->directory,
                    (const char *)outputs->doomed->pdata[i]);
    return TRUE;
}
