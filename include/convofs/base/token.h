/*
 * JSON records, tokenised in place. Nothing is decoded until it is asked for, and damaged strings
 * are repaired rather than refused.
 *
 * A Token points into the parsed bytes and lives in the arena, so both must outlast it. NULL is
 * the absent value: every function takes it, so look-ups chain with no checks between them.
 */
#pragma once

#include "convofs/base/text.h"

typedef enum {
    TOKEN_NULL, /* also an absent value */
    TOKEN_BOOLEAN,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_ARRAY,
    TOKEN_OBJECT,
} TokenType;

typedef struct Token Token;

/* Parses one object or array. Fails with EBADMSG, or with EFBIG past a limit. */
const Token *token_parse(Arena *arena, Text json, GError **error);

/* The same, and EBADMSG for an array. */
const Token *token_parse_object(Arena *arena, Text json, GError **error);

/* Decodes a string that holds an object or array. Any other value is returned as it is. */
const Token *token_parse_nested(Arena *arena, const Token *value);

TokenType token_type(const Token *value);

/* The member with exactly this key, which may hold dots. */
const Token *token_member(const Token *object, Text key);

/* The member at a dotted path, as in "state.input". */
const Token *token_follow(const Token *object, const char *path);

/* The same. The compiler makes the choice, since the path is nearly always a literal. */
static inline const Token *token_get(const Token *object, const char *path)
{
    return strchr(path, '.') ? token_follow(object, path) : token_member(object, text_of(path));
}

/* The value at `path`, or else at `other_path`. */
const Token *token_either(const Token *object, const char *path, const char *other_path);

/* Walks an array's elements or an object's values. Other types have none. */
const Token *token_first(const Token *container);
const Token *token_next(const Token *container, const Token *item);
#define TOKEN_FOREACH(item, container)                                                   \
    for (const Token *item##_of = (container), *(item) = token_first(item##_of); (item); \
         (item) = token_next(item##_of, item))

/* The key of a value that came from an object. */
const Token *token_key(const Token *member);

/* What is between a string's quotes. For any other type, `data` is NULL. */
Text token_escaped(const Token *value);

/* Whether `value` is this string, which must be one that JSON need not escape. */
static inline gboolean token_is(const Token *value, const char *string)
{
    Text escaped = token_escaped(value);
    return escaped.data && text_is(escaped, string);
}

/* The same for any of `strings`, which ends in NULL. */
gboolean token_is_one_of(const Token *value, const char *const *strings);

gboolean token_is_true(const Token *value);

/* A number without its fraction; `fallback` for another type or one out of range. */
gint64 token_integer(const Token *value, gint64 fallback);

/* Unix milliseconds from such a number or from a date in a string; 0 for anything else. */
gint64 token_time(const Token *value);

/* A string as clean text with a NUL after it; the empty text for any other type. */
Text token_text(Arena *arena, const Token *value);

/* The same for the first `max_bytes` as stored: for a look at how a long string begins. */
Text token_text_start(Arena *arena, const Token *value, gsize max_bytes);

/* The whole string for g_free(); NULL where it would be empty. */
char *token_dup(Arena *arena, const Token *value);

/* The value's bytes as stored, a string's quotes included. Edits splice at these. */
Text token_raw(const Token *value);
