#include "convofs/catalog/names.h"

#include "convofs/base/hex.h"
#include "convofs/base/timestamp.h"

#define UNUSABLE "/\t\n"
#define MAX_TITLE_CHARACTERS 48
#define MAX_TITLE_BYTES 100
/* A name may have only the start of a text. This much of it counts as showing it. */
#define TELLING_BYTES 12

static Text usable_part(Text clean, gsize max_bytes)
{
    while (clean.length &&
           (clean.data[0] == '.' || clean.data[0] == '-' || g_ascii_isspace(clean.data[0])))
        clean = text_skip(clean, 1);
    return text_trim(text_head(clean, max_bytes));
}

char *name_from_text(Text clean, gsize max_bytes, const char *fallback)
{
    char *name = text_dup(usable_part(clean, max_bytes));
    return name ? g_strdelimit(name, UNUSABLE, '_') : g_strdup(fallback);
}

gboolean name_is_usable(const char *clean)
{
    Text text = text_of(clean);
    return text.length && usable_part(text, NAME_MAX).length == text.length &&
           !strpbrk(clean, UNUSABLE);
}

static gboolean is_ascii(char byte)
{
    return (guchar)byte < 0x80;
}

static gboolean is_in_word(const char *character, gboolean follows_word)
{
    if (is_ascii(*character))
        return g_ascii_isalnum(*character);
    gunichar code = g_utf8_get_char(character);
    return g_unichar_isalnum(code) || (follows_word && g_unichar_ismark(code));
}

static void append_lower(GString *name, const char *character)
{
    if (is_ascii(*character))
        g_string_append_c(name, g_ascii_isupper(*character) ? *character | 0x20 : *character);
    else
        g_string_append_unichar(name, g_unichar_tolower(g_utf8_get_char(character)));
}

/* Appends the title's words in lower case, joined by "-", and cut between words where it can be. */
static void append_words(GString *name, const char *title)
{
    g_autofree char *composed =
        g_str_is_ascii(title) ? NULL : g_utf8_normalize(title, -1, G_NORMALIZE_NFC);
    const gsize start = name->len;
    gsize last_word = start;
    gboolean in_word = FALSE;
    guint count = 0;
    for (const char *at = composed ? composed : title; *at; at = g_utf8_next_char(at)) {
        gboolean was_in_word = in_word;
        in_word = is_in_word(at, was_in_word);
        if (!in_word)
            continue;
        if (count++ >= MAX_TITLE_CHARACTERS || name->len - start >= MAX_TITLE_BYTES) {
            if (was_in_word && 2 * (last_word - start) > name->len - start)
                g_string_truncate(name, last_word);
            break;
        }
        if (!was_in_word && name->len > start) {
            last_word = name->len;
            g_string_append_c(name, '-');
        }
        append_lower(name, at);
    }
    if (name->len == start)
        g_string_append(name, "untitled");
}

void name_append_session(GString *name, gint64 created, const char *title, const Agent *agent,
                         guint64 key, int digits)
{
    timestamp_append(name, created, TIMESTAMP_DATE);
    g_string_append_c(name, '_');
    append_words(name, title ? title : "");
    g_string_append_c(name, '_');
    g_string_append(name, agent->word);
    g_string_append_c(name, '-');
    guint64 bytes = GUINT64_TO_BE(key);
    char hex[2 * sizeof bytes];
    hex_encode((Text){(const char *)&bytes, sizeof bytes}, hex);
    g_string_append_len(name, hex, digits);
}

gboolean name_shows_text(const char *name, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) words = g_string_new(NULL);
    append_words(words, valid);
    return strstr(name, g_string_truncate(words, TELLING_BYTES)->str) != NULL;
}

gboolean names_differ_only_in_title(const char *session_name, const char *other)
{
    gsize date_length = strcspn(session_name, "_") + 1;
    return strncmp(session_name, other, date_length) == 0 &&
           g_str_equal(strrchr(session_name, '_'), strrchr(other, '_'));
}
