#include "sieve.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "convofs/base/limits.h"

#define CHUNK_BYTES (256 * KIB)
/* The most bytes that one byte of the text is taken to be spelt with. */
#define LONGEST_SPELLING 16

#define PACK_HEADER_BYTES 12
#define PACK_OFFSET_DELTA 6
#define PACK_NAMED_DELTA 7
#define PACK_NAME_BYTES 20

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(z_stream, inflateEnd)

typedef struct {
    const Secret *secret;
    Readable from;
    const Interrupt *interrupt;
    GError *failure;
    Presence found;
    gint64 offset; /* of the next read */
    Text unread;   /* in `input` */
    GString *window;
    char input[CHUNK_BYTES];
    char output[CHUNK_BYTES];
} Sieve;

static void look_in_window(Sieve *sieve)
{
    GString *window = sieve->window;
    gsize overlap = LONGEST_SPELLING * strlen(secret_text(sieve->secret));
    Presence presence = secret_presence(sieve->secret, text_of_buffer(window));
    sieve->found = MAX(sieve->found, presence);
    g_string_erase(window, 0, (gssize)(window->len - MIN(window->len, overlap)));
}

static void feed(Sieve *sieve, Text bytes)
{
    text_append(sieve->window, bytes);
    if (sieve->window->len >= CHUNK_BYTES)
        look_in_window(sieve);
}

/* FALSE at the end, and once there is no need to go on. */
static gboolean has_input(Sieve *sieve)
{
    if (sieve->found == SECRET_PRESENT || sieve->failure)
        return FALSE;
    if (!sieve->unread.length && interrupt_check(sieve->interrupt, &sieve->failure)) {
        gssize count = sieve->from.read(sieve->from.data, sieve->input, CHUNK_BYTES, sieve->offset,
                                        &sieve->failure);
        sieve->unread = (Text){sieve->input, (gsize)MAX(count, 0)};
        sieve->offset += (gint64)sieve->unread.length;
    }
    return sieve->unread.length > 0;
}

static void sift_plain(Sieve *sieve)
{
    for (; has_input(sieve); sieve->unread.length = 0)
        feed(sieve, sieve->unread);
}

static void sift_zstd(Sieve *sieve)
{
    g_autoptr(ZSTD_DCtx) context = ZSTD_createDCtx();
    for (gboolean is_full = FALSE; is_full || has_input(sieve);) {
        ZSTD_inBuffer in = {sieve->unread.data, sieve->unread.length, 0};
        ZSTD_outBuffer out = {sieve->output, CHUNK_BYTES, 0};
        if (ZSTD_isError(ZSTD_decompressStream(context, &out, &in)))
            return;
        sieve->unread = text_skip(sieve->unread, in.pos);
        feed(sieve, (Text){sieve->output, out.pos});
        is_full = out.pos == CHUNK_BYTES;
    }
}

/* Returns whether the stream came to its proper end. */
static gboolean sift_zlib(Sieve *sieve)
{
    g_auto(z_stream) stream = {0};
    int result = inflateInit(&stream);
    while (result == Z_OK && has_input(sieve)) {
        stream.next_in = (const Bytef *)sieve->unread.data;
        stream.avail_in = (uInt)sieve->unread.length;
        stream.next_out = (Bytef *)sieve->output;
        stream.avail_out = CHUNK_BYTES;
        result = inflate(&stream, Z_NO_FLUSH);
        sieve->unread = text_skip(sieve->unread, sieve->unread.length - stream.avail_in);
        feed(sieve, (Text){sieve->output, CHUNK_BYTES - stream.avail_out});
    }
    return result == Z_STREAM_END;
}

static guint8 take_byte(Sieve *sieve)
{
    if (!has_input(sieve))
        return 0;
    guint8 byte = (guint8)sieve->unread.data[0];
    sieve->unread = text_skip(sieve->unread, 1);
    return byte;
}

/* Passes over a number of any length, and returns its first byte. */
static guint8 take_number(Sieve *sieve)
{
    guint8 first = take_byte(sieve);
    for (guint8 byte = first; byte & 0x80;)
        byte = take_byte(sieve);
    return first;
}

/* Each object is a header and a zlib stream. A delta has the text that it adds, as it is. */
static void sift_pack(Sieve *sieve)
{
    sieve->unread = text_skip(sieve->unread, PACK_HEADER_BYTES);
    do {
        int type = take_number(sieve) >> 4 & 7;
        if (type == PACK_OFFSET_DELTA)
            take_number(sieve);
        for (int i = 0; type == PACK_NAMED_DELTA && i < PACK_NAME_BYTES; i++)
            take_byte(sieve);
    } while (sift_zlib(sieve));
}

static gboolean is_zstd(Text start)
{
    return text_has_prefix(start, "\x28\xB5\x2F\xFD");
}

static gboolean is_zlib(Text start)
{
    return text_has_prefix(start, "x\x01") || text_has_prefix(start, "x\x9C") ||
           text_has_prefix(start, "x\xDA");
}

static gboolean is_pack(Text start)
{
    return start.length >= PACK_HEADER_BYTES && memcmp(start.data, "PACK\0\0\0", 7) == 0;
}

gboolean sieve_unpacks(Text start)
{
    return is_zstd(start) || is_zlib(start) || is_pack(start);
}

static void sift(Sieve *sieve)
{
    Text start = has_input(sieve) ? sieve->unread : (Text){0};
    if (is_zstd(start))
        sift_zstd(sieve);
    else if (is_zlib(start))
        sift_zlib(sieve);
    else if (is_pack(start))
        sift_pack(sieve);
    sift_plain(sieve); /* all, or whatever would not unpack */
    look_in_window(sieve);
}

gboolean sieve(const Secret *secret, Readable from, const Interrupt *interrupt, Presence *found,
               GError **error)
{
    g_autoptr(GString) window = g_string_new(NULL);
    g_autofree Sieve *state = g_new(Sieve, 1);
    memset(state, 0, offsetof(Sieve, input));
    state->secret = secret;
    state->from = from;
    state->interrupt = interrupt;
    state->window = window;
    sift(state);
    *found = MAX(*found, state->found);
    if (state->failure)
        g_propagate_error(error, state->failure);
    return !state->failure;
}
