#include "convofs/base/timestamp.h"

#include <time.h>

#define LAST_DAY_OF_9999 G_GINT64_CONSTANT(253402214400000)

gint64 timestamp_now(void)
{
    return g_get_real_time() / 1000;
}

gint64 timestamp_checked(gint64 time)
{
    return time > 0 && time < LAST_DAY_OF_9999 ? time : 0;
}

gint64 timestamp_parse(Text text)
{
    char string[64] = "";
    text = text_trim(text);
    if (!text.length || text.length >= sizeof string)
        return 0;
    memcpy(string, text.data, text.length);

    if (strspn(string, "0123456789") == text.length)
        return timestamp_checked(g_ascii_strtoll(string, NULL, 10));
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(string, utc);
    if (!date)
        return 0;
    int milliseconds = (g_date_time_get_microsecond(date) + 500) / 1000;
    return timestamp_checked(g_date_time_to_unix(date) * 1000 + milliseconds);
}

void timestamp_append(GString *out, gint64 time, TimestampStyle style)
{
    time_t seconds = (time_t)(time / 1000);
    struct tm local;
    char string[64];
    if (!localtime_r(&seconds, &local))
        return;
    gsize length = 0;
    if (style == TIMESTAMP_DATE)
        length = strftime(string, sizeof string, "%F", &local);
    else if (style == TIMESTAMP_READING)
        length = strftime(string, sizeof string, "%F %T", &local);
    else
        length = strftime(string, sizeof string, "%FT%T%z", &local);
    g_string_append_len(out, string, (gssize)length);
    if (style == TIMESTAMP_ISO)
        g_string_insert_c(out, (gssize)out->len - 2, ':');
}
