/*
 * Looks for the secret in bytes of any length, in bounded memory. Bytes that are compressed with
 * zstd or zlib, or are a pack of git's, are looked into as well.
 */
#pragma once

#include "convofs/base/file.h"
#include "convofs/base/interrupt.h"
#include "secret.h"

/* Raises `found`, and never lowers it. */
gboolean sieve(const Secret *secret, Readable from, const Interrupt *interrupt, Presence *found,
               GError **error);

/* Whether a file that starts with these bytes is one that sieve() unpacks. */
gboolean sieve_unpacks(Text start);
