#include "convofs/sources/stepper.h"

#define READER_LIFE_US (100 * G_TIME_SPAN_MILLISECOND)

Stepper stepper_start(const Session *session, gboolean wants_bytes)
{
    return (Stepper){.session = session,
                     .step = {.arena = arena_new(), .wants_bytes = wants_bytes}};
}

void stepper_clear(Stepper *stepper)
{
    stepper_pause(stepper);
    g_clear_pointer(&stepper->step.arena, arena_free);
}

void stepper_pause(Stepper *stepper)
{
    g_clear_pointer(&stepper->reader, reader_close);
}

static Reader *fresh_reader(Stepper *stepper, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (!stepper->reader || now - stepper->opened > READER_LIFE_US) {
        stepper_pause(stepper);
        stepper->reader = reader_open(stepper->session, error);
        stepper->opened = now;
    }
    return stepper->reader;
}

Outline *stepper_outline(Stepper *stepper, Outline *previous, GError **error)
{
    Reader *reader = fresh_reader(stepper, error);
    return reader ? reader_outline(reader, previous, error) : NULL;
}

gboolean stepper_read(Stepper *stepper, const Record *record, GError **error)
{
    Reader *reader = fresh_reader(stepper, error);
    return reader && reader_decode(reader, record, &stepper->step, error);
}
