/*
 * Where everything is in one revision of a rendered session, without the text itself. A layout is
 * constant and shared between threads.
 */
#pragma once

#include "convofs/catalog/view.h"
#include "convofs/render/renderer.h"

typedef struct {
    Turn turn;     /* `time` is that of its last step */
    guint64 start; /* in STREAM_MESSAGES; it ends where the next one starts */
} Message;

typedef enum {
    FACT_ATTACHMENT, /* `text` is its file name */
    FACT_MODEL,
    FACT_FILE_READ,
    FACT_FILE_EDITED,
    FACT_SKIP, /* `text` says where and why */
} FactKind;

/* Something noticed in passing. Models and files are noted once each. */
typedef struct {
    FactKind kind;
    char *text; /* a GRefString */
    /* For an attachment. */
    guint record;
    guint part;
    guint64 size;
    guint64 hash;
    gint64 time;
} Fact;

typedef struct {
    Usage usage;
    guint tool_calls;
    guint attachments;
    guint skips;
} Totals;

/* The state of a layout between two records, from which it can be built on. */
typedef struct {
    guint record;
    guint messages;
    guint facts;
    guint64 offset[STREAM_COUNT];
    /* Where the transcript's first part that may still change starts; 0 if there is none. */
    guint64 unsettled;
    guint64 settled_hash; /* of what comes before that in its block */
    Totals totals;
    Bookmark bookmark;
} Checkpoint;

/* The unit that is rendered and cached. It ends where the next one starts. */
typedef struct {
    Checkpoint start;
    guint64 hash[STREAM_COUNT];
} Block;

typedef struct {
    guint64 key; /* the entry's */
    Session *session;
    Revision revision;
    Format format;
    Preset preset;
    char *directory;
    Outline *outline;
    GArray *blocks; /* never empty */
    GArray *messages;
    GArray *facts;
    Checkpoint end;
    guint64 size[STREAM_COUNT]; /* of what is served: a running transcript stops at `unsettled` */
} Layout;

Layout *layout_ref(const Layout *layout);
void layout_unref(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_unref)

/* NULL where there is none. */
const Message *layout_message(const Layout *layout, guint number);
const Fact *layout_attachment(const Layout *layout, const char *file_name);

guint64 layout_message_size(const Layout *layout, const Message *message);
