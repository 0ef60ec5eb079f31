#include "cli/tail/outlet.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/wait.h"
#include "cli/command.h"

/* Also ends on a signal, or when the output's reader is gone: poll() reports that POLLERR without being asked. */
static bool wait_or_end(void *context, int fd, short events, int timeout_ms)
{
    struct outlet *outlet = context;
    struct pollfd fds[] = {{fd, .events = events}, {outlet->signals, .events = POLLIN}, {.fd = STDOUT_FILENO}};
    while (!outlet->ended && poll(fds, COUNT(fds), timeout_ms) < 0 && errno == EINTR)
        continue;
    outlet->ended = outlet->ended || fds[1].revents || fds[2].revents;
    return !outlet->ended && fds[0].revents;
}

void outlet_open(struct outlet *outlet)
{
    *outlet = (struct outlet){.signals = command_catch_signals(false)};
    wait_install(wait_or_end, outlet);
}

void outlet_close(struct outlet *outlet)
{
    wait_install(NULL, NULL);
    close(outlet->signals);
    buf_free(&outlet->lines);
}

/* A writable pipe takes PIPE_BUF bytes without blocking. The write ends with a line, if one ends within those. */
static size_t next_size(struct slice rest)
{
    size_t most = rest.size < PIPE_BUF ? rest.size : PIPE_BUF;
    const char *last = memrchr(rest.data, '\n', most);
    return last ? (size_t)(last + 1 - rest.data) : most;
}

/* Once a long line is begun, only a reader that has stalled keeps it from being finished. */
static bool await_room(struct outlet *outlet, bool is_mid_line)
{
    enum { STALL_MS = 500 };
    return wait_or_end(outlet, STDOUT_FILENO, POLLOUT, -1) ||
           (is_mid_line && poll(&(struct pollfd){STDOUT_FILENO, .events = POLLOUT}, 1, STALL_MS) > 0);
}

void outlet_flush(struct outlet *outlet)
{
    bool is_mid_line = false;
    for (struct slice rest = buf_slice(&outlet->lines); rest.size > 0 && await_room(outlet, is_mid_line);) {
        ssize_t written = write(STDOUT_FILENO, rest.data, next_size(rest));
        if (written > 0) {
            is_mid_line = rest.data[written - 1] != '\n';
            rest = slice_after(rest, (size_t)written);
        } else if (errno != EAGAIN && errno != EINTR) {
            outlet->failure = errno == EPIPE ? 0 : errno;
            outlet->ended = true;
            break;
        }
    }
    buf_reset(&outlet->lines);
    if (outlet->looked_ms != clock_ms())
        wait_or_end(outlet, -1, 0, 0);
    outlet->looked_ms = clock_ms();
}
