#include "cache/redis/poller.h"

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/thread.h"

enum { INTERVAL_MS = 1000, FIRST_RETRY_MS = 50 };

struct cluster_poller {
    const struct cache_setup *setup;
    int wakeup;
    struct thread thread;

    /* Under the thread's lock */
    struct topology *changed;
    struct error problem;
};

/* The nodes are asked in turn, so that one with an old view is not believed for long. */
static void run(void *context)
{
    struct cluster_poller *poller = context;
    struct topology *known = NULL;
    struct backoff retry = {0};
    size_t turn = 0;
    for (int pause_ms = 0; thread_idle(&poller->thread, pause_ms);
         pause_ms = retry.pause_ms ? (int)retry.pause_ms : INTERVAL_MS) {
        struct error error;
        struct topology *fresh = topology_fetch(poller->setup, turn++, &error);
        pthread_mutex_lock(&poller->thread.lock);
        poller->problem = fresh ? (struct error){0} : error;
        if (fresh && (!known || !topology_equal(fresh, known))) {
            topology_free(poller->changed);
            poller->changed = topology_copy(fresh);
        }
        pthread_mutex_unlock(&poller->thread.lock);
        wakeup_signal(poller->wakeup);
        if (fresh) {
            topology_free(known);
            known = fresh;
            backoff_reset(&retry);
        } else {
            backoff_fail(&retry, clock_ms(), FIRST_RETRY_MS, INTERVAL_MS);
        }
    }
    topology_free(known);
}

struct cluster_poller *cluster_poller_start(const struct cache_setup *setup, int wakeup)
{
    struct cluster_poller *poller = xcalloc(1, sizeof *poller);
    poller->setup = setup;
    poller->wakeup = wakeup;
    thread_start(&poller->thread, "cluster poller", run, poller);
    return poller;
}

void cluster_poller_stop(struct cluster_poller *poller)
{
    thread_stop(&poller->thread);
    topology_free(poller->changed);
    free(poller);
}

struct topology *cluster_poller_take(struct cluster_poller *poller, struct error *problem)
{
    pthread_mutex_lock(&poller->thread.lock);
    struct topology *changed = poller->changed;
    poller->changed = NULL;
    *problem = poller->problem;
    pthread_mutex_unlock(&poller->thread.lock);
    return changed;
}
