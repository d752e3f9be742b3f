/*
 * search/, where a name is a query. Tools look up names that nobody typed, so looking one up only
 * checks it; a scan starts when the query is listed or one of its files is asked for.
 *
 * A slow lookup would lock its directory, deaf to Ctrl-C. So files are looked up at once, with no
 * size yet, and the waiting is done when the kernel comes back for that.
 */
#include "convofs/search/results.h"
#include "tree.h"

/* "page-2.7": a later page, and the serial of the search that it belongs to. */
#define PAGE_FORMAT "page-%u.%u"

static const NodeType query_directory;
static const NodeType page_directory;

/* A query directory or one of its later pages. */
typedef struct {
    const Node *query;
    guint number;
    guint serial; /* 0 on the first page, which follows the latest search */
} PageName;

static gboolean parse_page(const char *name, PageName *page)
{
    if (!g_str_has_prefix(name, "page-"))
        return FALSE;
    char *dot = NULL;
    page->number = (guint)g_ascii_strtoull(name + strlen("page-"), &dot, 10);
    page->serial = *dot ? (guint)g_ascii_strtoull(dot + 1, NULL, 10) : 0;
    g_autofree char *canonical = g_strdup_printf(PAGE_FORMAT, page->number, page->serial);
    return page->number > 1 && page->serial && g_str_equal(name, canonical);
}

static PageName page_of(const Node *directory)
{
    PageName page = {directory, 1, 0};
    if (directory->type == &page_directory && parse_page(directory->name, &page))
        page.query = directory->parent;
    return page;
}

/* From the names between search/ and `node`. Each was checked when it was looked up. */
static Query query_at(const Node *node)
{
    g_autoptr(GSList) names = NULL;
    for (; node->type != &search_directory || query_is_modifier(node->name); node = node->parent)
        names = g_slist_prepend(names, (gpointer)node->name);
    Query query = query_start(node_reach(node));
    for (const GSList *name = names; name; name = name->next)
        query_add(&query, name->data, NULL);
    return query;
}

static Search *search_numbered(const Call *call, guint serial, GError **error)
{
    Search *search = searcher_find(call->service->searcher, serial);
    if (!search)
        error_set(error, ESTALE, "the search has expired");
    return search;
}

static Search *search_of(const Call *call, PageName page, gboolean fresh, GError **error)
{
    if (page.serial)
        return search_numbered(call, page.serial, error);
    Query query = query_at(page.query);
    return searcher_open(call->service->searcher, &query, fresh);
}

static gboolean await_page(Call *call, Search *search, guint page, GError **error)
{
    Interrupt interrupt = call_interrupt(call);
    return search && searcher_wait(call->service->searcher, search, page, &interrupt, error);
}

/* The files. Each is tied to one search, which is its edition. */

static const NodeType results_file;
static const NodeType all_lines_file;
static const NodeType all_json_file;
static const NodeType sessions_file;

static ResultListing listing_of(const Node *file)
{
    if (file->type == &all_lines_file)
        return LISTING_LINES;
    if (file->type == &all_json_file)
        return LISTING_JSON;
    return file->type == &sessions_file ? LISTING_SESSIONS : LISTING_COUNT;
}

static guint page_needed(const Node *file)
{
    return listing_of(file) == LISTING_COUNT ? page_of(file->parent).number : EVERY_PAGE;
}

static gboolean tie_to_search(Call *call, GError **error)
{
    g_autoptr(Search) search = search_of(call, page_of(call->node->parent), TRUE, error);
    call->node->edition = search ? search_serial(search) : 0;
    return search != NULL;
}

static gboolean write_page_file(const Call *call, Search *search, GString *out, GError **error)
{
    PageName page = page_of(call->node->parent);
    g_autoptr(GString) next = g_string_new(NULL);
    for (const Node *node = page.query; node->parent; node = node->parent)
        g_string_prepend_c(g_string_prepend(next, node->name), '/');
    g_string_prepend(next, call->service->options->mountpoint);
    g_string_append_printf(next, "/" PAGE_FORMAT, page.number + 1, search_serial(search));
    g_autofree char *printable = text_printable(next->str);
    return (call->node->type == &results_file ? results_write_page : results_write_status)(
        search, page.number, printable, out, error);
}

static gboolean file_stat(Call *call, Attributes *attributes, GError **error)
{
    g_autoptr(Search) search = search_numbered(call, (guint)call->node->edition, error);
    guint page = page_needed(call->node);
    if (search && call->is_lookup && !search_is_ready(search, page)) {
        attributes->is_provisional = TRUE;
        return TRUE;
    }
    if (!await_page(call, search, page, error))
        return FALSE;
    if (page == EVERY_PAGE)
        return results_listing_size(search, listing_of(call->node), &attributes->size, error);
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean ok = write_page_file(call, search, text, error);
    attributes->size = text->len;
    return ok;
}

static gboolean file_read(Call *call, Span range, GString *out, GError **error)
{
    g_autoptr(Search) search = search_numbered(call, (guint)call->node->edition, error);
    guint page = page_needed(call->node);
    if (!await_page(call, search, page, error))
        return FALSE;
    if (page == EVERY_PAGE)
        return results_listing_read(search, listing_of(call->node), range, out, error);
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean ok = write_page_file(call, search, text, error);
    text_append(out, text_within(text_of_buffer(text), range.offset, range.length));
    return ok;
}

