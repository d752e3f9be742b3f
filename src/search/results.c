/* A page of hits: results.txt, status and the links. */
#include "convofs/base/error.h"
#include "lines.h"

#define MAX_TITLE_BYTES 120
#define MAX_SKIPS_NAMED 1000

typedef struct {
    guint target;
    Hit hit;
    Text excerpt;
} Found;

typedef struct {
    Search *search;
    guint number;
    Arena *arena;
    GArray *found;
    gboolean has_next;
} Page;

/* What was searched to fill a page and those before it: not how far the threads happened to get. */
typedef struct {
    guint sessions;
    guint64 messages;
    guint skipped;
    GString *skips;
} Figures;

void append_session_path(GString *out, const Search *search, const Entry *entry)
{
    entry_append_path(entry, g_string_append_c(g_string_append(out, search->mountpoint), '/'));
}

void append_hit_line(GString *out, const GString *session_path, const Hit *hit, Text excerpt)
{
    text_append(out, text_of_buffer(session_path));
    hit_append_file(hit, g_string_append_c(out, '/'));
    g_string_append_printf(out, ":%u:%u: ", hit->line, hit->column);
    text_append(out, excerpt);
    g_string_append_c(out, '\n');
}

static void page_clear(Page *page)
{
    g_array_unref(page->found);
    arena_free(page->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

gboolean results_has_next(Search *search, guint number)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    return search->ordered_hits >= hits_for_page(number);
}

static gboolean page_read(Page *page, Search *search, guint number, GError **error)
{
    *page = (Page){search, number, arena_new(), g_array_new(FALSE, FALSE, sizeof(Found)),
                   results_has_next(search, number)};
    const guint64 first = (guint64)(number - 1) * HITS_PER_PAGE;
    g_autoptr(GError) failure = NULL;
    Batch batch;
    Text hits;
    for (guint i = search_batch_of(search, first);
         page->found->len < HITS_PER_PAGE &&
         search_read_batch(search, i, &batch, page->arena, &hits, &failure);
         i++) {
        Found found = {.target = batch.target};
        for (guint64 position = batch.first;
             page->found->len < HITS_PER_PAGE && hits_next(&hits, &found.hit, &found.excerpt);
             position++) {
            if (position >= first)
                g_array_append_val(page->found, found);
        }
    }
    return !failure || error_set(error, EIO, "%s", failure->message);
}

static const Found *found_at(const Page *page, guint index)
{
    return &g_array_index(page->found, Found, index);
}

static void add_skip(Figures *figures, const char *place, const char *text)
{
    if (figures->skipped++ >= MAX_SKIPS_NAMED)
        return;
    g_autofree char *line = g_strconcat(place, text, NULL);
    g_autofree char *printable = text_printable(line);
    g_string_append_printf(figures->skips, "  %s\n", printable);
}

/* A skip in the message of a page's last hit may lie beyond the scan, so it counts from the next.
 */
static void add_target(Figures *figures, const Target *target, guint end_message)
{
    figures->messages += MIN(target->messages, end_message);
    for (guint i = 0; target->skips && i < target->skips->len; i++) {
        const Skip *skip = &g_array_index(target->skips, Skip, i);
        g_autofree char *place = g_strdup_printf(
            "by-id/%s, message %u: ", target->seat->entry->link_name, skip->message);
        if (skip->message < end_message)
            add_skip(figures, place, skip->text);
    }
}

static Figures figures_of(const Page *page)
{
    Search *search = page->search;
    Figures figures = {.skips = g_string_new(NULL)};
    for (guint i = 0; i < search->store_problems->len; i++)
        add_skip(&figures, "", search->store_problems->pdata[i]);
    const Found *last = page->has_next ? found_at(page, page->found->len - 1) : NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&search->lock);
    for (guint i = 0; i < (last ? last->target + 1 : search->targets->len); i++)
        add_target(&figures, search_target(search, i),
                   last && i == last->target ? last->hit.message : G_MAXUINT);
    const Target *end = last ? search_target(search, last->target) : NULL;
    figures.sessions = end ? search_position(search, end) + 1 : search->roster->seats->len;
    figures.messages += end ? end->passed_messages : search->passed_messages;
    return figures;
}

