#include "prefill.h"

#include "notify.h"

/* How long one read keeps up the belief. Renewing it costs a request; `find` must not pay. */
#define READING_ALL_US (50 * G_TIME_SPAN_MILLISECOND)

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

GArray *prefill_note_read(Call *call, guint64 version)
{
    if (!call->node->type->foretells_neighbours)
        return NULL;
    call->service->reading_all_until = g_get_monotonic_time() + READING_ALL_US;
    return nodes_take_unfilled(call->service->nodes, call->node, FALSE, version, MAX_PREFILL_BYTES);
}

void prefill_listed(Call *call, guint64 version)
{
    if (g_get_monotonic_time() < call->service->reading_all_until && node_session(call->node))
        prefill(call, nodes_take_unfilled(call->service->nodes, call->node, FALSE, version,
                                          MAX_PREFILL_BYTES));
}
