#include "cache/redis/surveyor.h"

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/thread.h"

enum { INTERVAL_MS = 1000, FIRST_RETRY_MS = 50 };

struct surveyor {
    const struct cache_setup *setup;
    int wakeup;
    struct thread thread;

    /* Under the thread's lock */
    struct topology *news;
    struct error problem;
};

/* The nodes are asked in turn, so that one with an old view is not believed for long. */
static void run(void *context)
{
    struct surveyor *surveyor = context;
    struct topology *known = NULL;
    struct backoff retry = {0};
    size_t turn = 0;
    for (int pause_ms = 0; thread_idle(&surveyor->thread, pause_ms);
         pause_ms = retry.pause_ms ? (int)retry.pause_ms : INTERVAL_MS) {
        struct error error;
        struct topology *fresh = topology_fetch(surveyor->setup, turn++, &error);
        pthread_mutex_lock(&surveyor->thread.lock);
        surveyor->problem = fresh ? (struct error){0} : error;
        if (fresh && (!known || !topology_equal(fresh, known))) {
            topology_free(surveyor->news);
            surveyor->news = topology_copy(fresh);
        }
        pthread_mutex_unlock(&surveyor->thread.lock);
        wakeup_signal(surveyor->wakeup);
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

struct surveyor *surveyor_start(const struct cache_setup *setup, int wakeup)
{
    struct surveyor *surveyor = xcalloc(1, sizeof *surveyor);
    surveyor->setup = setup;
    surveyor->wakeup = wakeup;
    thread_start(&surveyor->thread, "surveyor", run, surveyor);
    return surveyor;
}

void surveyor_stop(struct surveyor *surveyor)
{
    thread_stop(&surveyor->thread);
    topology_free(surveyor->news);
    free(surveyor);
}

struct topology *surveyor_take(struct surveyor *surveyor, struct error *problem)
{
    pthread_mutex_lock(&surveyor->thread.lock);
    struct topology *news = surveyor->news;
    surveyor->news = NULL;
    *problem = surveyor->problem;
    pthread_mutex_unlock(&surveyor->thread.lock);
    return news;
}
