/* Follows a session's steps, to summarise it without a model and to weigh the model's context. */
#pragma once

#include "survey.h"

typedef struct Digest Digest;

Digest *digest_new(void);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)

/* For a survey of the whole session. The rest apply once that is done. */
StepVisitor digest_visitor(Digest *digest);

/* The bytes from the latest summary on, and how many prompts there have been since it. */
gsize digest_context_bytes(const Digest *digest);
guint digest_new_prompts(const Digest *digest);

/* The latest turns, which stay in the context as they are. */
typedef struct {
    guint prompts;
    guint record; /* of the first; G_MAXUINT for none */
    gsize bytes;
} KeptTurns;

KeptTurns digest_kept_turns(const Digest *digest);

/* An extract, of bounded size, of all that comes before the kept turns. */
void digest_write(const Digest *digest, GString *out);
