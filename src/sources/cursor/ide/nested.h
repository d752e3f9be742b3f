/* Editing JSON that is stored inside a string, without decoding it and encoding it again. */
#pragma once

#include "convofs/base/token.h"

/*
 * JSON of the same shape as that in `string`, and of the same length as the bytes between its
 * quotes, with every value where those bytes have it. The text of its strings is not kept.
 */
Text nested_skeleton(Arena *arena, const Token *string);
