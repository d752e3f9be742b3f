#pragma once

#include <glib.h>

/* How long work learns that it is no longer wanted. `check` sets the error and returns FALSE. */
typedef struct {
    gboolean (*check)(gpointer data, GError **error);
    gpointer data;
} Interrupt;

/* How often to ask while waiting. */
#define INTERRUPT_POLL_US (20 * G_TIME_SPAN_MILLISECOND)

static inline gboolean interrupt_check(const Interrupt *interrupt, GError **error)
{
    return !interrupt->check || interrupt->check(interrupt->data, error);
}
