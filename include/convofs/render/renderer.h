/*
 * Turns steps into the bytes of a session's files. Sizes, contents and search positions all come
 * from here, so they cannot disagree.
 *
 * A session is three streams: its message files end to end, its transcript and its timeline. Each
 * step only appends to them, and all that carries from one step to the next is a Bookmark. So any
 * stretch can be rendered again without what comes before it.
 */
#pragma once

#include "convofs/model/turn.h"
#include "convofs/render/preset.h"
#include "convofs/sources/source.h"

typedef enum {
    STREAM_MESSAGES,
    STREAM_TRANSCRIPT,
    STREAM_TIMELINE,
    STREAM_COUNT,
} Stream;

typedef enum {
    FORMAT_MARKDOWN, /* all three streams */
    FORMAT_JSON,     /* only the messages */
} Format;

typedef struct {
    Format format;
    const Preset *preset;  /* NULL for no transcript and no timeline */
    const char *directory; /* the transcript gives paths relative to this; may be NULL */
} Style;

/* Starts afresh with each message. */
typedef struct {
    guint64 attachment_names; /* a bit, by hash, for each name so far */
    guint attachments;
    gboolean has_parts;
    gboolean after_aside;   /* the message file's last part had a heading of its own */
    gboolean in_transcript; /* its heading is there */
    gboolean in_timeline;
    gboolean in_list; /* the transcript's last line is a list item */
} MessageProgress;

/* Plain data with no padding. All zeroes, with the session's time in `turn.time`, is the start. */
typedef struct {
    Turn turn;
    MessageProgress message;
    guint64 transcript_lines;
} Bookmark;

/* A stretch of STREAM_MESSAGES that is history itself, not our headings and labels. */
typedef struct {
    gsize offset;
    gsize length;
    gboolean is_conversation; /* else tools, reasoning or injected text */
} Region;

typedef struct {
    gsize offset; /* in STREAM_MESSAGES */
    Turn turn;
} MessageStart;

typedef struct {
    Style style;
    Bookmark at;
    /* What has been rendered since renderer_drain(). */
    GString *out[STREAM_COUNT];
    GArray *regions;
    GArray *starts;
    /* The name in attachments/ of the latest part; empty where it has none. */
    GString *file_name;
    const Step *step;
    gboolean step_is_hidden; /* from the transcript */
} Renderer;

/* Borrows what `style` points to. */
Renderer renderer_start(const Style *style, const Bookmark *at);
void renderer_clear(Renderer *renderer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Renderer, renderer_clear)

/* Empties the output, and keeps the place. */
void renderer_drain(Renderer *renderer);

/* What comes before the first step and after the last. */
void renderer_open(Renderer *renderer, const Session *session);
void renderer_close(Renderer *renderer);

void renderer_add_step(Renderer *renderer, const Step *step, gboolean undone);

/* The same a part at a time. The first returns whether the step starts a message. */
gboolean renderer_begin_step(Renderer *renderer, const Step *step, gboolean undone);
void renderer_add_part(Renderer *renderer, const Part *part);
