/*
 * Transcripts, timelines and messages. A node serves its rendition, and moves on to a later one
 * only if that starts with the same bytes. So `tail -f` follows growth, and no reader gets a
 * mixture.
 */
#include "tree.h"

/*
 * How long a replaced file stays open to its readers: enough to finish a read. Then it fails, since
 * its successor has the same inode number, and nothing else would make `tail -F` open that.
 */
#define GRACE (2 * G_TIME_SPAN_SECOND)

gboolean rendered_choose_edition(Call *call, GError **error)
{
    Node *candidate = call->node;
    g_clear_pointer(&candidate->rendition, rendition_unref);
    candidate->rendition = candidate->type->rendition(call, error);
    if (candidate->rendition)
        candidate->edition = candidate->rendition->edition;
    return candidate->rendition != NULL;
}

static gboolean describe(const Rendition *rendition, Attributes *attributes)
{
    attributes->size = (guint64)rendition->span.length;
    attributes->time = rendition->time;
    return TRUE;
}

static gboolean check_grace(Node *node, GError **error)
{
    gint64 now = g_get_monotonic_time();
    gint64 since = 0;
    return atomic_compare_exchange_strong(&node->replaced_at, &since, now) || now - since < GRACE ||
           error_set(error, ESTALE, "the file has been replaced");
}

gboolean rendered_stat(Call *call, Attributes *attributes, GError **error)
{
    Node *node = call->node;
    const Service *service = call->service;
    if (node_is_candidate(node))
        return describe(node->rendition, attributes);
    for (;;) {
        g_autoptr(Rendition) held = nodes_rendition(service->nodes, node);
        g_autoptr(Rendition) latest = node->type->rendition(call, error);
        if (!latest)
            return FALSE;
        if (!rendition_extends(latest, held, service->library, call_entry(call, NULL))) {
            attributes->is_provisional = TRUE;
            return check_grace(node, error) && describe(held, attributes);
        }
        node->replaced_at = 0;
        if (nodes_grow(service->nodes, node, held, latest))
            return describe(latest, attributes);
        g_clear_pointer(&call->layout, layout_unref); /* another request has seen a later one */
    }
}

gboolean rendered_read(Call *call, Span range, GString *out, GError **error)
{
    const Entry *entry = call_entry(call, error);
    g_autoptr(Rendition) rendition = nodes_rendition(call->service->nodes, call->node);
    return entry && rendition_read(rendition, call->service->library, entry, range, out, error);
}
