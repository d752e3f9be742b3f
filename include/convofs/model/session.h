/* What is known of a session without reading its messages. */
#pragma once

#include "convofs/base/timestamp.h"

/* No format tells a running turn from a killed one, but nothing still runs after this much quiet.
 */
#define LONGEST_PAUSE_MS MS_PER_DAY

typedef struct Store Store;

typedef enum {
    ACTIVITY_UNKNOWN, /* the format does not say */
    ACTIVITY_IDLE,
    ACTIVITY_RUNNING, /* or killed while it ran: no format tells the two apart */
} Activity;

/*
 * One stored copy of a session. A source fills it in and hands it over; from then on it is
 * constant and shared between threads, and a change makes a new one. It owns its strings, which
 * are NULL where unknown and, `locator` aside, clean once it is handed over.
 */
typedef struct {
    Store *store;  /* outlives every session */
    char *locator; /* where it is in the store, in the source's own terms; unique there */
    char *id;
    char *parent_id;   /* set for a sub-session */
    char *forked_from; /* an id */
    char *title;

    char *directory;      /* absolute, with forward slashes: "/home/a/shop" or "c:/shop" */
    char *checkout;       /* the repository's main checkout, where the store tells */
    char *host;           /* set where the directory is on another machine */
    char *directory_slug; /* where the store keeps only this: see Source.slug */

    /* Strings go above and numbers below, as a FindingType has them. */
    guint64 stamp; /* differs after any change that the store gives a sign of */
    int variant;   /* for the source: which generation of its format this is */
    int rank;      /* between copies of one id in one format, the higher is served */
    gint64 created;
    gint64 updated;
    Activity activity;
    gboolean archived;
    gboolean is_empty; /* surely has no messages, and so gives way to any other copy */

    /* Whoever takes it from the source sets these. */
    guint64 key;   /* conversation_key_for() */
    guint64 shape; /* a hash of all that decides its name and place */
} Session;

Session *session_new(Store *store, const char *locator, guint64 stamp);
Session *session_ref(const Session *session);
void session_unref(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_unref)

/* The time from which it is surely not running; 0 where it says so itself. */
gint64 session_run_deadline(const Session *session);

/* Replaces the title with a better one, unless that is blank. */
void session_retitle(Session *session, Text title);

/* Cleans the strings, makes the times usable and sets the shape, for whoever takes it over. */
void session_tidy(Session *session);
