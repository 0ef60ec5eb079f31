/*
 * The sockets to wait for change from one wait to the next, and drivers close theirs without notice. So this uses
 * libevent's poll backend, with which adding or removing a socket is no system call, and keeps no socket between waits.
 */
#include "engine/poller.h"

#include <event2/event.h>

#include "base/alloc.h"
#include "base/log.h"

struct poller {
    struct event_base *base;
    struct event *wakeup, *signals, *timer;
    struct event **sockets; /* reused by each wait */
    size_t socket_capacity, socket_count;
    unsigned ready;
};

static void on_ready(evutil_socket_t fd, short what, void *context, unsigned flag)
{
    (void)fd, (void)what;
    ((struct poller *)context)->ready |= flag;
}

static void on_stream(evutil_socket_t fd, short what, void *context)
{
    on_ready(fd, what, context, READY_STREAM);
}

static void on_cache(evutil_socket_t fd, short what, void *context)
{
    on_ready(fd, what, context, READY_CACHES);
}

static void on_wakeup(evutil_socket_t fd, short what, void *context)
{
    on_ready(fd, what, context, READY_WAKEUP);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    on_ready(fd, what, context, READY_SIGNAL);
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    on_ready(fd, what, context, 0);
}

struct poller *poller_new(int wakeup, int signals)
{
    struct poller *poller = xcalloc(1, sizeof *poller);
    struct event_config *config = event_config_new();
    event_config_avoid_method(config, "epoll");
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER);
    poller->base = event_base_new_with_config(config);
    event_config_free(config);
    if (!poller->base) {
        log_error("out of file descriptors: raise the limit (ulimit -n)");
        abort();
    }
    poller->wakeup = event_new(poller->base, wakeup, EV_READ | EV_PERSIST, on_wakeup, poller);
    poller->signals = event_new(poller->base, signals, EV_READ | EV_PERSIST, on_signal, poller);
    poller->timer = evtimer_new(poller->base, on_timeout, poller);
    event_add(poller->wakeup, NULL);
    event_add(poller->signals, NULL);
    return poller;
}

void poller_free(struct poller *poller)
{
    for (size_t i = 0; i < poller->socket_capacity; i++)
        event_free(poller->sockets[i]);
    free(poller->sockets);
    event_free(poller->wakeup);
    event_free(poller->signals);
    event_free(poller->timer);
    event_base_free(poller->base);
    free(poller);
}

static void add_socket(struct poller *poller, int fd, short poll_events, event_callback_fn callback)
{
    short what = (short)((poll_events & POLLIN ? EV_READ : 0) | (poll_events & POLLOUT ? EV_WRITE : 0));
    if (poller->socket_count == poller->socket_capacity)
        *APPEND(poller->sockets, poller->socket_capacity) = event_new(poller->base, -1, 0, NULL, NULL);
    struct event *event = poller->sockets[poller->socket_count++];
    event_assign(event, poller->base, fd, what, callback, poller);
    event_add(event, NULL);
}

unsigned poller_wait(struct poller *poller, const struct poll_request *request)
{
    int64_t timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : 0;
    if (request->stream >= 0)
        add_socket(poller, request->stream, POLLIN, on_stream);
    for (size_t i = 0; i < request->cache_socket_count; i++)
        add_socket(poller, request->cache_sockets[i].fd, request->cache_sockets[i].events, on_cache);
    evtimer_add(poller->timer, (&(struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000}));
    poller->ready = 0;
    event_base_loop(poller->base, EVLOOP_ONCE);
    while (poller->socket_count > 0)
        event_del(poller->sockets[--poller->socket_count]);
    return poller->ready;
}
