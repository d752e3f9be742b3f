/*
 * Sessions as files: lays each out when it is first looked at, and serves its bytes from caches of
 * bounded size. Safe from any thread; only readers of the same session ever wait for each other.
 */
#pragma once

#include "convofs/catalog/catalog.h"
#include "convofs/render/layout.h"

typedef struct Library Library;

/* Borrows `catalog`. */
Library *library_new(Catalog *catalog, const Preset *preset);
void library_free(Library *library);

Preset library_preset(Library *library);
void library_set_preset(Library *library, const Preset *preset);

/* Empties the caches, from which a file that is still open could be given what was erased. */
void library_forget_erased(Library *library);

/* A reference to the layout of the session as it is now. A failure is noted as a problem. */
Layout *library_layout(Library *library, const Entry *entry, Format format, GError **error);

/*
 * Appends `length` bytes of a stream, which must have them. ESTALE where the store no longer holds
 * what was laid out; a new layout will then be right.
 */
gboolean library_read(Library *library, const Entry *entry, const Layout *layout, Stream stream,
                      Span range, GString *out, GError **error);

/* A reference to the text with this hash from a block of any layout, past ones too; or NULL. */
GBytes *library_cached_block(Library *library, Stream stream, guint64 hash);

/* A reference to an attachment's bytes. ESTALE as above. */
GBytes *library_attachment(Library *library, const Entry *entry, const Layout *layout,
                           const Fact *attachment, GError **error);

/* Adds a line to `problems` for what could not be read in the sessions looked at so far. */
void library_collect_problems(Library *library, const View *view, GPtrArray *problems);
