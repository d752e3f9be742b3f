/* The slow part of a ledger: measuring databases and sessions, side by side and only once. */
#pragma once

#include "convofs/usage/ledger.h"
#include "convofs/usage/weight.h"

/* For a database where there is a `file`, else for a session. It borrows what it is given. */
typedef struct {
    const HeldFile *file;
    Weighing weighing;
    const Entry *entry;

    /* Its results. */
    Weight *weight;
    const Store *store; /* that the session is served from */
    Contents contents;
    GError *error;
} Task;

/* An empty array of Task. */
GArray *tasks_new(void);

/* Fails only for the interrupt. What was done by then is remembered. */
gboolean tasks_run(GArray *tasks, Accountant *accountant, const Interrupt *interrupt,
                   GError **error);