static void figures_clear(Figures *figures)
{
    g_string_free(figures->skips, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Figures, figures_clear)

static void append_heading(GString *out, const Entry *entry)
{
    text_append_excerpt(g_string_append(out, "## "),
                        text_of(entry->title ? entry->title : "(untitled)"), MAX_TITLE_BYTES);
    g_string_append_printf(out, " (%s", entry->agent->label);
    if (entry->directory)
        text_append_excerpt(g_string_append(out, ", "), text_of(entry->directory), NAME_MAX);
    g_string_append(out, ")\n");
}

static const char *plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

gboolean results_write_page(Search *search, guint number, const char *next, GString *out,
                            GError **error)
{
    g_auto(Page) page = {0};
    if (!page_read(&page, search, number, error))
        return FALSE;
    g_autoptr(GString) path = g_string_new(NULL);
    for (guint i = 0; i < page.found->len; i++) {
        const Found *found = found_at(&page, i);
        if (i == 0 || found->target != found[-1].target) {
            const Entry *entry = search_target(search, found->target)->seat->entry;
            append_heading(g_string_append(out, i ? "\n" : ""), entry);
            append_session_path(g_string_truncate(path, 0), search, entry);
        }
        append_hit_line(out, path, &found->hit, found->excerpt);
    }
    g_auto(Figures) figures = figures_of(&page);
    g_string_append_printf(
        out,
        "%s%u hit%s on this page; %" G_GUINT64_FORMAT
        " message%s searched, %u skipped%s; tools %s; %s%s\n",
        page.found->len ? "\n" : "", page.found->len, plural(page.found->len), figures.messages,
        plural(figures.messages), figures.skipped, figures.skipped ? " (see status)" : "",
        search_query(search)->tools ? "included" : "not included",
        page.has_next ? "next page: " : "no more pages", page.has_next ? next : "");
    return TRUE;
}

gboolean results_write_status(Search *search, guint number, const char *next, GString *out,
                              GError **error)
{
    g_auto(Page) page = {0};
    if (!page_read(&page, search, number, error))
        return FALSE;
    g_auto(Figures) figures = figures_of(&page);
    g_autofree char *query = text_printable(search_query(search)->text);
    g_string_append_printf(out, "query: %s\ntools: %s\npage: %u\nhits: %u\n", query,
                           search_query(search)->tools ? "included" : "not included", number,
                           page.found->len);
    g_string_append_printf(
        out, "sessions searched: %u of %u\nmessages searched: %" G_GUINT64_FORMAT "\n",
        figures.sessions, search->roster->seats->len, figures.messages);
    g_string_append_printf(out, "next page: %s\nskipped: %u\n%s", page.has_next ? next : "none",
                           figures.skipped, figures.skips->str);
    if (figures.skipped > MAX_SKIPS_NAMED)
        g_string_append_printf(out, "  and %u more\n", figures.skipped - MAX_SKIPS_NAMED);
    return TRUE;
}

static void link_free(gpointer data)
{
    ResultLink *link = data;
    g_free(link->name);
    g_free(link->target);
    g_free(link);
}

static gboolean is_same_file(const Found *a, const Found *b)
{
    return a->target == b->target && a->hit.is_title == b->hit.is_title &&
           a->hit.message == b->hit.message;
}

GPtrArray *results_links(Search *search, guint number, GError **error)
{
    g_auto(Page) page = {0};
    if (!page_read(&page, search, number, error))
        return NULL;
    GPtrArray *links = g_ptr_array_new_with_free_func(link_free);
    for (guint i = 0; i < page.found->len; i++) {
        const Found *found = found_at(&page, i);
        if (i > 0 && is_same_file(found, found - 1))
            continue;
        const Entry *entry = search_target(search, found->target)->seat->entry;
        GString *target = g_string_new(NULL);
        entry_append_path(entry, target);
        hit_append_file(&found->hit, g_string_append_c(target, '/'));
        ResultLink *link = g_new(ResultLink, 1);
        link->name =
            g_strdup_printf("%03u-%s_%s", links->len + 1, entry->name, path_name(target->str));
        link->target = g_string_free(target, FALSE);
        g_ptr_array_add(links, link);
    }
    return links;
}
