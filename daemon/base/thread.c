#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/wait.h"

static bool wait_unless_stopped(void *context, int fd, short events, int timeout_ms)
{
    struct thread *thread = context;
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = thread->stop_fd, .events = POLLIN}};
    return poll(fds, 2, timeout_ms) > 0 && !fds[1].revents;
}

static void *thread_main(void *context)
{
    struct thread *thread = context;
    wait_install(wait_unless_stopped, thread);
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
    if (pthread_create(&thread->id, NULL, thread_main, thread) != 0) {
        log_error("cannot start a thread: raise the limit on processes or memory");
        abort();
    }
    pthread_setname_np(thread->id, name);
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
