#include "secret.h"

#include "convofs/base/error.h"
#include "convofs/base/hex.h"

#define MIN_CHARACTERS 8
#define MARKER_WORD "[redacted"
#define UNICODE_ESCAPE_BYTES 6

struct Secret {
    char *text;
    /* In base64, at each of the three places that a byte can have in a group, and in hex. */
    char *encoded[4];
};

static void write_marker(char *bytes, gsize length)
{
    memset(bytes, '*', length);
    if (length <= strlen(MARKER_WORD))
        return;
    memcpy(bytes, MARKER_WORD, sizeof MARKER_WORD - 1);
    bytes[length - 1] = ']';
}

/* The digits that do not depend on the bytes around the text. */
static char *base64_core(const char *text, gsize shift)
{
    g_autofree char *shifted = g_strdup_printf("%*s%s", (int)shift, "", text);
    g_autofree char *digits = g_base64_encode((const guchar *)shifted, strlen(shifted));
    gsize first = (shift * 8 + 5) / 6;
    return g_strndup(digits + first, strlen(shifted) * 8 / 6 - first);
}

static gboolean check_text(const char *text, GError **error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return error_set(error, EINVAL, "the text is not valid UTF-8");
    if (g_utf8_strlen(text, -1) < MIN_CHARACTERS)
        return error_set(error, EINVAL, "a text of under %d characters is too short to be a secret",
                         MIN_CHARACTERS);
    gsize length = strlen(MARKER_WORD) + strlen(text) + 1;
    g_autofree char *marker = g_malloc0(length + 1);
    write_marker(marker, length);
    return (!strstr(marker, text) && !strstr(text, MARKER_WORD)) ||
           error_set(error, EINVAL, "the text is too like the marker that would replace it");
}

Secret *secret_new(const char *text, GError **error)
{
    if (!check_text(text, error))
        return NULL;
    Secret *secret = g_new(Secret, 1);
    secret->text = g_strdup(text);
    for (gsize shift = 0; shift < 3; shift++)
        secret->encoded[shift] = base64_core(text, shift);
    secret->encoded[3] = g_malloc0(2 * strlen(text) + 1);
    hex_encode(text_of(text), secret->encoded[3]);
    return secret;
}

static void forget(char *string)
{
    explicit_bzero(string, strlen(string));
    g_free(string);
}

void secret_free(Secret *secret)
{
    for (gsize i = 0; i < G_N_ELEMENTS(secret->encoded); i++)
        forget(secret->encoded[i]);
    forget(secret->text);
    g_free(secret);
}

const char *secret_text(const Secret *secret)
{
    return secret->text;
}

/* The UTF-16 unit of a \uXXXX at the start of `text`, or -1. */
static int unicode_escape(Text text)
{
    if (text.length < UNICODE_ESCAPE_BYTES || !text_has_prefix(text, "\\u"))
        return -1;
    int unit = 0;
    for (gsize i = 2; i < UNICODE_ESCAPE_BYTES && unit >= 0; i++)
        unit = g_ascii_isxdigit(text.data[i]) ? unit * 16 + g_ascii_xdigit_value(text.data[i]) : -1;
    return unit;
}

/* Returns how many bytes it takes. A backslash that starts no escape stands for itself. */
static gsize read_escape(Text text, gunichar *character)
{
    static const char LETTERS[] = "\"\\/bfnrt";
    static const char MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = text.length > 1 && text.data[1] ? strchr(LETTERS, text.data[1]) : NULL;
    int high = letter ? -1 : unicode_escape(text);
    if (high < 0) {
        *character = letter ? (gunichar)MEANINGS[letter - LETTERS] : '\\';
        return letter ? 2 : 1;
    }
    int low = high >> 10 == 0x36 ? unicode_escape(text_skip(text, UNICODE_ESCAPE_BYTES)) : -1;
    gboolean is_pair = low >= 0 && low >> 10 == 0x37;
    *character = (gunichar)(is_pair ? 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF) : high);
    return is_pair ? 2 * UNICODE_ESCAPE_BYTES : UNICODE_ESCAPE_BYTES;
}

