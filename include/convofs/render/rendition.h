/*
 * One file as it was in one layout. It keeps hashes, not text or the layout, so it is small enough
 * to hold for every file that the kernel knows. Constant, and shared between threads.
 */
#pragma once

#include "convofs/render/library.h"

/* A block's part of a stream, as far as it was served. */
typedef struct {
    Span span;
    guint64 hash;
    guint64 block_hash; /* differs only where a running transcript stops inside the block */
} Piece;

typedef struct {
    Format format;
    Stream stream;
    Span span; /* of the file in its stream */
    gint64 time;
    guint64 edition; /* renditions that share it have the same bytes */
    guint count;
    Piece pieces[]; /* those that cover `span` */
} Rendition;

Rendition *rendition_of_stream(const Layout *layout, Stream stream);
Rendition *rendition_of_message(const Layout *layout, const Message *message);

Rendition *rendition_ref(Rendition *rendition);
void rendition_unref(Rendition *rendition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rendition, rendition_unref)

/*
 * Appends what the file has of `range`. ESTALE where those bytes are neither cached nor in the
 * session any more.
 */
gboolean rendition_read(const Rendition *rendition, Library *library, const Entry *entry,
                        Span range, GString *out, GError **error);

/* Whether `later` starts with all of `earlier`. FALSE too where that cannot be told. */
gboolean rendition_extends(const Rendition *later, const Rendition *earlier, Library *library,
                           const Entry *entry);
