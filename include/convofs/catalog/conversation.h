/*
 * A session as the user knows it: one agent and id, however many stores hold a copy and however
 * often it changes. Safe from any thread.
 */
#pragma once

#include "convofs/sources/source.h"

typedef struct Conversation Conversation;

/* It must be given copies before anything else. */
Conversation *conversation_new(void);
Conversation *conversation_ref(Conversation *conversation);
void conversation_unref(Conversation *conversation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_unref)

typedef struct {
    guint64 number; /* grows with every change, and is never used twice in a mount */
    guint64 epoch;  /* grows when the records' stamps can no longer be trusted */
} Revision;

/* A reference to the copy that is served, and, unless NULL, the revision that it belongs to. */
Session *conversation_session(Conversation *conversation, Revision *revision);

/* Every copy, the served one first. A reference to a constant array of Session. */
GPtrArray *conversation_copies(Conversation *conversation);

Revision conversation_revision(Conversation *conversation);
gint64 conversation_updated(Conversation *conversation);

/* For the catalog. `copies` are in order of preference, and there is at least one. */
void conversation_set_copies(Conversation *conversation, Session *const *copies, guint count);
void conversation_doubt(Conversation *conversation);
