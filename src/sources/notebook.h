/*
 * One file of the cache, which hands what a mount's first listing of a store found to the next
 * mount. Later listings add nothing, because what they find may depend on the ones before. Mounts
 * may share the file and anyone may delete it: a failure here only costs time. One thread at a
 * time.
 */
#pragma once

#include "findings.h"

typedef struct Notebook Notebook;

/*
 * Recalls into the empty `findings`, which it borrows, whatever may still hold. NULL where nothing
 * is noted of this store.
 */
Notebook *notebook_open(const char *directory, Store *store, Findings *findings);
void notebook_free(Notebook *notebook);

/* Whether the store's seal is unbroken, so that what was recalled is the whole of its listing. */
gboolean notebook_stands_in(const Notebook *notebook);
gboolean notebook_is_sealed(const Notebook *notebook);

/* After a first listing. A sealed store is noted only if it `is_complete`. */
void notebook_note(Notebook *notebook, gboolean is_complete);

/* After every listing: removes the file if it has anything that the store may no longer have. */
void notebook_review(Notebook *notebook, gboolean was_written);

/* Writes the file if it is out of date, and returns whether it did. */
gboolean notebook_save(Notebook *notebook);

/* Removes every notebook in the directory but those of `spared`, an array of Store. */
void notebooks_remove(const char *directory, const GPtrArray *spared);
