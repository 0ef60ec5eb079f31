#include "store/worker.h"

#include <event2/event.h>

#include "base/alloc.h"
#include "base/log.h"

static void take_arrivals(struct store_worker *worker)
{
    pthread_mutex_lock(&worker->thread.lock);
    for (size_t i = 0; i < worker->arrival_count; i++)
        connections_add(&worker->connections, worker->arrivals[i]);
    free(worker->arrivals);
    worker->arrivals = NULL;
    worker->arrival_count = 0;
    pthread_mutex_unlock(&worker->thread.lock);
}

/* The events of wakeups are edge-triggered, so those need not be cleared. */
static void on_wakeup(int fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct store_worker *worker = context;
    take_arrivals(worker);
    connections_resume(&worker->connections);
}

static void on_tick(int fd, short events, void *connections)
{
    (void)fd;
    (void)events;
    connections_shed_stalled(connections);
}

static void on_stop(int fd, short events, void *base)
{
    (void)fd;
    (void)events;
    event_base_loopbreak(base);
}

static struct event *watch(struct event_base *base, int fd, event_callback_fn callback, void *context)
{
    bool is_tick = fd < 0;
    struct event *event =
        base ? event_new(base, fd, EV_PERSIST | (is_tick ? 0 : EV_READ | EV_ET), callback, context) : NULL;
    if (!event || event_add(event, is_tick ? &(struct timeval){.tv_sec = 1} : NULL) != 0) {
        log_error("cannot start a thread of the embedded store: raise the limit on open files (ulimit -n)");
        abort();
    }
    return event;
}

static void serve(void *context)
{
    struct store_worker *worker = context;
    struct connections *connections = &worker->connections;
    struct event_base *base = connections->base;
    connections->wakeup = worker->thread.wake_fd;
    struct event *events[] = {
        watch(base, worker->thread.wake_fd, on_wakeup, worker),
        watch(base, worker->fills_wakeup, on_wakeup, worker),
        watch(base, worker->thread.stop_fd, on_stop, base),
        watch(base, -1, on_tick, connections),
    };
    event_base_dispatch(base);
    take_arrivals(worker);
    connections_close(connections);
    for (size_t i = 0; i < COUNT(events); i++)
        event_free(events[i]);
    event_base_free(base);
}

void store_worker_start(struct store_worker *worker)
{
    struct service *service = &worker->connections.service;
    worker->fills_wakeup = fills_open_wakeup(service->fills, service->thread);
    worker->connections.base = event_base_new();
    thread_start(&worker->thread, "store", serve, worker);
}

void store_worker_add(struct store_worker *worker, int fd)
{
    worker->connections.service.connections++;
    pthread_mutex_lock(&worker->thread.lock);
    *APPEND(worker->arrivals, worker->arrival_count) = fd;
    pthread_mutex_unlock(&worker->thread.lock);
    thread_wake(&worker->thread);
}

void store_worker_stop(struct store_worker *worker)
{
    thread_stop(&worker->thread);
}
