/*
 * The sources compare keys and words in ways that libFuzzer cannot follow. So tests/fuzz/run has
 * every file start with this one, and hints.c notes what would have made a look-up succeed.
 */
#pragma once

/* Not in Meson's checks of the compiler. */
#ifdef CONVOFS_VERSION
#include "convofs/base/token.h"

const Token *hinting_token_get(const Token *object, const char *path);
gboolean hinting_token_is(const Token *value, const char *string);
gboolean hinting_text_has_prefix(Text text, const char *prefix);

#define token_get(...) hinting_token_get(__VA_ARGS__)
#define token_is(...) hinting_token_is(__VA_ARGS__)
#define text_has_prefix(...) hinting_text_has_prefix(__VA_ARGS__)

typedef enum {
    HINT_MEMBER, /* the object that starts with `seen` lacks the path `wanted` */
    HINT_STRING, /* the string `seen`, with its quotes, is not `wanted` */
    HINT_PREFIX, /* `wanted` does not come before `seen` */
} HintKind;

typedef struct {
    HintKind kind;
    char seen[72];
    char wanted[72];
} Hint;

/* One of the latest, at random. Its strings are empty where there is none yet. */
const Hint *hint_pick(GRand *random);
#endif
