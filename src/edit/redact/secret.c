#include "secret.h"

#include "convofs/base/error.h"
#include "convofs/base/hex.h"
#include "escapes.h"

#define MIN_CHARACTERS 8
#define MARKER_WORD "[redacted"
#define MAX_HEAD_BYTES 16
#define ELLIPSIS_BYTES 3

struct Secret {
    char *text;
    Text head;
    /* In base64, at each of the three places that a byte can have in a group, and in hex. */
    char *encoded[4];
    Alphabet alphabet; /* of all those */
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

static Text head_of(const char *text)
{
    return (Text){text, CLAMP(strlen(text) / 2, MIN_CHARACTERS, MAX_HEAD_BYTES)};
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
    return (!text_find(text_of(marker), head_of(text)) && !strstr(text, MARKER_WORD)) ||
           error_set(error, EINVAL, "the text is too like the marker that would replace it");
}

Secret *secret_new(const char *text, GError **error)
{
    if (!check_text(text, error))
        return NULL;
    Secret *secret = g_new0(Secret, 1);
    secret->text = g_strdup(text);
    secret->head = head_of(secret->text);
    for (gsize shift = 0; shift < 3; shift++)
        secret->encoded[shift] = base64_core(text, shift);
    secret->encoded[3] = g_malloc0(2 * strlen(text) + 1);
    hex_encode(text_of(text), secret->encoded[3]);
    alphabet_add(&secret->alphabet, text);
    for (gsize i = 0; i < G_N_ELEMENTS(secret->encoded); i++)
        alphabet_add(&secret->alphabet, secret->encoded[i]);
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

static gboolean starts_with_ellipsis(Text text)
{
    text = text_skip(text, text_has_prefix(text, " ") || text_has_prefix(text, "\n"));
    return text_has_prefix(text, "...") || text_has_prefix(text, "\u2026");
}

/* The length of the copy at the start of `bytes`, where the head is. 0 where that is none. */
static gsize copy_length(const Secret *secret, Text bytes, gboolean may_be_cut)
{
    gsize same = secret->head.length;
    while (same < bytes.length && secret->text[same] && secret->text[same] == bytes.data[same])
        same++;
    if (!secret->text[same] || (may_be_cut && same == bytes.length))
        return same;
    /* The text may go on as the ellipsis begins. */
    for (gsize cut = same; cut >= secret->head.length && same - cut < ELLIPSIS_BYTES; cut--) {
        if (starts_with_ellipsis(text_skip(bytes, cut)))
            return cut;
    }
    return 0;
}

/* Moves `rest` on to the next head. */
static gboolean seek_head(const Secret *secret, Text *rest)
{
    const char *found = text_find(*rest, secret->head);
    if (found)
        *rest = text_skip(*rest, (gsize)(found - rest->data));
    return found != NULL;
}

static Presence plain_presence(const Secret *secret, Text bytes)
{
    Presence presence = SECRET_ABSENT;
    for (; presence != SECRET_PRESENT && seek_head(secret, &bytes); bytes = text_skip(bytes, 1))
        presence = copy_length(secret, bytes, FALSE) ? SECRET_PRESENT : SECRET_BEGUN;
    return presence;
}

Presence secret_presence(const Secret *secret, Text bytes)
{
    if (bytes.length < secret->head.length)
        return SECRET_ABSENT;
    g_autofree char *buffer = NULL;
    Presence presence = plain_presence(secret, bytes);
    for (int level = 0; level < MAX_ESCAPINGS && presence != SECRET_PRESENT; level++) {
        if (presence == SECRET_ABSENT && !alphabet_may_be_escaped_in(&secret->alphabet, bytes))
            break;
        buffer = buffer ? buffer : g_malloc(bytes.length);
        gsize length = unescape_into(bytes, buffer, NULL);
        if (length == bytes.length)
            break;
        bytes = (Text){buffer, length};
        Presence inner = plain_presence(secret, bytes);
        presence = MAX(presence, inner);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(secret->encoded); i++) {
        if (text_find(bytes, text_of(secret->encoded[i])))
            return SECRET_PRESENT;
    }
    return presence;
}

gboolean secret_is_in(const Secret *secret, Text bytes)
{
    return secret_presence(secret, bytes) == SECRET_PRESENT;
}

gboolean secret_has_trace_in(const Secret *secret, Text bytes)
{
    Text text = text_of(secret->text);
    return text_find(bytes, (Text){text.data, text.length / 2}) ||
           text_find(bytes, text_skip(text, text.length / 2)) ||
           secret_presence(secret, bytes) != SECRET_ABSENT;
}

/* NOLINTNEXTLINE(misc-no-recursion): stops at MAX_ESCAPINGS. */
static guint8 *mark_from(const Secret *secret, Text bytes, gboolean may_be_cut, int level,
                         Arena *arena)
{
    guint8 *marks = memset(arena_alloc(arena, bytes.length + 1), 0, bytes.length + 1);
    for (Text rest = bytes; seek_head(secret, &rest); rest = text_skip(rest, 1))
        memset(marks + (rest.data - bytes.data), 1, copy_length(secret, rest, may_be_cut));
    if (level == MAX_ESCAPINGS || !memchr(bytes.data, '\\', bytes.length))
        return marks;
    Unescaped inner = unescape(bytes, arena);
    if (inner.text.length == bytes.length)
        return marks;
    const guint8 *inner_marks = mark_from(secret, inner.text, may_be_cut, level + 1, arena);
    for (gsize i = 0; i < inner.text.length; i++) {
        guint8 *unit = marks + inner.origins[i];
        gsize size = inner.origins[i + 1] - inner.origins[i];
        if (inner_marks[i] || (size > 1 && memchr(unit, 1, size)))
            memset(unit, 1, size);
    }
    return marks;
}

guint8 *secret_mark(const Secret *secret, Text bytes, gboolean may_be_cut, Arena *arena)
{
    return mark_from(secret, bytes, may_be_cut, 0, arena);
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
