/*
 * usage.tsv. Free space changes with no sign in the history, so each lookup is a new edition. It
 * answers at once, and the measuring is done when the kernel comes back for the size.
 */
#include "convofs/base/limits.h"
#include "convofs/render/tsv.h"
#include "tree.h"

#define HEADER \
    "bytes\tkind\tagent\ttext\ttools\treasoning\tattachments\tother\twhat\tpath\tstore\tcommand\n"
#define LONGEST_CELL (4 * KIB)

static const char *const KIND_WORDS[] = {
    [SPACE_SESSION] = "session", [SPACE_SHARED] = "shared",     [SPACE_ORPHANED] = "orphaned",
    [SPACE_FREE] = "free",       [SPACE_OVERHEAD] = "overhead", [SPACE_UNREAD] = "unread",
};

static void append_cell(GString *out, const char *raw)
{
    g_autofree char *clean = text_printable(raw ? raw : "");
    tsv_append_text(out, text_of(clean), LONGEST_CELL);
    g_string_append_c(out, '\t');
}

/* A shell word with nothing in it that a cell or a terminal could not take. */
static void append_word(GString *out, const char *path)
{
    g_autofree char *clean = text_printable(path);
    if (g_str_equal(clean, path)) {
        g_autofree char *quoted = g_shell_quote(path);
        g_string_append(out, quoted);
        return;
    }
    g_autofree char *escaped = g_strescape(path, NULL);
    g_autoptr(GString) word = g_string_new(escaped);
    g_string_replace(word, "'", "\\'", 0);
    g_string_append_printf(out, "$'%s'", word->str);
}

static void append_command(GString *out, const Service *service, const LedgerLine *line,
                           const char *place)
{
    gboolean is_reclaimed = line->kind == SPACE_FREE || line->kind == SPACE_ORPHANED;
    if (line->remedy) {
        g_string_append(out, line->remedy);
    } else if (line->entry ? editor_offers("delete", line->entry) : is_reclaimed) {
        g_autofree char *path = g_build_filename(service->options->mountpoint, place, NULL);
        g_string_append_printf(out, "convofsctl %s ", line->entry ? "delete" : "reclaim");
        append_word(out, path);
    }
}

static void append_line(GString *out, const Service *service, const LedgerLine *line)
{
    g_string_append_printf(out, "%" G_GINT64_FORMAT "\t%s\t%s\t", line->bytes,
                           KIND_WORDS[line->kind], line->store->source->agent->word);
    gint64 other = line->bytes;
    for (int kind = 0; kind < CONTENT_KINDS; kind++) {
        g_string_append_printf(out, "%" G_GINT64_FORMAT "\t", line->contents.bytes[kind]);
        other -= line->contents.bytes[kind];
    }
    g_string_append_printf(out, "%" G_GINT64_FORMAT "\t", other);
    g_autoptr(GString) place = g_string_new(NULL);
    if (line->entry)
        entry_append_path(line->entry, place);
    append_cell(out, line->entry ? line->entry->title : line->what);
    g_autofree char *store = text_printable(line->store->path);
    g_string_append_printf(out, "%s\t%s\t", place->str, store);
    if (editor_may_write(service->editor, line->store))
        append_command(out, service, line, place->str);
    g_string_append_c(out, '\n');
}

static GBytes *write_table(Call *call, GError **error)
{
    const Service *service = call->service;
    const Workspace *workspace = call->node->key ? call_workspace(call, error) : NULL;
    if (call->node->key && !workspace)
        return NULL;
    Interrupt interrupt = call_interrupt(call);
    g_autoptr(GPtrArray) lines = accountant_ledger(service->accountant, service->catalog,
                                                   call->view, workspace, &interrupt, error);
    if (!lines)
        return NULL;
    GString *out = g_string_new(HEADER);
    for (guint i = 0; i < lines->len; i++)
        append_line(out, service, lines->pdata[i]);
    return g_string_free_to_bytes(out);
}

/* Borrowed from the node. */
static GBytes *table_of(Call *call, GError **error)
{
    GBytes *first = call->node->late_content;
    GBytes *table = first ? NULL : write_table(call, error);
    if (!table || atomic_compare_exchange_strong(&call->node->late_content, &first, table))
        return table ? table : first;
    g_bytes_unref(table);
    return first;
}

static gboolean next_edition(Call *call, GError **error G_GNUC_UNUSED)
{
    static atomic_uint_fast64_t editions;
    call->node->edition = ++editions;
    return TRUE;
}

static gboolean usage_stat(Call *call, Attributes *attributes, GError **error)
{
    attributes->is_provisional = call->is_lookup;
    GBytes *table = call->is_lookup ? NULL : table_of(call, error);
    attributes->size = table ? g_bytes_get_size(table) : 0;
    return table || call->is_lookup;
}

static gboolean usage_read(Call *call, Span range, GString *out, GError **error)
{
    GBytes *table = table_of(call, error);
    if (table)
        append_range(out, table, range);
    return table != NULL;
}

const NodeType usage_file = {
    .mode = MODE_FILE,
    .is_volatile = TRUE,
    .choose_edition = next_edition,
    .stat = usage_stat,
    .read = usage_read,
};
