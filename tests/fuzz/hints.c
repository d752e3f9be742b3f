#include "hints.h"

#define HINT_COUNT 509

/* Each place in the code has its own, as a rule, so that a rare look-up is as likely as any. */
static _Thread_local Hint hints[HINT_COUNT];

const Hint *hint_pick(GRand *random)
{
    return &hints[g_rand_int_range(random, 0, HINT_COUNT)];
}

static void note(HintKind kind, Text seen, const char *wanted, const void *caller)
{
    static _Thread_local guint32 chance;
    chance = chance * 1664525 + 1013904223;
    if (chance >> 29 || !seen.length)
        return;
    Hint *hint = &hints[((gsize)caller + (guchar)wanted[0] + strlen(wanted) * 31) % HINT_COUNT];
    hint->kind = kind;
    *(char *)mempcpy(hint->seen, seen.data, MIN(seen.length, sizeof hint->seen - 1)) = '\0';
    g_strlcpy(hint->wanted, wanted, sizeof hint->wanted);
}

#define NOTE(kind, seen, wanted) note(kind, seen, wanted, __builtin_return_address(0))

const Token *hinting_token_get(const Token *object, const char *path)
{
    const Token *value = (token_get)(object, path);
    if (!value && token_type(object) == TOKEN_OBJECT)
        NOTE(HINT_MEMBER, token_raw(object), path);
    return value;
}

gboolean hinting_token_is(const Token *value, const char *string)
{
    gboolean is = (token_is)(value, string);
    if (!is && token_type(value) == TOKEN_STRING)
        NOTE(HINT_STRING, token_raw(value), string);
    return is;
}

gboolean hinting_text_has_prefix(Text text, const char *prefix)
{
    gboolean has = (text_has_prefix)(text, prefix);
    if (!has)
        NOTE(HINT_PREFIX, text_within(text, 0, 8), prefix);
    return has;
}
