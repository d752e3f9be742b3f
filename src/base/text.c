#include "convofs/base/text.h"

#include "convofs/base/lanes.h"

#define MAX_NEAR_MISSES 64 /* past which only memmem() is sure to take linear time */

const char *text_match_prefix(Text text, const char *const *prefixes)
{
    while (*prefixes && !text_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

gboolean text_has_suffix(Text text, const char *suffix)
{
    gsize length = strlen(suffix);
    return text.length >= length && text_has_prefix(text_skip(text, text.length - length), suffix);
}

Text text_trim(Text text)
{
    while (text.length && g_ascii_isspace(text.data[0]))
        text = text_skip(text, 1);
    while (text.length && g_ascii_isspace(text.data[text.length - 1]))
        text.length--;
    return text;
}

Text text_without_bom(Text text)
{
    return text_skip(text, text_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0);
}

gsize text_count_newlines(Text text)
{
    /* Counting a fixed run into one byte lets the compiler use vector instructions. */
    enum {
        RUN = 64
    };
    gsize count = 0;
    for (; text.length >= RUN; text = text_skip(text, RUN)) {
        guint8 in_run = 0;
        for (gsize i = 0; i < RUN; i++)
            in_run += text.data[i] == '\n';
        count += in_run;
    }
    for (gsize i = 0; i < text.length; i++)
        count += text.data[i] == '\n';
    return count;
}

const char *text_find(Text text, Text needle)
{
    /* memmem() spends longer on its table than this does on most texts. */
    const gsize last = needle.length - 1;
    for (int misses = 0;
         needle.length > 1 && misses < MAX_NEAR_MISSES && text.length >= last + sizeof(Lanes);
         text = text_skip(text, sizeof(Lanes))) {
        for (guint64 places = lanes_bits((lanes_at(text.data) == (gint8)needle.data[0]) &
                                         (lanes_at(text.data + last) == (gint8)needle.data[last]));
             places; places &= places - 1, misses++) {
            const char *at = text.data + __builtin_ctzll(places);
            if (memcmp(at, needle.data, last) == 0)
                return at;
        }
    }
    return text.length ? memmem(text.data, text.length, needle.data, needle.length) : NULL;
}

gboolean text_split(Text text, const char *separator, Text *before, Text *after)
{
    gsize length = strlen(separator);
    const char *found = text_find(text, (Text){separator, length});
    if (!found)
        return FALSE;
    gsize position = (gsize)(found - text.data);
    if (before)
        *before = (Text){text.data, position};
    if (after)
        *after = text_skip(text, position + length);
    return TRUE;
}

gboolean text_next_line(Text *rest, Text *line)
{
    if (!rest->length)
        return FALSE;
    if (!text_split(*rest, "\n", line, rest)) {
        *line = *rest;
        *rest = text_skip(*rest, rest->length);
    }
    return TRUE;
}

Text text_head(Text text, gsize max_bytes)
{
    if (text.length > max_bytes) {
        const char *cut = g_utf8_find_prev_char(text.data, text.data + max_bytes + 1);
        text.length = cut ? (gsize)(cut - text.data) : 0;
    }
    return text;
}

char *text_dup(Text text)
{
    return text.length ? g_strndup(text.data, text.length) : NULL;
}

Text text_copy(Arena *arena, Text text)
{
    char *copy = arena_alloc(arena, text.length + 1);
    if (text.length)
        memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    return (Text){copy, text.length};
}

Text text_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *string = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return text_copy(arena, text_of(string));
}

void text_append_excerpt(GString *out, Text clean, gsize max_bytes)
{
    clean = text_trim(clean);
    Text shown = text_trim(text_head(clean, max_bytes));
    gsize length = out->len;
    char *bytes = g_string_set_size(out, length + shown.length)->str;
    for (gsize i = 0; i < shown.length; i++) {
        gboolean is_space = g_ascii_isspace(shown.data[i]);
        bytes[length] = (char)(is_space ? ' ' : shown.data[i]);
        length += !is_space || bytes[length - 1] != ' ';
    }
    g_string_truncate(out, length);
    if (shown.length < clean.length)
        g_string_append(out, "…");
}

char *text_printable(const char *raw)
{
    g_autoptr(Arena) arena = arena_new();
    return g_strdelimit(g_strdup(text_clean(arena, text_of(raw)).data), "\t\n", ' ');
}
