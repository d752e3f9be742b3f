/* Which repository a directory belongs to, as the stores and the disk tell. One thread at a time.
 */
#pragma once

#include "convofs/catalog/catalog.h"

typedef struct Checkouts Checkouts;

Checkouts *checkouts_new(const Places *places);
void checkouts_free(Checkouts *checkouts);

/* Takes note of the checkout that a session names, for every session in that directory or below. */
void checkouts_learn(Checkouts *checkouts, const Session *session);

/* The main checkout, or else `directory` itself. For g_free(). */
char *checkouts_root(Checkouts *checkouts, const char *directory, const char *host);
