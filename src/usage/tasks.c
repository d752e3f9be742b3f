#include "tasks.h"

#include "contents.h"
#include "convofs/base/hash.h"
#include "convofs/base/limits.h"
#include "convofs/base/lru.h"
#include "convofs/base/parallel.h"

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
} Shift;

static gboolean run_task(guint index, gpointer data, GError **error)
{
    const Shift *shift = data;
    Task *task = &g_array_index(shift->tasks, Task, index);
    if (task->file)
        weigh(shift->accountant, task);
    else
        read_through(shift->accountant, task, shift->interrupt);
    return interrupt_check(shift->interrupt, error);
}

gboolean tasks_run(GArray *tasks, Accountant *accountant, const Interrupt *interrupt,
                   GError **error)
{
    return parallel_for(tasks->len, run_task, &(Shift){tasks, accountant, interrupt}, error);
}
