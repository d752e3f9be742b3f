/*
 * Borrowed runs of bytes, and the one place where history becomes safe to show.
 *
 * Text is "clean" when it is valid UTF-8 and its only control characters are tab and newline.
 */
#pragma once

#include <string.h>

#include "convofs/base/arena.h"

/* Owns nothing and need not end in NUL. All zeroes is the empty text. */
typedef struct {
    const char *data;
    gsize length;
} Text;

#define TEXT(literal) ((Text){"" literal, sizeof(literal) - 1})

/* For printf's "%.*s". */
#define TEXT_ARGS(text) (int)(text).length, ((text).data ? (text).data : "")

/* NULL gives the empty text. */
static inline Text text_of(const char *string)
{
    return (Text){string, string ? strlen(string) : 0};
}

static inline Text text_of_buffer(const GString *buffer)
{
    return (Text){buffer->str, buffer->len};
}

/* All but the first `count` bytes, which must exist. */
static inline Text text_skip(Text text, gsize count)
{
    return count ? (Text){text.data + count, text.length - count} : text;
}

static inline Text text_of_bytes(GBytes *bytes)
{
    return (Text){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

/* What it has of `length` bytes from `offset`. */
static inline Text text_within(Text text, gint64 offset, gint64 length)
{
    text = text_skip(text, MIN((gsize)offset, text.length));
    return (Text){text.data, MIN((gsize)length, text.length)};
}

static inline void text_append(GString *out, Text text)
{
    g_string_append_len(out, text.data, (gssize)text.length);
}

/* These two are inline because `string` is nearly always a literal, whose length is then free. */
static inline gboolean text_has_prefix(Text text, const char *string)
{
    gsize length = strlen(string);
    return length == 0 || (text.length >= length && memcmp(text.data, string, length) == 0);
}

static inline gboolean text_is(Text text, const char *string)
{
    return text.length == strlen(string) && text_has_prefix(text, string);
}

gboolean text_has_suffix(Text text, const char *suffix);
Text text_trim(Text text);
Text text_without_bom(Text text);
gsize text_count_newlines(Text text);

/* The first place where `needle` is, or NULL. */
const char *text_find(Text text, Text needle);

static inline gboolean text_contains(Text text, const char *string)
{
    return text_find(text, text_of(string)) != NULL;
}

/* The first of `prefixes`, which ends in NULL, that starts `text`; or NULL. */
const char *text_match_prefix(Text text, const char *const *prefixes);

/* Cuts at the first `separator`. Where there is none, returns FALSE and sets neither output. */
gboolean text_split(Text text, const char *separator, Text *before, Text *after);

/* Takes the first line off `rest`, without its newline. FALSE once nothing is left. */
gboolean text_next_line(Text *rest, Text *line);

/* The longest start of valid UTF-8 that fits in `max_bytes`. */
Text text_head(Text text, gsize max_bytes);

/* A string for g_free(), or NULL for the empty text. */
char *text_dup(Text text);

/*
 * Copies that live in `arena`, with a NUL after them. Cleaning turns CRLF and CR into newline,
 * drops colour and cursor codes, and puts U+FFFD for other controls and for invalid UTF-8.
 * text_unescape() does the same to the inside of a JSON string.
 */
Text text_copy(Arena *arena, Text text);
Text text_clean(Arena *arena, Text raw);
Text text_unescape(Arena *arena, Text escaped);
Text text_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends clean text as one line: white space folded, and "…" for what is past `max_bytes`. */
void text_append_excerpt(GString *out, Text clean, gsize max_bytes);

/* Any bytes, such as a path, as one clean line for g_free(). */
char *text_printable(const char *raw);
