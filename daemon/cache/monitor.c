#include "cache/monitor.h"

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/thread.h"
#include "base/wait.h"

enum { PROBE_MS = 1000, FIRST_RETRY_MS = 50 };

struct monitor {
    const struct cache_setup *setup;
    const struct protocol *protocol;
    const struct address *address;
    struct server_info info;
    int wakeup;
    struct thread thread;
    atomic_bool wants_connection, has_event;

    /* Under the thread's lock */
    struct monitor_event event;
};

/* A connection that has not been taken goes with the server info that it was made under. */
static void publish(struct monitor *monitor, struct monitor_event *event)
{
    pthread_mutex_lock(&monitor->thread.lock);
    if (monitor->event.channel.fd >= 0 && event->reachable &&
        identity_compare(monitor->setup->config, &monitor->event.info.identity, &event->info.identity) !=
            CHANGE_REPLACED) {
        event->channel = monitor->event.channel;
    } else if (monitor->event.channel.fd >= 0) {
        channel_close(&monitor->event.channel);
        monitor->wants_connection = true;
    }
    monitor->event = *event;
    monitor->has_event = true;
    pthread_mutex_unlock(&monitor->thread.lock);
    wakeup_signal(monitor->wakeup);
}

/* An old connection may have died alone. */
static bool probe(struct monitor *monitor, struct link *link, struct error *problem)
{
    return (link->channel.fd >= 0 && protocol_check(monitor->protocol, link, &monitor->info, problem)) ||
           protocol_reach_in(monitor->protocol, link, monitor->setup, monitor->address, &monitor->info, problem);
}

static void run(void *context)
{
    struct monitor *monitor = context;
    struct link link = LINK_CLOSED;
    struct backoff retry = {0};
    for (int pause_ms = 0; thread_idle(&monitor->thread, pause_ms);) {
        struct monitor_event event = {.channel = {.fd = -1}};
        event.reachable = probe(monitor, &link, &event.problem);
        event.info = monitor->info;
        bool hands_over = event.reachable && atomic_exchange(&monitor->wants_connection, false);
        if (hands_over) {
            event.channel = link.channel;
            link.channel = (struct channel){.fd = -1};
        }
        if (hands_over || !event.reachable)
            link_close(&link);
        publish(monitor, &event);
        if (event.reachable && !hands_over) {
            backoff_reset(&retry);
        } else { /* also after a hand-over, in case that connection fails at once */
            backoff_fail(&retry, clock_ms(), FIRST_RETRY_MS, PROBE_MS);
            wait_ms((int)retry.pause_ms);
        }
        pause_ms = event.reachable ? PROBE_MS : 0;
    }
    link_close(&link);
}

struct monitor *monitor_start(const struct cache_setup *setup, const struct protocol *protocol,
                              const struct address *address, int wakeup)
{
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->setup = setup;
    monitor->protocol = protocol;
    monitor->address = address;
    monitor->wakeup = wakeup;
    monitor->wants_connection = true;
    monitor->event.channel.fd = -1;
    thread_start(&monitor->thread, "cache monitor", run, monitor);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    thread_stop(&monitor->thread);
    channel_close(&monitor->event.channel);
    free(monitor);
}

void monitor_want_connection(struct monitor *monitor)
{
    monitor->wants_connection = true;
    thread_wake(&monitor->thread);
}

bool monitor_take_event(struct monitor *monitor, struct monitor_event *event)
{
    if (!monitor->has_event)
        return false;
    pthread_mutex_lock(&monitor->thread.lock);
    *event = monitor->event;
    monitor->event.channel = (struct channel){.fd = -1};
    monitor->has_event = false;
    pthread_mutex_unlock(&monitor->thread.lock);
    return true;
}
