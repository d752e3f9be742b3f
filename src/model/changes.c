#include "convofs/model/changes.h"

#include "convofs/base/hash.h"

static void change_clear(gpointer change)
{
    splices_clear(&((Change *)change)->splices);
}

ChangeSet *changes_new(void)
{
    ChangeSet *set = g_new0(ChangeSet, 1);
    set->arena = arena_new();
    set->changes = g_ptr_array_new_with_free_func(change_clear);
    set->left = g_ptr_array_new_with_free_func(g_free);
    set->affected = g_ptr_array_new();
    set->ties = g_ptr_array_new();
    return set;
}

void changes_free(ChangeSet *set)
{
    g_ptr_array_unref(set->ties);
    g_ptr_array_unref(set->affected);
    g_ptr_array_unref(set->left);
    g_ptr_array_unref(set->changes);
    arena_free(set->arena);
    g_free(set);
}

static const char *keep(ChangeSet *set, const char *string)
{
    return string ? text_copy(set->arena, text_of(string)).data : NULL;
}

static SqlValue take_value(ChangeSet *set, char type, va_list *arguments)
{
    if (type == 'i')
        return (SqlValue){.type = type, .integer = va_arg(*arguments, gint64)};
    if (type != 's')
        return (SqlValue){.type = type, .bytes = text_copy(set->arena, va_arg(*arguments, Text))};
    const char *string = va_arg(*arguments, const char *);
    return (SqlValue){.type = string ? 't' : 'n', .bytes = text_of(keep(set, string))};
}

Sql changes_sql(ChangeSet *set, const char *text, const char *types, ...)
{
    guint count = (guint)strlen(types);
    SqlValue *values = arena_alloc(set->arena, count * sizeof *values);
    va_list arguments;
    va_start(arguments, types);
    for (guint i = 0; i < count; i++)
        values[i] = take_value(set, types[i], &arguments);
    va_end(arguments);
    return (Sql){keep(set, text), values, count};
}

void changes_leave(ChangeSet *set, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(set->left, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void keep_once(ChangeSet *set, GPtrArray *strings, const char *string)
{
    if (!g_ptr_array_find_with_equal_func(strings, string, g_str_equal, NULL))
        g_ptr_array_add(strings, (char *)keep(set, string));
}

void changes_affect(ChangeSet *set, const char *id)
{
    keep_once(set, set->affected, id);
}

void changes_tie(ChangeSet *set, const char *tie)
{
    keep_once(set, set->ties, tie);
}

void changes_use_database(ChangeSet *set, const char *path)
{
    set->database = keep(set, path);
}

void changes_allow_commit(ChangeSet *set)
{
    set->may_commit = TRUE;
}

static Change *add_change(ChangeSet *set, ChangeKind kind, const char *place)
{
    Change *change = arena_alloc(set->arena, sizeof *change);
    *change = (Change){.kind = kind, .place = place, .may_commit_before = set->may_commit};
    set->may_commit = FALSE;
    g_ptr_array_add(set->changes, change);
    return change;
}

static Change *add_row_change(ChangeSet *set, ChangeKind kind, const char *table, Sql values,
                              Sql where)
{
    Change *change = add_change(set, kind, set->database);
    change->table = keep(set, table);
    change->values = values;
    change->where = where;
    return change;
}

void changes_require(ChangeSet *set, Sql query)
{
    add_row_change(set, CHANGE_REQUIRE, NULL, (Sql){0}, query);
}

Change *changes_delete_rows(ChangeSet *set, const char *table, Sql where)
{
    return add_row_change(set, CHANGE_DELETE_ROWS, table, (Sql){0}, where);
}

Change *changes_save_rows(ChangeSet *set, const char *table, Sql where)
{
    return add_row_change(set, CHANGE_SAVE_ROWS, table, (Sql){0}, where);
}

Change *changes_update_rows(ChangeSet *set, const char *table, Sql assignments, Sql where)
{
    return add_row_change(set, CHANGE_UPDATE_ROWS, table, assignments, where);
}

Change *changes_insert_row(ChangeSet *set, const char *table, Sql values)
{
    return add_row_change(set, CHANGE_INSERT_ROW, table, values, (Sql){0});
}

static Change *take_splices(Change *change, Splices *splices)
{
    change->splices = *splices;
    splices->items = NULL;
    return change;
}

Change *changes_splice_row(ChangeSet *set, const char *table, const char *column, Sql where,
                           Text original, Splices *splices)
{
    Change *change = add_row_change(set, CHANGE_SPLICE_ROW, table, (Sql){0}, where);
    change->column = keep(set, column);
    change->expected = hash_bytes(0, original.data, original.length);
    return take_splices(change, splices);
}

static Change *add_file_change(ChangeSet *set, ChangeKind kind, const char *root, const char *path)
{
    Change *change = add_change(set, kind, keep(set, root));
    change->path = keep(set, path);
    return change;
}

Change *changes_remove_path(ChangeSet *set, const char *root, const char *path)
{
    return add_file_change(set, CHANGE_REMOVE_PATH, root, path);
}

Change *changes_splice_file(ChangeSet *set, const char *root, const char *path, guint64 stamp,
                            Splices *splices)
{
    Change *change = add_file_change(set, CHANGE_SPLICE_FILE, root, path);
    change->expected = stamp;
    return take_splices(change, splices);
}

Change *changes_overwrite_file(ChangeSet *set, const char *root, const char *path, gint64 offset,
                               Text original, const char *replacement)
{
    Change *change = add_file_change(set, CHANGE_OVERWRITE_FILE, root, path);
    change->expected = hash_bytes(0, original.data, original.length);
    change->splices = splices_start(set->arena);
    splices_add(&change->splices, offset, (gint64)original.length,
                (Text){replacement, original.length});
    return change;
}

gboolean change_is_on_rows(const Change *change)
{
    return change->path == NULL;
}
