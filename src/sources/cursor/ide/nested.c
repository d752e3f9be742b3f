#include "nested.h"

#define UNICODE_ESCAPE_LENGTH 6

/* The character that `rest` starts with, as far as structure needs it, and its stored length. */
static char next_character(Text rest, gsize *length)
{
    *length = 1;
    if (rest.data[0] != '\\' || rest.length < 2)
        return rest.data[0];
    *length = 2;
    if (rest.data[1] != 'u' || rest.length < UNICODE_ESCAPE_LENGTH)
        return (char)(g_ascii_isalpha(rest.data[1]) ? ' ' : rest.data[1]);
    *length = UNICODE_ESCAPE_LENGTH;
    if (g_ascii_strncasecmp(rest.data, "\\u005c", UNICODE_ESCAPE_LENGTH) == 0)
        return '\\';
    return text_has_prefix(rest, "\\u0022") ? '"' : ' ';
}

Text nested_skeleton(Arena *arena, const Token *string)
{
    Text stored = {token_raw(string).data + 1, token_raw(string).length - 2};
    char *skeleton = arena_alloc(arena, stored.length);
    gboolean in_string = FALSE;
    gboolean is_escaped = FALSE;
    for (gsize at = 0, length; at < stored.length; at += length) {
        char character = next_character(text_skip(stored, at), &length);
        memset(skeleton + at, ' ', length);
        if (character == '"' && !is_escaped) {
            skeleton[in_string ? at + length - 1 : at] = '"';
            in_string = !in_string;
        } else if (!in_string) {
            skeleton[at] = character;
        }
        is_escaped = !is_escaped && character == '\\';
    }
    return (Text){skeleton, stored.length};
}
