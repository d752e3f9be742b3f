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
} Stepper;

Stepper stepper_start(const Session *session, gboolean wants_bytes);
void stepper_clear(Stepper *stepper);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stepper, stepper_clear)

/* As reader_outline() and reader_decode(). */
Outline *stepper_outline(Stepper *stepper, Outline *previous, GError **error);
gboolean stepper_read(Stepper *stepper, const Record *record, GError **error);

/* Ends any transaction. Call it before waiting. */
void stepper_pause(Stepper *stepper);
