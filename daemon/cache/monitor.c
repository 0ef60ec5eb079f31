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
    struct facts facts;
    int wakeup;
    struct thread thread;
    atomic_bool wants_connection, has_news;

    /* Under the thread's lock */
    struct monitor_news news;
};

/* A connection that has not been taken goes with the facts that it was made under. */
static void publish(struct monitor *monitor, struct monitor_news *news)
{
    pthread_mutex_lock(&monitor->thread.lock);
    if (monitor->news.channel.fd >= 0 && news->reachable &&
        identity_compare(monitor->setup->config, &monitor->news.facts.identity, &news->facts.identity) !=
            CHANGE_REPLACED) {
        news->channel = monitor->news.channel;
    } else if (monitor->news.channel.fd >= 0) {
        channel_close(&monitor->news.channel);
        monitor->wants_connection = true;
    }
    monitor->news = *news;
    monitor->has_news = true;
    pthread_mutex_unlock(&monitor->thread.lock);
    wakeup_signal(monitor->wakeup);
}

/* An old connection may have died alone. */
static bool probe(struct monitor *monitor, struct link *link, struct error *problem)
{
    return (link->channel.fd >= 0 && protocol_check(monitor->protocol, link, &monitor->facts, problem)) ||
           protocol_reach_in(monitor->protocol, link, monitor->setup, monitor->address, &monitor->facts, problem);
}

static void run(void *context)
{
    struct monitor *monitor = context;
    struct link link = LINK_CLOSED;
    struct backoff retry = {0};
    for (int pause_ms = 0; thread_idle(&monitor->thread, pause_ms);) {
        struct monitor_news news = {.channel = {.fd = -1}};
        news.reachable = probe(monitor, &link, &news.problem);
        news.facts = monitor->facts;
        bool hands_over = news.reachable && atomic_exchange(&monitor->wants_connection, false);
        if (hands_over) {
            news.channel = link.channel;
            link.channel = (struct channel){.fd = -1};
        }
        if (hands_over || !news.reachable)
            link_close(&link);
        publish(monitor, &news);
        if (news.reachable && !hands_over) {
            backoff_reset(&retry);
        } else { /* also after a hand-over, in case that connection fails at once */
            backoff_fail(&retry, clock_ms(), FIRST_RETRY_MS, PROBE_MS);
            wait_ms((int)retry.pause_ms);
        }
        pause_ms = news.reachable ? PROBE_MS : 0;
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
    monitor->news.channel.fd = -1;
    thread_start(&monitor->thread, "cache monitor", run, monitor);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    thread_stop(&monitor->thread);
    channel_close(&monitor->news.channel);
    free(monitor);
}

void monitor_want_connection(struct monitor *monitor)
{
    monitor->wants_connection = true;
    thread_wake(&monitor->thread);
}

bool monitor_take_news(struct monitor *monitor, struct monitor_news *news)
{
    if (!monitor->has_news)
        return false;
    pthread_mutex_lock(&monitor->thread.lock);
    *news = monitor->news;
    monitor->news.channel = (struct channel){.fd = -1};
    monitor->has_news = false;
    pthread_mutex_unlock(&monitor->thread.lock);
    return true;
}
