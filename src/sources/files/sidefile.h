/* The files that an agent keeps beside its transcripts. No symlink below `directory` is followed.
 */
#pragma once

#include "convofs/model/step.h"

/* The file as clean text, or the empty text where it cannot be read. */
Text sidefile_text(Arena *arena, const char *directory, const char *relative);

/* The file as JSON, or NULL where it cannot be read. */
const Token *sidefile_json(Arena *arena, const char *directory, const char *relative);

/*
 * A tool's whole output, which history says was saved at `stored`: a path on the machine that wrote
 * it. Only its end is used, which must match the glob `layout` and is looked for under `directory`.
 * Gives the empty text where there is no such file, and skips one that cannot be read.
 */
Text sidefile_output(Step *step, const char *directory, const char *layout, Text stored);
