/* The library's own threads. */
#include "interop/base/base.h"

#include <signal.h>
#include <string.h>

tp_status tp_thread_start(pthread_t *thread, const char *name, void *(*run)(void *user), void *user)
{
    /* Signals belong to the program, so the new thread starts with all of them blocked. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return tp_fail(TP_ERROR_MEMORY, "a thread could not be started: %s", strerror(error));
    pthread_setname_np(*thread, name);
    return TP_OK;
}

bool tp_background_task_start(tp_background_task *task, void *(*run)(void *user), void *user)
{
    if (task->running && pthread_tryjoin_np(task->thread, NULL) != 0)
        return false;
    return task->running = tp_thread_start(&task->thread, "tp-free", run, user) == TP_OK;
}

void tp_background_task_finish(tp_background_task *task)
{
    if (task->running)
        pthread_join(task->thread, NULL);
    task->running = false;
}
