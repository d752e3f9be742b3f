/*
 * A file or row belongs to the session whose id is in its name or key, which takes one pass however
 * many sessions there are. Decoding then says how much of a session's bytes is of which kind.
 */
#include "contents.h"
#include "convofs/base/hash.h"
#include "tasks.h"

/* The account of one store. */
typedef struct {
    const Store *store;
    Holdings *holdings;
    GPtrArray *files;
    Owners *owners;
    GPtrArray *pools; /* of LedgerLine: those that hold content of sessions */
} Account;

typedef struct {
    const View *view;
    const Interrupt *interrupt;
    GHashTable *accounts; /* Store -> Account */
    GHashTable *claimed;  /* the paths that an account has: stores can share files */
    GHashTable *lines;    /* by a hash of what they are for */
    GArray *tasks;
} Books;

static void account_free(gpointer data)
{
    Account *account = data;
    holdings_free(account->holdings);
    g_clear_pointer(&account->files, g_ptr_array_unref);
    owners_free(account->owners);
    g_ptr_array_unref(account->pools);
    g_free(account);
}

static void line_free(gpointer line)
{
    g_free(((LedgerLine *)line)->what);
    g_free(line);
}

static void books_clear(Books *books)
{
    g_array_unref(books->tasks);
    g_hash_table_unref(books->lines);
    g_hash_table_unref(books->claimed);
    g_hash_table_unref(books->accounts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Books, books_clear)

/* Adds the bytes to the line that is otherwise the same, which it returns. Copies `what`. */
static LedgerLine *post(Books *books, LedgerLine sum, const char *what)
{
    guint64 key = hash_number(sum.entry ? sum.entry->key : sum.kind, GPOINTER_TO_SIZE(sum.store));
    key = hash_string(key, what);
    LedgerLine *line = g_hash_table_lookup(books->lines, GSIZE_TO_POINTER(key));
    if (line) {
        line->bytes += sum.bytes;
        return line;
    }
    line = g_memdup2(&sum, sizeof sum);
    line->what = g_strdup(what);
    g_hash_table_insert(books->lines, GSIZE_TO_POINTER(key), line);
    return line;
}

static LedgerLine *post_space(Books *books, const Store *store, SpaceKind kind, gint64 bytes,
                              const char *what)
{
    return post(books, (LedgerLine){.kind = kind, .store = store, .bytes = bytes}, what);
}

static LedgerLine *post_session(Books *books, const Store *store, const Entry *entry, gint64 bytes)
{
    return post(books, (LedgerLine){.kind = SPACE_SESSION, store, bytes, entry}, NULL);
}

static void post_shared(Books *books, Account *account, const Holding *holding, gint64 bytes,
                        const char *what)
{
    LedgerLine *line = post_space(books, account->store, SPACE_SHARED, bytes, what);
    if (holding->flags & HOLDING_POOLED && !g_ptr_array_find(account->pools, line, NULL))
        g_ptr_array_add(account->pools, line);
}

/* The sessions of a store that are located by a path. */
static GHashTable *entries_by_locator(const View *view, const Store *store)
{
    GHashTable *entries = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < view->entries->len; i++) {
        Entry *entry = view->entries->pdata[i];
        for (guint k = 0; k < entry->copies->len; k++) {
            const Session *copy = entry->copies->pdata[k];
            if (copy->store == store)
                g_hash_table_insert(entries, copy->locator, entry);
        }
    }
    return entries;
}

static void add_weighing(Books *books, const Account *account, const HeldFile *file)
{
    Task task = {.file = file,
                 .weighing = {.store = account->store,
                              .conventions = account->holdings->conventions,
                              .path = file->path,
                              .owners = account->owners,
                              .interrupt = books->interrupt}};
    g_array_append_val(books->tasks, task);
}

static void post_files(Books *books, Account *account)
{
    g_autoptr(GHashTable) located = entries_by_locator(books->view, account->store);
    g_autoptr(Owners) lenders = owners_new();
    for (guint i = 0; i < account->files->len; i++) {
        const HeldFile *file = account->files->pdata[i];
        const Entry *entry = g_hash_table_lookup(located, file->path);
        entry = entry ? entry : owners_find_in_path(account->owners, file->place);
        entry = entry ? entry : owners_find_in_path(lenders, file->place);
        const char *name = path_name(file->path);
        if (entry && file->holding->flags & HOLDING_LENDS_NAME)
            owners_add(lenders, (Text){name, strcspn(name, ".")}, entry);
        if (!g_hash_table_add(books->claimed, file->path))
            continue;
        if (entry)
            post_session(books, account->store, entry, file->size);
        else if (held_file_is_database(file))
            add_weighing(books, account, file);
        else
            post_shared(books, account, file->holding, file->size, file->holding->what);
    }
}

static gboolean open_account(Books *books, const Store *store, GError **error)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    Account *account = g_new(Account, 1);
    *account = (Account){.store = store,
                         .holdings = store_holdings(store),
                         .owners = owners_of_agent(books->view, store->source->agent),
                         .pools = g_ptr_array_new()};
    g_hash_table_insert(books->accounts, (gpointer)store, account);
    account->files = holdings_list(account->holdings, problems, books->interrupt, error);
    if (!account->files)
        return FALSE;
    for (guint i = 0; i < problems->len; i++)
        post_space(books, store, SPACE_UNREAD, 0, problems->pdata[i]);
    post_files(books, account);
    return TRUE;
}

