#include "place.h"

#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/file.h"

#define MOUNT_TABLE "/proc/self/mounts"
#define MOUNT_TYPE "fuse.convofs"

/* The mount that a path is on has the longest name, and among equals came last. */
static char *find_top(const char *path)
{
    FILE *table = setmntent(MOUNT_TABLE, "re");
    if (!table)
        return NULL;
    char *top = NULL;
    gsize longest = 0;
    for (const struct mntent *mount; (mount = getmntent(table));) {
        if (strlen(mount->mnt_dir) < longest || !path_below(path, mount->mnt_dir))
            continue;
        longest = strlen(mount->mnt_dir);
        g_free(top);
        top = g_str_equal(mount->mnt_type, MOUNT_TYPE) ? g_strdup(mount->mnt_dir) : NULL;
    }
    endmntent(table);
    return top;
}

/* By position, not by looking for control/: a workspace or a query may have any name. */
static char *find_owner(const char *path, const char *top)
{
    g_auto(GStrv) names = g_strsplit(path_below(path, top), "/", -1);
    guint count = g_strv_length(names);
    guint depth = count >= 2 && g_str_equal(names[0], "workspaces") ? 2 : 0;
    if (depth && count > depth && g_ascii_isdigit(names[depth][0]))
        depth++;
    while (depth > 2 && count >= depth + 2 && g_str_equal(names[depth], "subsessions"))
        depth += 2;
    GString *owner = g_string_new(top);
    for (guint i = 0; i < depth; i++)
        g_string_append_printf(owner, "/%s", names[i]);
    return g_string_free(owner, FALSE);
}

gboolean place_find(Place *place, const char *path, GError **error)
{
    *place = (Place){.path = realpath(path, NULL)};
    if (!place->path)
        return error_from_errno(error, "cannot find %s", path);
    place->top = find_top(place->path);
    if (!place->top)
        return error_set(error, ENOENT, "%s is not in a convofs mount", path);
    place->owner = find_owner(place->path, place->top);
    return TRUE;
}

static GPtrArray *own_mounts(void)
{
    GPtrArray *tops = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *owner = g_strdup_printf("user_id=%u", getuid());
    FILE *table = setmntent(MOUNT_TABLE, "re");
    if (!table)
        return tops;
    for (const struct mntent *mount; (mount = getmntent(table));) {
        if (g_str_equal(mount->mnt_type, MOUNT_TYPE) && hasmntopt(mount, owner))
            g_ptr_array_add(tops, g_strdup(mount->mnt_dir));
    }
    endmntent(table);
    return tops;
}

gboolean place_find_default(Place *place, GError **error)
{
    if (place_find(place, ".", NULL))
        return TRUE;
    place_clear(place);
    *place = (Place){0};
    g_autoptr(GPtrArray) tops = own_mounts();
    if (!tops->len)
        return error_set(error, ENOENT, "you have no convofs mount");
    if (tops->len > 1)
        return error_set(error, EINVAL, "you have %u convofs mounts; name one, such as %s",
                         tops->len, (const char *)tops->pdata[0]);
    return place_find(place, tops->pdata[0], error);
}

void place_clear(Place *place)
{
    g_free(place->owner);
    g_free(place->top);
    g_free(place->path);
}

gboolean place_is_session(const Place *place)
{
    g_auto(GStrv) names = g_strsplit(path_below(place->owner, place->top), "/", 3);
    return g_strv_length(names) == 3 && g_str_equal(place->path, place->owner);
}

const char *place_name_in(const Place *place, const char *directory)
{
    const char *name = path_below(path_below(place->path, place->owner), directory);
    return name && *name && !strchr(name, '/') ? name : NULL;
}
