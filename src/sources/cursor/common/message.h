/*
 * The JSON messages of the model's context. store.db holds them whole, and a transcript holds them
 * with other spellings and, as a rule, without ids, results or reasoning.
 */
#pragma once

#include "convofs/model/step.h"

typedef enum {
    MESSAGE_WHOLE,    /* a call with no result is still pending */
    MESSAGE_ABRIDGED, /* results were left out, and "[REDACTED]" stands for reasoning */
} MessageForm;

typedef enum {
    SPEAKER_NONE, /* not a message */
    SPEAKER_SYSTEM,
    SPEAKER_USER,
    SPEAKER_ASSISTANT,
    SPEAKER_TOOL, /* answers the calls of the assistant's message before it */
} Speaker;

Speaker message_speaker(const Token *message);

/* The list of blocks, or the one string. */
const Token *message_content(const Token *message);

/* Whether a block is a tool's call or result, or reasoning. */
gboolean message_block_is_work(const Token *block);

/* `answers` holds the Tokens of the tools' messages that follow, and may be NULL. */
void message_decode(Step *step, MessageForm form, const Token *message, const GPtrArray *answers);

/* Adds the clean text of an abridged reply, without its placeholders. */
void message_add_abridged(Step *step, Text text);
