/*
 * GLib synchronises with futexes and atomics of its own, which ThreadSanitizer cannot see.
 * Preloaded into the daemon, this tells it what each of those calls guarantees, and no more.
 */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* Cached, because dlsym() takes a lock that would keep the threads from racing. */
#define REAL(name)                                      \
    ({                                                  \
        static _Thread_local __typeof__(&(name)) real;  \
        real ? real : (real = dlsym(RTLD_NEXT, #name)); \
    })

static void note_unlock(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

static void note_lock(GMutex *mutex, unsigned flags)
{
    __tsan_mutex_pre_lock(mutex, flags);
    __tsan_mutex_post_lock(mutex, flags, 0);
}

void g_mutex_lock(GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    note_lock(mutex, 0);
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    gboolean is_taken = REAL(g_mutex_trylock)(mutex);
    if (is_taken)
        note_lock(mutex, __tsan_mutex_try_lock);
    return is_taken;
}

void g_mutex_unlock(GMutex *mutex)
{
    note_unlock(mutex);
    REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    note_unlock(mutex);
    REAL(g_cond_wait)(cond, mutex);
    note_lock(mutex, 0);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    note_unlock(mutex);
    gboolean is_signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);
    note_lock(mutex, 0);
    return is_signalled;
}

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
    __tsan_release(data);
    REAL(g_async_queue_push)(queue, data);
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue)
{
    gpointer data = REAL(g_async_queue_try_pop)(queue);
    if (data)
        __tsan_acquire(data);
    return data;
}

/* Whoever drops the last reference sees all that the other holders did. */
static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(gpointer box)
{
    __tsan_acquire(box);
    if (clear_box)
        clear_box(box);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    __tsan_release(mem_block);
    clear_box = clear_func;
    REAL(g_atomic_rc_box_release_full)(mem_block, acquire_and_clear);
}

void g_atomic_rc_box_release(gpointer mem_block)
{
    g_atomic_rc_box_release_full(mem_block, NULL);
}

/* The same, where there is no such hook. GLib has kept this layout since arrays got a count. */
typedef struct {
    gpointer *items; /* not a GPtrArray, which is padded */
    guint length;
    guint capacity;
    gint references;
} CountedArray;

void g_ptr_array_unref(GPtrArray *array)
{
    gint *references = &((CountedArray *)array)->references;
    if (__atomic_fetch_sub(references, 1, __ATOMIC_ACQ_REL) > 1)
        return;
    __atomic_store_n(references, 1, __ATOMIC_RELAXED);
    REAL(g_ptr_array_unref)(array);
}

/* A task sees what came before its push, and whoever frees the pool sees every task. */
typedef struct {
    GFunc work;
    gpointer data;
} Pool;

static void run_task(gpointer task, gpointer data)
{
    Pool *pool = data;
    __tsan_acquire(&pool->work);
    pool->work(task, pool->data);
    __tsan_release(&pool->data);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive,
                               GError **error)
{
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){func, user_data};
    return REAL(g_thread_pool_new)(run_task, pool, max_threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
    __tsan_release(&((Pool *)pool->user_data)->work);
    return REAL(g_thread_pool_push)(pool, data, error);
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
    Pool *ours = pool->user_data;
    REAL(g_thread_pool_free)(pool, immediate, wait_);
    g_assert(wait_);
    __tsan_acquire(&ours->data);
    g_free(ours);
}