static void post_rows(Books *books, Account *account, const Task *task)
{
    const Holding *holding = task->file->holding;
    gboolean is_main = g_str_equal(task->file->path, account->store->path);
    GHashTableIter shares;
    gpointer key = NULL;
    gpointer value = NULL;
    g_hash_table_iter_init(&shares, task->weight->by_session);
    while (g_hash_table_iter_next(&shares, &key, &value)) {
        const Share *share = value;
        post_session(books, account->store, view_entry(books->view, share->key), share->bytes);
    }
    g_hash_table_iter_init(&shares, task->weight->by_class);
    while (g_hash_table_iter_next(&shares, &key, &value)) {
        const RowClass *class = key;
        gint64 bytes = ((const Share *)value)->bytes;
        if (class)
            post_space(books, account->store, class->is_orphan ? SPACE_ORPHANED : SPACE_SHARED,
                       bytes, class->what)
                ->remedy = class->remedy;
        else
            post_shared(books, account, holding, bytes,
                        is_main ? "settings and other rows" : holding->what);
    }
}

static void post_database(Books *books, const Task *task)
{
    Account *account = g_hash_table_lookup(books->accounts, task->weighing.store);
    const char *path = task->file->path;
    gint64 size = database_size_on_disk(path);
    if (task->error) {
        g_autofree char *what = g_strdup_printf("%s: %s", path, task->error->message);
        post_space(books, account->store, SPACE_UNREAD, size, what);
        return;
    }
    post_rows(books, account, task);
    gint64 rest = MAX(size - task->weight->rows, 0);
    gint64 free = MIN(rest, weight_free_on_disk(task->weight, path));
    post_space(books, account->store, SPACE_FREE, free, "free space in databases");
    post_space(books, account->store, SPACE_OVERHEAD, rest - free, "indexes and page structure");
}

/* What a session shows beyond its own bytes is kept where no name says whose it is. */
static void draw_on_pools(const Account *account, LedgerLine *line)
{
    for (guint i = 0; i < account->pools->len; i++) {
        LedgerLine *pool = account->pools->pdata[i];
        gint64 drawn = CLAMP(contents_total(&line->contents) - line->bytes, 0, pool->bytes);
        pool->bytes -= drawn;
        line->bytes += drawn;
    }
}

static void post_contents(Books *books, const Task *task)
{
    const Account *account = g_hash_table_lookup(books->accounts, task->store);
    LedgerLine *line = post_session(books, task->store, task->entry, 0);
    line->contents = task->contents;
    if (account)
        draw_on_pools(account, line);
    contents_fit(&line->contents, line->bytes);
    if (!task->error)
        return;
    g_autofree char *what = g_strdup_printf("%s: %s", task->entry->name, task->error->message);
    post_space(books, task->store, SPACE_UNREAD, 0, what);
}

static int compare_lines(gconstpointer left, gconstpointer right)
{
    const LedgerLine *a = *(LedgerLine *const *)left;
    const LedgerLine *b = *(LedgerLine *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    int order = strcmp(a->entry ? a->entry->name : a->what, b->entry ? b->entry->name : b->what);
    return order ? order : strcmp(a->store->path, b->store->path);
}

static GPtrArray *take_lines(Books *books, const Workspace *workspace)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(line_free);
    GHashTableIter all;
    g_hash_table_iter_init(&all, books->lines);
    for (gpointer value; g_hash_table_iter_next(&all, NULL, &value);) {
        const LedgerLine *line = value;
        if (line->entry ? workspace && line->entry->workspace != workspace
                        : line->kind != SPACE_UNREAD && (workspace || !line->bytes))
            continue;
        g_ptr_array_add(lines, value);
        g_hash_table_iter_steal(&all);
    }
    g_ptr_array_sort(lines, compare_lines);
    return lines;
}

static gboolean has_agent(const GPtrArray *entries, const Agent *agent)
{
    for (guint i = 0; i < entries->len; i++) {
        if (((const Entry *)entries->pdata[i])->agent == agent)
            return TRUE;
    }
    return FALSE;
}

GPtrArray *accountant_ledger(Accountant *accountant, Catalog *catalog, const View *view,
                             const Workspace *workspace, const Interrupt *interrupt, GError **error)
{
    g_auto(Books) books = {
        .view = view,
        .interrupt = interrupt,
        .accounts = g_hash_table_new_full(NULL, NULL, NULL, account_free),
        .claimed = g_hash_table_new(g_str_hash, g_str_equal),
        .lines = g_hash_table_new_full(NULL, NULL, NULL, line_free),
        .tasks = tasks_new(),
    };
    const GPtrArray *entries = workspace ? workspace->entries : view->entries;
    g_autoptr(GPtrArray) stores = catalog_stores(catalog);
    for (guint i = 0; i < stores->len; i++) {
        const Store *store = ((const StoreReport *)stores->pdata[i])->store;
        if ((!workspace || has_agent(entries, store->source->agent)) &&
            !open_account(&books, store, error))
            return NULL;
    }
    /* After the databases, which take longest, and whose rows must be posted first. */
    for (guint i = 0; i < entries->len; i++)
        g_array_append_vals(books.tasks, &(Task){.entry = entries->pdata[i]}, 1);
    if (!tasks_run(books.tasks, accountant, interrupt, error))
        return NULL;
    for (guint i = 0; i < books.tasks->len; i++) {
        const Task *task = &g_array_index(books.tasks, Task, i);
        (task->file ? post_database : post_contents)(&books, task);
    }
    return take_lines(&books, workspace);
}
