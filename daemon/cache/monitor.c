#include "cache/monitor.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "base/wait.h"

enum { PROBE_MS = 1000, FIRST_RETRY_MS = 50 };

struct monitor {
    const struct address *address;
    int bell;
    struct thread thread;
    atomic_bool wants_connection, has_news;

    pthread_mutex_t lock;
    struct monitor_news news;
};

static void publish(struct monitor *monitor, struct monitor_news *news)
{
    pthread_mutex_lock(&monitor->lock);
    if (news->fd < 0)
        news->fd = monitor->news.fd; /* not yet taken */
    monitor->news = *news;
    monitor->has_news = true;
    pthread_mutex_unlock(&monitor->lock);
    bell_ring(monitor->bell);
}

static bool probe(struct monitor *monitor, struct link *link, struct monitor_news *news)
{
    if (link->fd >= 0 && memcached_probe(link, &news->facts, &news->problem))
        return true;
    link_close(link); /* an old connection may have died alone */
    return link_open(link, monitor->address, &news->problem) && memcached_probe(link, &news->facts, &news->problem);
}

static void run(void *context)
{
    struct monitor *monitor = context;
    struct link link = {.fd = -1};
    for (int pause_ms = 0, retry_ms = FIRST_RETRY_MS; thread_idle(&monitor->thread, pause_ms);) {
        struct monitor_news news = {.fd = -1};
        news.reachable = probe(monitor, &link, &news);
        bool hands_over = news.reachable && atomic_exchange(&monitor->wants_connection, false);
        if (hands_over) {
            news.fd = link.fd;
            link.fd = -1;
        }
        if (link.fd < 0 || !news.reachable)
            link_close(&link);
        publish(monitor, &news);
        if (news.reachable && !hands_over) {
            retry_ms = FIRST_RETRY_MS;
        } else { /* also after a hand-over, in case that connection fails at once */
            wait_ms(retry_ms);
            retry_ms = retry_ms * 2 < PROBE_MS ? retry_ms * 2 : PROBE_MS;
        }
        pause_ms = news.reachable ? PROBE_MS : 0;
    }
    link_close(&link);
}

struct monitor *monitor_start(const struct address *address, int bell)
{
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->address = address;
    monitor->bell = bell;
    monitor->wants_connection = true;
    monitor->news.fd = -1;
    pthread_mutex_init(&monitor->lock, NULL);
    thread_start(&monitor->thread, "cache monitor", run, monitor);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    thread_stop(&monitor->thread);
    if (monitor->news.fd >= 0)
        close(monitor->news.fd);
    pthread_mutex_destroy(&monitor->lock);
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
    pthread_mutex_lock(&monitor->lock);
    *news = monitor->news;
    monitor->news.fd = -1;
    monitor->has_news = false;
    pthread_mutex_unlock(&monitor->lock);
    return true;
}
