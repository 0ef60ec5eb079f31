#include "engine/tend.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "engine/engine.h"

enum { FIRST_NAP_US = 10, IDLE_TICK_MS = 20, STOP_IDLE_MS = 30, STOP_STREAM_MS = 1000, TRIM_MS = 10000 };

static void take_signal(struct engine *engine)
{
    struct signalfd_siginfo signal;
    if (read(engine->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        reloader_start(engine->reloader,
                       engine->standby.waiting ? engine->standby.news.server.identity : engine->feed.server.identity);
    } else if (!engine->stop_asked_ms) {
        log_info("stopping");
        engine->stop_asked_ms = clock_ms();
    }
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t earlier_read_ms(int64_t oldest_ms, struct job *job)
{
    return job ? earlier(oldest_ms, job_oldest_read_ms(job)) : oldest_ms;
}

static int64_t oldest_read_ms(const struct engine *engine)
{
    int64_t oldest_ms = earlier_read_ms(earlier_read_ms(INT64_MAX, engine->prefiller.job), engine->rereader.job);
    for (size_t i = 0; i < engine->routes.target_count; i++)
        oldest_ms = earlier_read_ms(oldest_ms, engine->sweepers[i].job);
    for (size_t i = 0; i < engine->refresher.slot_count; i++)
        oldest_ms = earlier_read_ms(oldest_ms, engine->refresher.slots[i].job);
    return oldest_ms;
}

static void tend_jobs(struct engine *engine, int64_t now_ms)
{
    struct crew *crew = &engine->crew;
    bool drains = engine->stop_asked_ms && engine->feed.on_record; /* which takes rereads, but no other job */
    crew->may_start = engine->feed.streaming || drains;
    rereader_tend(&engine->rereader, crew, now_ms); /* even with stale tables, as the stream may be waiting for it */
    rebuilder_tick(&engine->rebuilder, crew, now_ms);
    refresher_tend(&engine->refresher, crew, drains, now_ms);
    crew->may_start = crew->may_start && !drains && !engine->follower.tables_stale;
    if (crew->may_start)
        routes_tend(&engine->routes);
    for (uint32_t i = 0; i < engine->routes.target_count; i++)
        if (now_ms >= engine->standby.sweeps_from_ms || engine->routes.targets[i].cache->config->kind == CACHE_EMBEDDED)
            sweeper_tend(&engine->sweepers[i], crew, i, now_ms);
    prefiller_tend(&engine->prefiller, crew, now_ms);
    auditor_tend(&engine->auditor, crew, now_ms);
}

/* A backlog or a job would otherwise leave its peak resident. */
static void trim_memory(struct engine *engine, int64_t now_ms)
{
    if (now_ms < engine->next_trim_ms)
        return;
    engine->next_trim_ms = now_ms + TRIM_MS;
    malloc_trim(0);
}

/* Everything but the stream. None of it waits. */
static void tend(struct engine *engine, int64_t now_ms)
{
    timeline_tick(&engine->timeline, engine->routes.position, now_ms, oldest_read_ms(engine));
    dispatch_tend(&engine->dispatch, now_ms);
    if (engine_has_source(engine)) {
        feed_tend(engine);
        sync_tend(engine, now_ms);
        tend_jobs(engine, now_ms);
    }
    if (engine->feed.on_record)
        progress_tend(&engine->progress, now_ms);
    engine->dispatch.abandon = engine->stop_asked_ms && now_ms > engine->stop_asked_ms + STOP_STREAM_MS;
}

static void report(struct engine *engine, int64_t now_ms)
{
    meters_tend(&engine->routes.meters, engine, now_ms);
    notifier_tend(&engine->notifier, engine, now_ms);
    pthread_mutex_lock(&engine->lock);
    if (engine->call) {
        engine->call(engine, engine->call_context);
        engine->call = NULL;
        pthread_cond_broadcast(&engine->called);
    }
    pthread_mutex_unlock(&engine->lock);
}

/* Returns whether a commit waits for the caches. */
static bool do_what_is_due(struct engine *engine, int64_t now_ms)
{
    bool is_active = standby_tend(engine);
    if (now_ms >= engine->next_tend_ms) {
        engine->next_tend_ms = now_ms + IDLE_TICK_MS;
        if (is_active)
            tend(engine, now_ms);
        report(engine, now_ms);
        trim_memory(engine, now_ms);
    }
    if (is_active && (dispatch_flush(&engine->dispatch) || engine->dispatch.arrivals.count > 0))
        engine->next_tend_ms = earlier(engine->next_tend_ms, now_ms + BUSY_TICK_MS);
    return is_active && engine->sync.attached && sync_acknowledge(engine);
}

/* Returns whether `fd` is ready. */
static bool poll_once(struct engine *engine, int fd, short events, int64_t timeout_us)
{
    struct pollfd fds[] = {{.fd = fd, .events = events},
                           {.fd = engine->bell, .events = POLLIN},
                           {.fd = engine->signals, .events = POLLIN}};
    if (ppoll(fds, COUNT(fds), &(struct timespec){.tv_nsec = timeout_us > 0 ? timeout_us * 1000 : 0}, NULL) <= 0)
        return false;
    if (fds[1].revents) {
        bell_clear(engine->bell);
        engine->next_tend_ms = 0;
    }
    if (fds[2].revents)
        take_signal(engine);
    return fds[0].revents != 0;
}

/* A daemon that has stepped down waits in earnest again, for the caches. */
static bool is_cut_short(const struct engine *engine, int fd)
{
    if (engine->standby.deposed)
        return engine->standby.lease != NULL;
    return engine->stop_asked_ms || (engine->feed.leaving && fd >= 0);
}

/* Caches are not polled, so while a commit waits for them, the naps start short and grow. */
bool tend_while_waiting(void *context, int fd, short events, int timeout_ms)
{
    struct engine *engine = context;
    int64_t began_ms = clock_ms(), end_ms = timeout_ms < 0 ? INT64_MAX : began_ms + timeout_ms;
    engine->waiting_since_ms = fd >= 0 ? began_ms : 0;
    bool ready = false;
    for (int64_t now_ms = began_ms, nap_us = FIRST_NAP_US;; nap_us += nap_us < 1000 * BUSY_TICK_MS ? nap_us / 2 : 0) {
        bool commit_waits = do_what_is_due(engine, now_ms);
        if (is_cut_short(engine, fd))
            end_ms = earlier(end_ms, began_ms + STOP_IDLE_MS);
        int64_t left_us = (earlier(end_ms, engine->next_tend_ms) - now_ms) * 1000;
        ready = poll_once(engine, fd, events, commit_waits ? earlier(left_us, nap_us) : left_us);
        if (ready || (now_ms = clock_ms()) >= end_ms)
            break;
    }
    engine->waiting_since_ms = 0;
    return ready;
}
