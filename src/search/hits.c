#include "hits.h"

#define BYTES_BEFORE 50
#define EXCERPT_BYTES 160

void hits_add(GString *hits, Hit hit, Text line, gsize offset)
{
    gsize start = hits->len;
    g_string_set_size(hits, start + sizeof hit);
    /* Indentation is no part of what a reader wants to see of the line. */
    gsize indent = MIN((gsize)(text_trim(line).data - line.data), offset);
    Text rest = text_skip(line, indent);
    if (offset - indent > BYTES_BEFORE && rest.length > EXCERPT_BYTES) {
        rest = text_skip(rest, text_head(rest, offset - indent - BYTES_BEFORE).length);
        g_string_append(hits, "…");
    }
    text_append_excerpt(hits, rest, EXCERPT_BYTES);
    hit.excerpt_length = (guint8)(hits->len - start - sizeof hit);
    memcpy(hits->str + start, &hit, sizeof hit);
}

gboolean hits_next(Text *rest, Hit *hit, Text *excerpt)
{
    if (rest->length < sizeof *hit)
        return FALSE;
    memcpy(hit, rest->data, sizeof *hit);
    *excerpt =
        (Text){rest->data + sizeof *hit, MIN(hit->excerpt_length, rest->length - sizeof *hit)};
    *rest = text_skip(*rest, sizeof *hit + excerpt->length);
    return TRUE;
}

void hit_append_file(const Hit *hit, GString *out)
{
    if (hit->is_title) {
        g_string_append(out, "session.json");
        return;
    }
    turn_append_name(&(Turn){.number = hit->message, .role = hit->role, .undone = hit->undone},
                     g_string_append(out, "messages/"));
    g_string_append(out, ".md");
}
