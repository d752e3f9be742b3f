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
