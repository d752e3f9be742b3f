#include "ending.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "convofs/base/ticker.h"
#include "notify.h"

#define REPEAT_US (10 * G_TIME_SPAN_MILLISECOND)

struct Ending {
    Service *service;
    pthread_t loop;
    GThread *watcher;
    atomic_bool has_loop_returned;
};

static sem_t is_time;
static atomic_int caught;

static void on_signal(int number)
{
    caught = number;
    sem_post(&is_time);
}

void ending_catch_signals(void)
{
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    sem_init(&is_time, 0, 0);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction inherited;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(SIGNALS[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}

static gpointer watch(gpointer data)
{
    Ending *ending = data;
    thread_block_signals();
    TEMP_FAILURE_RETRY(sem_wait(&is_time));
    notify_stop(ending->service);
    fuse_session_exit(ending->service->session);
    /* Only a signal wakes the loop, which can miss one that comes just before it sleeps. */
    for (; !ending->has_loop_returned; g_usleep(REPEAT_US))
        pthread_kill(ending->loop, caught);
    return NULL;
}

Ending *ending_watch(Service *service)
{
    Ending *ending = g_new(Ending, 1);
    *ending = (Ending){.service = service, .loop = pthread_self()};
    ending->watcher = g_thread_new("ending", watch, ending);
    return ending;
}

void ending_finish(Ending *ending)
{
    ending->has_loop_returned = TRUE;
    sem_post(&is_time);
    g_thread_join(ending->watcher);
    g_free(ending);
}
