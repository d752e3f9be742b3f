/* Times are Unix milliseconds throughout, and 0 is "unknown". */
#pragma once

#include "convofs/base/text.h"

#define MS_PER_DAY ((gint64)24 * 60 * 60 * 1000)

typedef enum {
    TIMESTAMP_DATE,    /* 2027-01-02, local */
    TIMESTAMP_READING, /* 2027-01-02 15:48:35, local */
    TIMESTAMP_ISO,     /* 2027-01-02T15:48:35+09:00 */
} TimestampStyle;

gint64 timestamp_now(void);

/* `time` itself where it falls in the years 1970 to 9999, else 0. */
gint64 timestamp_checked(gint64 time);

/* ISO 8601, taken as UTC where it has no zone, or decimal milliseconds. 0 for anything else. */
gint64 timestamp_parse(Text text);

void timestamp_append(GString *out, gint64 time, TimestampStyle style);
