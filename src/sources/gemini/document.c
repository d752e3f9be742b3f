/*
 * The older form is one object, and a long session makes it far larger than a record may be. So
 * the bytes are walked once, counting brackets, to cut out each element of `messages`.
 */
#include <unistd.h>

#include "convofs/base/error.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "gemini.h"

#define READ_BYTES (64 * KIB)
#define MESSAGES_DEPTH 2

typedef struct {
    JsonlVisitor visit;
    gpointer data;
    Arena *arena;
    GString *header;
    GString *message; /* no longer grows once it is past the record limit */
    gint64 message_offset;
    gint64 depth;
    gboolean in_messages;
    gboolean in_string;
    gboolean is_escaped;
    gboolean has_stopped;
} Walk;

gboolean gemini_is_document(Fd fd)
{
    char bytes[16];
    Text start = {bytes, (gsize)MAX(TEMP_FAILURE_RETRY(pread(fd, bytes, sizeof bytes, 0)), 0)};
    Text rest;
    return text_split(start, "{", NULL, &rest) && text_split(rest, "\n", &rest, NULL) &&
           !text_trim(rest).length;
}

static void visit_bytes(Walk *walk, const GString *buffer, Span span)
{
    Text bytes = text_trim(text_of_buffer(buffer));
    if (!bytes.length || walk->has_stopped)
        return;
    arena_reset(walk->arena);
    JsonlEntry entry = {.span = span, .arena = walk->arena};
    if (buffer->len <= LIMIT_RECORD_BYTES) {
        const Token *root = token_parse(walk->arena, bytes, NULL);
        entry.root = token_type(root) == TOKEN_OBJECT ? root : NULL;
        entry.span = (Span){span.offset + (bytes.data - buffer->str), (gint64)bytes.length};
        entry.hash = hash_bytes(0, bytes.data, bytes.length);
    }
    walk->has_stopped = !walk->visit(&entry, walk->data);
}

static void end_message(Walk *walk, gint64 end)
{
    visit_bytes(walk, walk->message, (Span){walk->message_offset, end - walk->message_offset});
    g_string_truncate(walk->message, 0);
    walk->message_offset = end + 1;
}

static void keep(Walk *walk, const char *start, const char *end)
{
    GString *buffer = walk->in_messages ? walk->message : walk->header;
    if (buffer->len <= LIMIT_RECORD_BYTES)
        g_string_append_len(buffer, start, end - start);
}

static gboolean follows_messages_key(const GString *header)
{
    Text before = text_trim(text_of_buffer(header));
    return text_has_suffix(before, ":") &&
           text_has_suffix(text_trim((Text){before.data, before.length - 1}), "\"messages\"");
}

/* Follows one byte. Returns whether it opens, divides or closes an array in the root. */
static gboolean is_boundary(Walk *walk, char byte)
{
    if (walk->in_string) {
        walk->in_string = walk->is_escaped || byte != '"';
        walk->is_escaped = !walk->is_escaped && byte == '\\';
        return FALSE;
    }
    walk->in_string = byte == '"';
    if (byte == '{' || byte == '[')
        return ++walk->depth == MESSAGES_DEPTH && byte == '[';
    if (byte == '}' || byte == ']')
        return walk->depth-- == MESSAGES_DEPTH && walk->in_messages;
    return byte == ',' && walk->depth == MESSAGES_DEPTH && walk->in_messages;
}

static void walk_bytes(Walk *walk, Text bytes, gint64 offset)
{
    const char *kept = bytes.data;
    const char *end = bytes.data + bytes.length;
    for (const char *at = bytes.data; at < end; at++) {
        if (!is_boundary(walk, *at))
            continue;
        keep(walk, kept, at);
        kept = at;
        if (!walk->in_messages && !follows_messages_key(walk->header))
            continue;
        if (!walk->in_messages)
            g_string_append(walk->header, "[]");
        end_message(walk, offset + (at - bytes.data));
        walk->in_messages = walk->depth == MESSAGES_DEPTH;
        kept = at + 1;
    }
    keep(walk, kept, end);
}

gboolean gemini_document_scan(Fd fd, JsonlVisitor visit, gpointer data, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) header = g_string_new(NULL);
    g_autoptr(GString) message = g_string_new(NULL);
    g_autofree char *buffer = g_malloc(READ_BYTES);
    Walk walk = {
        .visit = visit, .data = data, .arena = arena, .header = header, .message = message};
    gint64 offset = 0;
    for (gssize count = 1; count && !walk.has_stopped; offset += count) {
        count = TEMP_FAILURE_RETRY(pread(fd, buffer, READ_BYTES, offset));
        if (count < 0)
            return error_from_errno(error, "cannot read");
        walk_bytes(&walk, (Text){buffer, (gsize)count}, offset);
    }
    /* A file that was cut short still has its header and its whole messages. */
    if (walk.in_messages) {
        end_message(&walk, offset);
        g_string_append_c(header, '}');
    }
    visit_bytes(&walk, header, (Span){0, (gint64)header->len});
    return TRUE;
}
