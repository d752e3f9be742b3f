/* What convofsctl can be asked to do. Each verb is a line of the table in main.c. */
#pragma once

#include "convofs/base/error.h"
#include "place.h"

typedef struct Verb Verb;

typedef struct {
    const Verb *verb;
    Place place;
    char *arguments; /* the words after PATH, joined by spaces; empty for none */
    gboolean yes;
    gboolean dry_run;
} Request;

struct Verb {
    const char *name; /* that of its control file too */
    const char *usage;
    const char *summary;
    gboolean is_top_only;
    /* Prints its results. EINVAL is a mistake in the command line, and EINTR is Ctrl-C. */
    gboolean (*run)(const Request *request, GError **error);
};

/* Shows the plan for the request's arguments, asks, and confirms it. */
gboolean run_planned(const Request *request, GError **error);

/* The same for other arguments. */
gboolean run_planned_with(const Request *request, const char *arguments, GError **error);

/* Writes the arguments as they are, to a control file that has no plans. */
gboolean run_directly(const Request *request, GError **error);

/* Planned, and a PATH that names one message, or one entry of the trash, is the argument. */
gboolean run_on_messages(const Request *request, GError **error);
gboolean run_on_trash(const Request *request, GError **error);

/* Prints the place's usage.tsv for people. */
gboolean run_usage(const Request *request, GError **error);

/* Planned, with the text on standard input as the argument. */
gboolean run_with_secret(const Request *request, GError **error);
