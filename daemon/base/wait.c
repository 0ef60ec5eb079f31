#include "base/wait.h"

#include <poll.h>

#include "base/clock.h"

static _Thread_local wait_fn *thread_waiter;
static _Thread_local void *thread_context;

void wait_install(wait_fn *waiter, void *context)
{
    thread_waiter = waiter;
    thread_context = context;
}

bool wait_unless_signalled(void *context, int fd, short events, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = *(const int *)context, .events = POLLIN}};
    return poll(fds, 2, timeout_ms) > 0 && !fds[1].revents;
}

bool wait_fd(int fd, short events, int timeout_ms)
{
    if (thread_waiter)
        return thread_waiter(thread_context, fd, events, timeout_ms);
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms) > 0;
}

bool wait_ms(int duration_ms)
{
    int64_t end_ms = clock_ms() + duration_ms;
    wait_fd(-1, 0, duration_ms);
    return clock_ms() >= end_ms;
}
