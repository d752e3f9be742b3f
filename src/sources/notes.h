/*
 * Findings as bytes, for one build alone: each is its strings, with a NUL after every one, and then
 * its numbers as they lie in memory.
 */
#pragma once

#include "convofs/base/text.h"
#include "convofs/sources/inventory.h"

void notes_append(GString *out, const FindingType *type, const GPtrArray *findings);

/* A new array that owns its findings. NULL unless `bytes` are whole ones, each with a name. */
GPtrArray *notes_parse(Text bytes, const FindingType *type);
