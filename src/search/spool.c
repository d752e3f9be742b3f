#include "spool.h"

#include <fcntl.h>

#include "convofs/base/error.h"
#include "convofs/base/limits.h"

#define MEMORY_BYTES MIB
/* Not /tmp, which is often memory too. */
#define DIRECTORY "/var/tmp"

Spool spool_start(void)
{
    return (Spool){g_string_new(NULL), -1, 0};
}

void spool_clear(Spool *spool)
{
    g_string_free(spool->memory, TRUE);
    fd_close(&spool->file);
}

gboolean spool_add(Spool *spool, Text bytes, Span *span, GError **error)
{
    if (spool->file < 0 && spool->memory->len + bytes.length < MEMORY_BYTES) {
        text_append(spool->memory, bytes);
    } else {
        const char *directory = g_getenv("TMPDIR") ? g_getenv("TMPDIR") : DIRECTORY;
        if (spool->file < 0 &&
            (spool->file = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) < 0)
            return error_set(error, EIO, "cannot keep so many hits in %s: %s", directory,
                             g_strerror(errno));
        if (!file_write_at(spool->file, bytes, spool->size - (gint64)spool->memory->len, error))
            return FALSE;
    }
    *span = (Span){spool->size, (gint64)bytes.length};
    spool->size += span->length;
    return TRUE;
}

gboolean spool_read(const Spool *spool, Span span, Arena *arena, Text *bytes, GError **error)
{
    gint64 in_memory = (gint64)spool->memory->len;
    if (span.offset >= in_memory)
        return file_read_range(spool->file, span.offset - in_memory, span.length, arena, bytes,
                               error);
    *bytes = text_copy(arena, (Text){spool->memory->str + span.offset, (gsize)span.length});
    return TRUE;
}
