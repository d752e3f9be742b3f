#include "progress.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "convofs/base/file.h"
#include "convofs/base/ticker.h"

#define REDRAW_MS 150
#define BAR_COLUMNS 30

struct Progress {
    char *status_path;
    const char *subject; /* as status.json has it */
    const char *verb;
    Ticker *ticker;
    int columns_drawn;
};

/* Writers of one control file take turns, so no two jobs have the same verb and subject. */
static int find_percent(const Progress *progress, const json_t *jobs)
{
    for (gsize i = 0; i < json_array_size(jobs); i++) {
        const char *verb = NULL;
        const char *subject = NULL;
        int percent = 0;
        if (json_unpack(json_array_get(jobs, i), "{s:s, s:s, s:i}", "verb", &verb, "subject",
                        &subject, "percent", &percent) == 0 &&
            g_str_equal(verb, progress->verb) && g_str_equal(subject, progress->subject))
            return CLAMP(percent, 0, 100);
    }
    return -1;
}

static gint64 redraw(gpointer data)
{
    Progress *progress = data;
    json_t *status = json_load_file(progress->status_path, 0, NULL);
    int percent = find_percent(progress, json_object_get(status, "jobs"));
    json_decref(status);
    if (percent >= 0) {
        g_autofree char *bar = g_strnfill((gsize)percent * BAR_COLUMNS / 100, '#');
        progress->columns_drawn =
            fprintf(stderr, "\r%s [%-*s] %3d%%", progress->verb, BAR_COLUMNS, bar, percent);
    }
    return REDRAW_MS;
}

Progress *progress_start(const char *top, const char *owner, const char *verb)
{
    const char *subject = path_below(owner, top);
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){.status_path = g_build_filename(top, "status.json", NULL),
                           .subject = *subject ? subject : "/",
                           .verb = verb};
    if (isatty(STDERR_FILENO))
        progress->ticker = ticker_new("progress", redraw, progress, REDRAW_MS);
    return progress;
}

void progress_stop(Progress *progress)
{
    g_clear_pointer(&progress->ticker, ticker_free);
    /* Two columns more, for the "^C" that the terminal may have echoed. */
    if (progress->columns_drawn > 0)
        g_printerr("\r%*s\r", progress->columns_drawn + 2, "");
    g_free(progress->status_path);
    g_free(progress);
}
