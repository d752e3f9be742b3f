#include "convofs/sources/decoder.h"

#define READER_LIFE_US (100 * G_TIME_SPAN_MILLISECOND)

Decoder decoder_start(const Session *session, gboolean wants_bytes)
{
    return (Decoder){.session = session,
                     .step = {.arena = arena_new(), .wants_bytes = wants_bytes}};
}

void decoder_clear(Decoder *decoder)
{
    decoder_pause(decoder);
    g_clear_pointer(&decoder->step.arena, arena_free);
}

void decoder_pause(Decoder *decoder)
{
    g_clear_pointer(&decoder->reader, reader_close);
}

static Reader *fresh_reader(Decoder *decoder, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (!decoder->reader || now - decoder->opened > READER_LIFE_US) {
        decoder_pause(decoder);
        decoder->reader = reader_open(decoder->session, error);
        decoder->opened = now;
    }
    return decoder->reader;
}

Outline *decoder_outline(Decoder *decoder, Outline *previous, GError **error)
{
    Reader *reader = fresh_reader(decoder, error);
    return reader ? reader_outline(reader, previous, error) : NULL;
}

gboolean decoder_read(Decoder *decoder, const Record *record, GError **error)
{
    Reader *reader = fresh_reader(decoder, error);
    return reader && reader_decode(reader, record, &decoder->step, error);
}
