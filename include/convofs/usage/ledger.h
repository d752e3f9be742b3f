/* Where the bytes of the stores go. Each byte of each holding is on exactly one line. */
#pragma once

#include "convofs/base/interrupt.h"
#include "convofs/catalog/catalog.h"

typedef enum {
    SPACE_SESSION,
    SPACE_SHARED, /* by several sessions, or by none that is listed */
    SPACE_ORPHANED,
    SPACE_FREE,
    SPACE_OVERHEAD,
    SPACE_UNREAD,
} SpaceKind;

typedef enum {
    CONTENT_TEXT,
    CONTENT_TOOLS,
    CONTENT_REASONING,
    CONTENT_ATTACHMENTS,
    CONTENT_KINDS,
} ContentKind;

/* Decoded sizes. The rest of what a session takes is further copies, encoding and metadata. */
typedef struct {
    gint64 bytes[CONTENT_KINDS];
} Contents;

typedef struct {
    SpaceKind kind;
    const Store *store;
    gint64 bytes;
    const Entry *entry; /* of a session, which has a line for each store that it is in */
    Contents contents;  /* no more than `bytes` in all */
    char *what;         /* of any other line; not clean */
    const char *remedy; /* the agent's own; may be NULL */
} LedgerLine;

/* Remembers what it has measured. Safe from any thread. */
typedef struct Accountant Accountant;

Accountant *accountant_new(void);
void accountant_free(Accountant *accountant);

/*
 * A new array of LedgerLine, largest first, which borrows `view`: for a workspace its sessions, and
 * for NULL everything. Works on all cores, each of which checks `interrupt`.
 */
GPtrArray *accountant_ledger(Accountant *accountant, Catalog *catalog, const View *view,
                             const Workspace *workspace, const Interrupt *interrupt,
                             GError **error);
