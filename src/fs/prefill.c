#include "prefill.h"

#include "notify.h"

static void store(Call *call, GString *buffer, guint64 size)
{
    if (call_read(call, (Span){0, (gint64)size}, g_string_truncate(buffer, 0), NULL) &&
        buffer->len == size && call->service->changes == call->changes)
        notify_content(call->service, call->node, text_of_buffer(buffer));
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
            notify_changed(service, file->node);
        nodes_forget(service->nodes, file->node, 1);
    }
    call->node = NULL;
}
