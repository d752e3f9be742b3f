/* A session's records in reading order: enough to decode any one, and to see which have changed. */
#pragma once

#include <glib.h>

typedef struct {
    gint64 offset;
    gint64 length;
} Span;

/* But for `stamp` and the flags, the source gives the members their meaning. */
typedef struct {
    const char *key; /* a row's natural key, never its rowid; may be NULL; shown in `status` */
    Span span;       /* bytes in a file or value, or a sequence number */
    Span partner;    /* a second place, such as a tool call's result */
    guint64 stamp;   /* differs when the record does, as far as the store gives a sign */
    guint8 kind;
    guint8 undone;    /* rewound or reverted, but still stored */
    guint8 inherited; /* stored as part of another session, which alone can change it */
} Record;

/* What a source keeps from one outline for the next. It is the start of the source's own struct. */
typedef struct Memo {
    void (*free)(struct Memo *memo);
    gsize cost; /* in bytes, roughly */
} Memo;

typedef struct {
    GArray *records; /* of Record; constant once the source has returned */
    GStringChunk *keys;
    gsize key_bytes;
    Memo *memo; /* owned; the source finds its last one here, or NULL, and may replace it */
} Outline;

Outline *outline_new(void);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* EFBIG for more records than a session may have. Whatever gathers them stops at that. */
gboolean outline_check_count(gsize count, GError **error);

/* Copies the record and its key; past that limit, it does nothing. */
void outline_add(Outline *outline, const Record *record);

/* Frees the present memo. `memo` may be NULL. */
void outline_set_memo(Outline *outline, Memo *memo);

static inline const Record *outline_record(const Outline *outline, guint index)
{
    return &g_array_index(outline->records, Record, index);
}

/* How many records at the start are the same in both. */
guint outline_common_start(const Outline *a, const Outline *b);

/* The memory that it holds, in bytes. */
gsize outline_cost(const Outline *outline);

/* Appends words by which a person could find the record: its key, or where it starts. */
void outline_append_place(const Outline *outline, guint index, GString *out);
