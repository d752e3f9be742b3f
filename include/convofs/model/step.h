/*
 * A step is one stored record, decoded: who spoke, when, and the parts. It has the same shape for
 * every agent, and is all that rendering, search and planning ever see of a message.
 *
 * Steps join into messages, which are turns. A user or compaction step starts a message; an
 * assistant step starts one unless a reply is under way; a step with no role joins whichever is. So
 * a step that has a role but no parts still holds a message's number.
 *
 * Every Text in a step must be clean (see text.h) and last as long as the step's arena.
 */
#pragma once

#include "convofs/model/tool.h"

typedef enum {
    ROLE_NONE,
    ROLE_USER,
    ROLE_ASSISTANT,
    ROLE_COMPACTION,
} Role;

/* "user", "assistant", "compaction"; "context" for what comes before anyone speaks. */
const char *role_word(Role role);

typedef enum {
    PART_TEXT, /* the conversation itself */
    PART_REASONING,
    PART_TOOL,
    PART_ATTACHMENT,
    PART_INJECTED, /* text that the agent added and nobody typed */
    PART_NOTICE,   /* why a turn failed or stopped */
    PART_SKIPPED,  /* stands for what could not be read; `text` is the reason */
} PartKind;

typedef struct {
    Text name; /* may be a path, or empty */
    Text mime;
    gboolean stored; /* FALSE where history has only its name */
    Text bytes;      /* not text; filled only if the step `wants_bytes` */
} Attachment;

typedef struct Part {
    struct Part *next;
    PartKind kind;
    gboolean unfinished; /* still being written, so it may change */
    union {
        Text text;
        Tool tool;
        Attachment attachment;
    };
} Part;

/* Tokens that this step alone used. `input` excludes the cached ones. */
typedef struct {
    gint64 input;
    gint64 output;
    gint64 reasoning;
    gint64 cache_read;
    gint64 cache_write;
} Usage;

typedef struct {
    Arena *arena;
    gboolean wants_bytes; /* set by the caller; attachments are costly and few callers need them */

    Role role;
    gboolean is_open;  /* may get more parts, even once later steps are stored */
    gboolean ends_run; /* the agent stopped here: earlier unfinished parts will stay so */
    gint64 time;       /* 0 takes the time of the step before */
    Text model;
    Usage usage;
    Part *parts;
    Part *last_part;

    /* These keep a hostile record from costing far more than its size. */
    gsize field_bytes;
    guint part_count;
    guint skip_count;
    Part *spare;
} Step;

/* The start of a prompt, to name a session that has no title. For g_free(); NULL without text. */
char *step_title(const Step *prompt);

/* Each of these appends a part and returns it, for the source to complete. */

/* A part that is text. Blank text adds nothing and gives NULL. */
Part *step_add_text(Step *step, PartKind kind, Text text);

/* The same from a JSON string. Null adds nothing; any other type adds a skipped part. */
Part *step_add_string(Step *step, PartKind kind, const Token *string);

Tool *step_add_tool(Step *step, Text name, ToolState state);

/* Not `stored` until one of the functions below gives it bytes. */
Attachment *step_add_attachment(Step *step, Text name, Text mime);

/* Says that something could not be read. The reason is ours, and must not quote history. */
void step_skip(Step *step, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* From a JSON string of bare base64 or a base64 `data:` URI. FALSE for any other value. */
gboolean attachment_set_base64(Attachment *attachment, Step *step, const Token *string);

/* Copies the bytes, if the step wants them. */
void attachment_set_bytes(Attachment *attachment, Step *step, Text bytes);

/*
 * Flattens any JSON value into `fields`, as "path", "edits[0].text" and so on, under `name` (which
 * may be ""). A base64 `data:` URI in it becomes an attachment instead. What is too deep or too
 * wide to flatten stays JSON.
 */
void step_add_fields(Step *step, Fields *fields, const char *name, const Token *value);