#define SEARCH_FILE                                                              \
    {                                                                            \
        .mode = MODE_FILE, .is_volatile = TRUE, .choose_edition = tie_to_search, \
        .stat = file_stat, .read = file_read                                     \
    }

static const NodeType results_file = SEARCH_FILE;
static const NodeType page_status_file = SEARCH_FILE;
static const NodeType all_lines_file = SEARCH_FILE;
static const NodeType all_json_file = SEARCH_FILE;
static const NodeType sessions_file = SEARCH_FILE;

/* The links. They stay with the search that was last read, however history has moved on. */

static Search *ready_search(Call *call, const Node *directory, gboolean fresh, GError **error)
{
    PageName page = page_of(directory);
    g_autoptr(Search) search = search_of(call, page, fresh, error);
    return await_page(call, search, page.number, error) ? g_steal_pointer(&search) : NULL;
}

static gboolean generate_next(Call *call, GString *target, GError **error)
{
    PageName page = page_of(call->node->parent);
    g_autoptr(Search) search = ready_search(call, call->node->parent, FALSE, error);
    if (!search)
        return FALSE;
    g_string_append_printf(target, "%s" PAGE_FORMAT, page.serial ? "../" : "", page.number + 1,
                           search_serial(search));
    return results_has_next(search, page.number) ||
           error_set(error, ENOENT, "this is the last page");
}

static gboolean generate_hit(Call *call, GString *target, GError **error)
{
    const Node *directory = call->node->parent;
    g_autoptr(Search) search = ready_search(call, directory, FALSE, error);
    g_autoptr(GPtrArray) links =
        search ? results_links(search, page_of(directory).number, error) : NULL;
    for (guint i = 0; links && i < links->len; i++) {
        const ResultLink *link = links->pdata[i];
        if (g_str_equal(link->name, call->node->name)) {
            append_way_up(target, directory);
            g_string_append(target, link->target);
            return TRUE;
        }
    }
    return links && error_set(error, ENOENT, "no such hit");
}

static const NodeType next_link = {
    .mode = MODE_LINK, .is_volatile = TRUE, .generate = generate_next};
static const NodeType hit_link = {.mode = MODE_LINK, .is_volatile = TRUE, .generate = generate_hit};

/* The directories. */

static gboolean open_page(Call *call, GError **error)
{
    g_autoptr(Search) search = ready_search(call, call->node, TRUE, error);
    return search != NULL;
}

static gboolean list_page(Call *call, GPtrArray *children, GError **error)
{
    guint page = page_of(call->node).number;
    g_autoptr(Search) search = ready_search(call, call->node, FALSE, error);
    g_autoptr(GPtrArray) links = search ? results_links(search, page, error) : NULL;
    for (guint i = 0; links && i < links->len; i++)
        g_ptr_array_add(
            children, node_new(call->node, &hit_link, ((const ResultLink *)links->pdata[i])->name));
    if (links && results_has_next(search, page))
        g_ptr_array_add(children, node_new(call->node, &next_link, "next"));
    return links != NULL;
}

/* A serial of some other query's search must not open under this one's name. */
static gboolean has_page(const Call *call, PageName page)
{
    g_autoptr(Search) search = search_numbered(call, page.serial, NULL);
    Query query = query_at(call->node);
    return search && query_equal(search_query(search), &query) &&
           results_has_next(search, page.number - 1);
}

static Node *find_in_page(Call *call, const char *name, GError **error G_GNUC_UNUSED)
{
    PageName page = {0};
    if (strspn(name, G_CSET_DIGITS) == strlen("001") && name[strlen("001")] == '-')
        return node_new(call->node, &hit_link, name);
    if (call->node->type == &query_directory && parse_page(name, &page) && has_page(call, page))
        return node_new(call->node, &page_directory, name);
    return NULL;
}

static void forget_query(Call *call)
{
    Query query = query_at(call->node);
    searcher_forget(call->service->searcher, &query);
}

static const NodeEntry PAGE_ENTRIES[] = {
    {"results.txt", &results_file, ENTRY_LISTED, NULL},
    {"status", &page_status_file, ENTRY_LISTED, NULL},
    {"next", &next_link, ENTRY_UNLISTED, NULL}, /* list_page() adds it, where there is one */
    {"all.txt", &all_lines_file, ENTRY_UNLISTED, NULL},
    {"all.jsonl", &all_json_file, ENTRY_UNLISTED, NULL},
    {"sessions.txt", &sessions_file, ENTRY_UNLISTED, NULL},
    {0},
};

#define PAGE_DIRECTORY                                                                        \
    .mode = MODE_DIRECTORY, .entries = PAGE_ENTRIES, .lists_afresh = TRUE, .open = open_page, \
    .list = list_page, .find = find_in_page

static const NodeType query_directory = {PAGE_DIRECTORY, .forget = forget_query};
static const NodeType page_directory = {PAGE_DIRECTORY};

static Node *find_query(Call *call, const char *name, GError **error)
{
    Query query = query_at(call->node);
    if (query_is_reserved(&query, name) || !query_add(&query, name, error))
        return NULL;
    return node_new(call->node, query_is_modifier(name) ? &search_directory : &query_directory,
                    name);
}

/* A modifier's directory is of this type too. Neither lists anything. */
const NodeType search_directory = {.mode = MODE_DIRECTORY, .find = find_query};
