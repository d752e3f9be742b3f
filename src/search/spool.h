/*
 * Bytes that are written once and read again: in memory at first, and past a few megabytes in a
 * private temporary file that has no name, as sort(1) would keep them. One thread at a time, unless
 * all only read.
 */
#pragma once

#include "convofs/base/file.h"
#include "convofs/sources/outline.h"

typedef struct {
    GString *memory; /* the first bytes */
    Fd file;         /* the rest */
    gint64 size;
} Spool;

Spool spool_start(void);
void spool_clear(Spool *spool);

gboolean spool_add(Spool *spool, Text bytes, Span *span, GError **error);

/* A copy in `arena`. */
gboolean spool_read(const Spool *spool, Span span, Arena *arena, Text *bytes, GError **error);
