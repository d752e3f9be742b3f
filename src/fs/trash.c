/* trash/: a short text for each change that can be undone. Other mounts may add to it unseen. */
#include "tree.h"

static TrashItem *item_of(const Call *call, GError **error)
{
    TrashItem *item = editor_trash_item(call->service->editor, call->node->name);
    if (!item)
        error_set(error, ENOENT, "not in the trash");
    return item;
}

static gboolean generate_item(Call *call, GString *content, GError **error)
{
    g_autoptr(TrashItem) item = item_of(call, error);
    if (!item)
        return FALSE;
    g_string_append(content, item->text);
    call->node->time = item->time;
    return TRUE;
}

static const NodeType item_file = {
    .mode = MODE_FILE, .is_volatile = TRUE, .generate = generate_item};

static gboolean list_trash(Call *call, GPtrArray *children, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) items = editor_trash(call->service->editor);
    for (guint i = 0; i < items->len; i++)
        g_ptr_array_add(
            children, node_new(call->node, &item_file, ((const TrashItem *)items->pdata[i])->name));
    return TRUE;
}

static Node *find_item(Call *call, const char *name, GError **error G_GNUC_UNUSED)
{
    return g_ascii_isdigit(name[0]) ? node_new(call->node, &item_file, name) : NULL;
}

const NodeType trash_directory = {
    .mode = MODE_DIRECTORY, .lists_afresh = TRUE, .list = list_trash, .find = find_item};
