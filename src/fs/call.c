/* Answers questions about a node from its type. */
#include "convofs/base/hash.h"
#include "sweeper.h"
#include "tree.h"

/* Guards have inode numbers below this and all else above, because `rm` sorts long listings. */
#define ORDINARY_INODES (G_GUINT64_CONSTANT(1) << 62)

Call call_begin(Service *service)
{
    Call call = {.service = service, .changes = service->changes};
    call.view = catalog_view(service->catalog);
    return call;
}

Call call_for_request(fuse_req_t request, fuse_ino_t id)
{
    Call call = call_begin(fuse_req_userdata(request));
    call.request = request;
    call.node = nodes_get(call.service->nodes, id);
    return call;
}

void call_end(Call *call)
{
    /* The kernel may just have been told something that a sweep had already passed over. */
    if (call->request &&
        (call->changes != call->service->changes || nodes_have_surplus(call->service->nodes)))
        sweeper_wake(call->service->sweeper);
    g_clear_pointer(&call->layout, layout_unref);
    g_clear_pointer(&call->view, view_unref);
}

const Workspace *call_workspace(Call *call, GError **error)
{
    const Workspace *workspace = view_workspace(call->view, call->node->key);
    if (!workspace)
        error_set(error, ENOENT, "the workspace is gone");
    return workspace;
}

const Entry *call_entry(Call *call, GError **error)
{
    const Entry *entry = view_entry(call->view, call->node->key);
    if (!entry)
        error_set(error, ENOENT, "the session is gone");
    return entry;
}

const Layout *call_layout(Call *call, Format format, GError **error)
{
    const Entry *entry = call_entry(call, error);
    if (!entry)
        return NULL;
    if (call->layout && call->layout->key == entry->key && call->layout->format == format)
        return call->layout;
    g_clear_pointer(&call->layout, layout_unref);
    call->layout = library_layout(call->service->library, entry, format, error);
    return call->layout;
}

guint64 call_version(Call *call)
{
    Call head = *call;
    head.node = node_scope_head(call->node);
    return head.node->type->version(&head);
}

static gboolean check_still_wanted(gpointer data, GError **error)
{
    const Call *call = data;
    if (call->service->is_ending || fuse_session_exited(call->service->session))
        return error_set(error, ECANCELED, "the mount is ending");
    return !fuse_req_interrupted(call->request) || error_set(error, EINTR, "interrupted");
}

Interrupt call_interrupt(Call *call)
{
    return (Interrupt){check_still_wanted, call};
}

const Node *node_session(const Node *node)
{
    while (node && node->type != &session_directory)
        node = node->parent;
    return node;
}

Reach node_reach(const Node *node)
{
    if (node_session(node))
        return (Reach){REACH_SESSION, node->key};
    return (Reach){node->key ? REACH_WORKSPACE : REACH_EVERYTHING, node->key};
}

static const NodeEntry *entry_named(const NodeType *directory, const char *name)
{
    for (const NodeEntry *entry = directory->entries; entry && entry->name; entry++) {
        if (g_str_equal(entry->name, name))
            return entry;
    }
    return NULL;
}

guint64 node_serial(const Node *node)
{
    if (!node->parent)
        return FUSE_ROOT_ID;
    const NodeEntry *entry = entry_named(node->parent->type, node->name);
    return node->identity >> 2 | (entry && entry->kind == ENTRY_GUARD ? 0 : ORDINARY_INODES);
}

Node *call_find(Call *call, const char *name, GError **error)
{
    const NodeType *type = call->node->type;
    const NodeEntry *entry = entry_named(type, name);
    if (entry)
        return !entry->exists || entry->exists(call, entry->name)
                   ? node_new(call->node, entry->type, name)
                   : NULL;
    return type->find ? type->find(call, name, error) : NULL;
}

GPtrArray *call_list(Call *call, GError **error)
{
    const NodeType *type = call->node->type;
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func((GDestroyNotify)node_free);
    for (const NodeEntry *entry = type->entries; entry && entry->name; entry++) {
        if (entry->kind != ENTRY_UNLISTED && (!entry->exists || entry->exists(call, entry->name)))
            g_ptr_array_add(children, node_new(call->node, entry->type, entry->name));
    }
    return !type->list || type->list(call, children, error) ? g_steal_pointer(&children) : NULL;
}

gboolean call_stat(Call *call, Attributes *attributes, GError **error)
{
    const Node *node = call->node;
    *attributes = (Attributes){
        .size = node->content ? g_bytes_get_size(node->content) : 0,
        .time = node->time ? node->time : call->service->started,
    };
    return !node->type->stat || node->type->stat(call, attributes, error);
}

gboolean call_read(Call *call, Span range, GString *out, GError **error)
{
    if (!call->node->content)
        return call->node->type->read(call, range, out, error);
    append_range(out, call->node->content, range);
    return TRUE;
}

struct stat node_status(const Service *service, const Node *node, const Attributes *attributes)
{
    guint nudges = (attributes->nudges + node->nudges) % 1000000;
    struct timespec time = {attributes->time / 1000, attributes->time % 1000 * 1000000 + nudges};
    return (struct stat){
        .st_ino = node_serial(node),
        .st_mode = node->type->mode,
        .st_nlink = 1, /* for a directory this means "not counted" */
        .st_uid = service->user,
        .st_gid = service->group,
        .st_size = (off_t)attributes->size,
        .st_blocks = (blkcnt_t)(attributes->size + 511) / 512,
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
}

void append_range(GString *out, GBytes *bytes, Span range)
{
    text_append(out, text_within(text_of_bytes(bytes), range.offset, range.length));
}

void append_way_up(GString *out, const Node *directory)
{
    for (; directory->parent; directory = directory->parent)
        g_string_append(out, "../");
}

guint64 view_version(Call *call)
{
    return hash_number(0, call->view->number);
}

guint64 history_version(Call *call)
{
    return hash_number(call->changes, call->view->number);
}
