/* A chat's root blob, the state of the conversation, and the blobs that it leads to. */
#pragma once

#include "chat.h"

/* A record's kind. Its key is a blob's id. */
typedef enum {
    ENTRY_MESSAGE, /* JSON; in an outline, the ids of the tools' answers follow in the key */
    ENTRY_PENDING, /* JSON at a span of the root: a reply whose calls have yet to return */
    ENTRY_SUMMARY, /* an archive */
    ENTRY_PROMPT,  /* these three are protobuf, and are used where there is no JSON */
    ENTRY_STEP,
    ENTRY_TURN, /* one with no steps: a shell command of the user's, or damaged */
} EntryKind;

typedef struct {
    EntryKind kind;
    BlobId id;
    Span span;
} Entry;

enum {
    ARCHIVE_SUMMARY = 2,
};

/* The first `limit` entries in reading order, as an array of Entry. It reads no message. */
GArray *state_entries(Chat *chat, const ChatHead *head, guint limit, GError **error);

/* The working directory that the root names, for g_free(), or NULL. */
char *state_directory(const ChatHead *head);
