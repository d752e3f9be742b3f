/* The memo of a chat's outline: every message ever written, and where it now stands. */
#pragma once

#include "../files/idmap.h"
#include "gemini.h"
#include "message.h"

#define GEMINI_ACKNOWLEDGEMENT "Got it. Thanks for the additional context!"

typedef struct {
    Span span;
    Span content; /* the latest update that replaces its content */
    Span results; /* the same for its tools' results, or else the message that answers them */
    guint64 stamp;
    guint64 key;      /* of its id */
    guint64 gist;     /* a hash of what a copy of it would share */
    guint position;   /* in the model's list; 0 once it has left */
    guint removed_by; /* the number of the edit */
    guint original;   /* the number of the message that it is a copy of */
    guint caller;     /* the number of the reply that it answers */
    MessageKind kind;
    guint8 is_undone;
    guint8 is_injected; /* an acknowledgement, or results that their calls already show */
    guint8 is_silent;
    guint8 has_calls_field;
    guint8 has_calls;
    guint8 lacks_results;
} Message;

/* Messages are numbered from 1, and 0 is none. */
typedef struct {
    Memo memo;
    JsonlProgress progress;
    guint64 file_stamp; /* from before the file was read */
    GArray *messages;
    IdMap *numbers;
    guint positions;
    guint edits;
    guint caller;  /* the latest reply, until someone else speaks */
    guint summary; /* of a compaction that has yet to remove anything */
    gint64 summary_time;
    guint unsettled; /* how many messages came in the same instant as that summary */
} Replay;

static inline Message *message_at(const Replay *replay, guint number)
{
    return number ? &g_array_index(replay->messages, Message, number - 1) : NULL;
}
