#include "prefill.h"

static void store(Call *call, GString *buffer, guint64 size)
{
    if (!call_read(call, (Span){0, (gint64)size}, g_string_truncate(buffer, 0), NULL) ||
        buffer->len != size || call->service->changes != call->changes)
        return;
    struct fuse_bufvec bytes = FUSE_BUFVEC_INIT(buffer->len);
    bytes.buf[0].mem = buffer->str;
    fuse_lowlevel_notify_store(call->service->session, node_id(call->node), 0, &bytes, 0);
}

void prefill(Call *call, GArray *files)
{
    Service *service = call->service;
    g_autoptr(GArray) owned = files;
    g_autoptr(GString) buffer = files ? g_string_new(NULL) : NULL;
    for (guint i = 0; files && i < files->len; i++) {
        const Unfilled *file = &g_array_index(files, Unfilled, i);
        call->node = file->node;
        store(call, buffer, file->size);
        /* A sweep may have come between the reading and the storing. */
        if (service->changes != call->changes)
            fuse_lowlevel_notify_inval_inode(service->session, node_id(file->node), 0, 0);
        nodes_forget(service->nodes, file->node, 1);
    }
    call->node = NULL;
}