/* Returns the length, which is never greater, so `out` may be the input. `origins` may be NULL. */
static gsize unescape_into(Text escaped, char *out, guint32 *origins)
{
    gsize length = 0;
    for (gsize at = 0; at < escaped.length;) {
        const char *backslash = memchr(escaped.data + at, '\\', escaped.length - at);
        gsize run = (backslash ? (gsize)(backslash - escaped.data) : escaped.length) - at;
        memmove(out + length, escaped.data + at, run);
        for (gsize i = 0; origins && i < run; i++)
            origins[length + i] = (guint32)(at + i);
        length += run;
        at += run;
        if (!backslash)
            break;
        gunichar character = 0;
        gsize taken = read_escape(text_skip(escaped, at), &character);
        gsize given = (gsize)g_unichar_to_utf8(character, out + length);
        for (gsize i = 0; origins && i < given; i++)
            origins[length + i] = (guint32)(i ? at + taken : at);
        length += given;
        at += taken;
    }
    if (origins)
        origins[length] = (guint32)escaped.length;
    return length;
}

Unescaped unescape(Text escaped, Arena *arena)
{
    char *text = arena_alloc(arena, escaped.length + 1);
    guint32 *origins = arena_alloc(arena, (escaped.length + 1) * sizeof *origins);
    g_assert(origins);
    return (Unescaped){{text, unescape_into(escaped, text, origins)}, origins};
}

static const char *find(Text bytes, Text wanted)
{
    return bytes.length && wanted.length
               ? memmem(bytes.data, bytes.length, wanted.data, wanted.length)
               : NULL;
}

gboolean secret_is_in(const Secret *secret, Text bytes)
{
    Text text = {secret->text, strlen(secret->text)};
    if (bytes.length < text.length)
        return FALSE;
    g_autofree char *buffer = NULL;
    for (int level = 0; level <= MAX_ESCAPINGS; level++) {
        if (find(bytes, text))
            return TRUE;
        if (level == MAX_ESCAPINGS || !memchr(bytes.data, '\\', bytes.length))
            break;
        buffer = buffer ? buffer : g_malloc(bytes.length);
        gsize length = unescape_into(bytes, buffer, NULL);
        if (length == bytes.length)
            break;
        bytes = (Text){buffer, length};
    }
    for (gsize i = 0; i < G_N_ELEMENTS(secret->encoded); i++) {
        if (find(bytes, text_of(secret->encoded[i])))
            return TRUE;
    }
    return FALSE;
}

gboolean secret_has_trace_in(const Secret *secret, Text bytes)
{
    Text text = text_of(secret->text);
    return find(bytes, (Text){text.data, text.length / 2}) ||
           find(bytes, text_skip(text, text.length / 2)) || secret_is_in(secret, bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_ESCAPINGS. */
static guint8 *mark_from(Text text, Text bytes, int level, Arena *arena)
{
    guint8 *marks = memset(arena_alloc(arena, bytes.length + 1), 0, bytes.length + 1);
    Text rest = bytes;
    for (const char *found; (found = find(rest, text));) {
        memset(marks + (found - bytes.data), 1, text.length);
        rest = text_skip(bytes, (gsize)(found - bytes.data) + 1);
    }
    if (level == MAX_ESCAPINGS || !memchr(bytes.data, '\\', bytes.length))
        return marks;
    Unescaped inner = unescape(bytes, arena);
    if (inner.text.length == bytes.length)
        return marks;
    const guint8 *inner_marks = mark_from(text, inner.text, level + 1, arena);
    for (gsize i = 0; i < inner.text.length; i++) {
        guint8 *unit = marks + inner.origins[i];
        gsize size = inner.origins[i + 1] - inner.origins[i];
        if (inner_marks[i] || (size > 1 && memchr(unit, 1, size)))
            memset(unit, 1, size);
    }
    return marks;
}

guint8 *secret_mark(const Secret *secret, Text bytes, Arena *arena)
{
    return mark_from(text_of(secret->text), bytes, 0, arena);
}

guint overwrite_marked(char *bytes, const guint8 *marks, gsize length)
{
    guint count = 0;
    const guint8 *end = marks + length;
    for (const guint8 *at = marks; (at = memchr(at, 1, (gsize)(end - at))); count++) {
        const guint8 *after = memchr(at, 0, (gsize)(end - at));
        after = after ? after : end;
        write_marker(bytes + (at - marks), (gsize)(after - at));
        at = after;
    }
    return count;
}
