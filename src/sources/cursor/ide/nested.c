#include "nested.h"

#include "convofs/base/escape.h"

/* The character that `rest` starts with, as far as structure needs it, and its stored length. */
static char next_character(Text rest, gsize *length)
{
    gunichar character = (guchar)rest.data[0];
    *length = character == '\\' ? escape_read(rest, &character) : 1;
    return (char)(*length == 1 || character == '"' || character == '\\' ? character : ' ');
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
