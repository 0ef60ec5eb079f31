#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/wait.h"

int bell_new(void)
{
    int bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0) {
        log_error("out of file descriptors: raise the limit (ulimit -n)");
        abort();
    }
    return bell;
}

void bell_ring(int bell)
{
    eventfd_write(bell, 1);
}

void bell_clear(int bell)
{
    eventfd_read(bell, &(eventfd_t){0});
}

static bool wait_unless_stopped(void *context, int fd, short events, int timeout_ms)
{
    struct thread *thread = context;
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = thread->stop_bell, .events = POLLIN}};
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
    *thread = (struct thread){.wake_bell = bell_new(),
                              .stop_bell = bell_new(),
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
    bell_ring(thread->stop_bell);
    pthread_join(thread->id, NULL);
    close(thread->wake_bell);
    close(thread->stop_bell);
    thread->run = NULL;
}

void thread_wake(struct thread *thread)
{
    bell_ring(thread->wake_bell);
}

bool thread_idle(struct thread *thread, int timeout_ms)
{
    if (wait_fd(thread->wake_bell, POLLIN, timeout_ms))
        bell_clear(thread->wake_bell);
    return !thread->stopping;
}
