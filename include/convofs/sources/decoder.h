/*
 * Reads through a session of any length in short transactions: a reader that opens itself when it
 * is needed, and is replaced before it can hold up the agent. One thread at a time.
 */
#pragma once

#include "convofs/sources/source.h"

typedef struct {
    const Session *session; /* borrowed */
    Reader *reader;
    gint64 opened;
    Step step; /* the latest record decoded */
} Decoder;

Decoder decoder_start(const Session *session, gboolean wants_bytes);
void decoder_clear(Decoder *decoder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

/* As reader_outline() and reader_decode(). */
Outline *decoder_outline(Decoder *decoder, Outline *previous, GError **error);
gboolean decoder_read(Decoder *decoder, const Record *record, GError **error);

/* Ends any transaction. Call it before waiting. */
void decoder_pause(Decoder *decoder);
