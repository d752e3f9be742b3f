#include "tasks.h"

#include <stdatomic.h>

#include "contents.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/base/lru.h"
#include "convofs/base/ticker.h"

#define CACHE_BYTES (8 * MIB)
#define ITEM_BYTES 128

struct Accountant {
    Lru *weights;
    Lru *contents;
};

Accountant *accountant_new(void)
{
    Accountant *accountant = g_new(Accountant, 1);
    accountant->weights = lru_new(CACHE_BYTES, (LruRef)weight_ref, (GDestroyNotify)weight_unref);
    accountant->contents = lru_new(CACHE_BYTES, (LruRef)g_bytes_ref, (GDestroyNotify)g_bytes_unref);
    return accountant;
}

void accountant_free(Accountant *accountant)
{
    lru_free(accountant->contents);
    lru_free(accountant->weights);
    g_free(accountant);
}

static void task_clear(gpointer data)
{
    Task *task = data;
    g_clear_pointer(&task->weight, weight_unref);
    g_clear_error(&task->error);
}

GArray *tasks_new(void)
{
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_array_set_clear_func(tasks, task_clear);
    return tasks;
}

static void weigh(Accountant *accountant, Task *task)
{
    struct stat log = database_log_status(task->file->path);
    guint64 key = hash_number(file_stamp(&task->file->status), log.st_size ? file_stamp(&log) : 0);
    key = hash_string(hash_number(key, owners_digest(task->weighing.owners)), task->file->path);
    task->weight = lru_get(accountant->weights, key);
    if (!task->weight && (task->weight = weight_take(&task->weighing, &task->error)))
        lru_put(accountant->weights, key, task->weight,
                (gsize)ITEM_BYTES * (g_hash_table_size(task->weight->by_session) + 8));
}

static void read_through(Accountant *accountant, Task *task, const Interrupt *interrupt)
{
    Revision revision;
    g_autoptr(Session) session = conversation_session(task->entry->conversation, &revision);
    guint64 key = hash_bytes(task->entry->key, &revision, sizeof revision);
    g_autoptr(GBytes) known = lru_get(accountant->contents, key);
    task->store = session->store;
    if (known) {
        task->contents = *(const Contents *)g_bytes_get_data(known, NULL);
    } else if (contents_measure(&task->contents, session, interrupt, &task->error)) {
        known = g_bytes_new(&task->contents, sizeof task->contents);
        lru_put(accountant->contents, key, known, ITEM_BYTES);
    }
}

typedef struct {
    GArray *tasks;
    Accountant *accountant;
    const Interrupt *interrupt;
    atomic_uint taken;
} Shift;

static gpointer work(gpointer data)
{
    Shift *shift = data;
    thread_block_signals();
    for (guint i;
         (i = shift->taken++) < shift->tasks->len && interrupt_check(shift->interrupt, NULL);) {
        Task *task = &g_array_index(shift->tasks, Task, i);
        if (task->file)
            weigh(shift->accountant, task);
        else
            read_through(shift->accountant, task, shift->interrupt);
    }
    return NULL;
}

gboolean tasks_run(GArray *tasks, Accountant *accountant, const Interrupt *interrupt,
                   GError **error)
{
    Shift shift = {tasks, accountant, interrupt, 0};
    GPtrArray *threads = g_ptr_array_new();
    while (threads->len < MIN(g_get_num_processors(), tasks->len))
        g_ptr_array_add(threads, g_thread_new("usage", work, &shift));
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    g_ptr_array_unref(threads);
    return interrupt_check(interrupt, error);
}
