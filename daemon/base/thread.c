#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/wait.h"

pthread_t thread_spawn(const char *name, void *(*run)(void *context), void *context)
{
    pthread_t id;
    if (pthread_create(&id, NULL, run, context) != 0) {
        log_error("cannot start a thread: raise the limit on processes or memory");
        abort();
    }
    pthread_setname_np(id, name);
    return id;
}

static void *thread_main(void *context)
{
    struct thread *thread = context;
    wait_install(wait_unless_signalled, &thread->stop_fd);
    thread->run(thread->context);
    return NULL;
}

void thread_start(struct thread *thread, const char *name, void (*run)(void *context), void *context)
{
    *thread = (struct thread){.wake_fd = wakeup_new(),
                              .stop_fd = wakeup_new(),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .run = run,
                              .context = context};
    thread->id = thread_spawn(name, thread_main, thread);
}

void thread_stop(struct thread *thread)
{
    if (!thread->run)
        return;
    thread->stopping = true;
    wakeup_signal(thread->stop_fd);
    pthread_join(thread->id, NULL);
    close(thread->wake_fd);
    close(thread->stop_fd);
    thread->run = NULL;
}

void thread_wake(struct thread *thread)
{
    wakeup_signal(thread->wake_fd);
}

bool thread_idle(struct thread *thread, int timeout_ms)
{
    if (wait_fd(thread->wake_fd, POLLIN, timeout_ms))
        wakeup_clear(thread->wake_fd);
    return !thread->stopping;
}
