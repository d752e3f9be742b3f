/* Which repository a directory belongs to, as the stores and the disk tell. One thread at a time.
 */
#pragma once

#include "convofs/catalog/catalog.h"

typedef struct Roots Roots;

Roots *roots_new(const Places *places);
void roots_free(Roots *roots);

/* Takes note of the checkout that a session names, for every session in that directory or below. */
void roots_learn(Roots *roots, const Session *session);

/* The main checkout, or else `directory` itself. For g_free(). */
char *roots_find(Roots *roots, const char *directory, const char *host);
