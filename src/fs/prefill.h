/*
 * Puts files into the kernel's page cache before they are read, while their text is still at hand.
 * That saves decoding a session twice, and two requests a file.
 *
 * Storing waits for reads of the same file, so a read's handler must reply first.
 */
#pragma once

#include "convofs/base/limits.h"
#include "tree.h"

#define MAX_PREFILL_BYTES (4 * MIB)

/* Takes files from nodes_take_unfilled(), which may be NULL. The call then has no node. */
void prefill(Call *call, GArray *files);

/* For a read's handler, before it replies: the files to fill after that, or NULL. */
GArray *prefill_note_read(Call *call, guint64 version);

/* Fills what has just been listed, if some tool is reading every file that it comes to. */
void prefill_listed(Call *call, guint64 version);
