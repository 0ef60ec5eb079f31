#include "engine/engine.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "engine/state/resume.h"

enum { BUSY_TICK_MS = 4, IDLE_TICK_MS = 20, INSPECT_TIMEOUT_S = 5 };
enum { STOP_IDLE_MS = 30, STOP_STREAM_MS = 1000, STOP_DRAIN_MS = 5000 };

bool engine_open(struct engine *engine, const struct config *config, struct rules *rules, int signals,
                 struct error *error)
{
    *engine = (struct engine){config, rules, .state_dir = {-1, -1}, .bell = bell_new(), .signals = signals};
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->inspected, NULL);
    timeline_init(&engine->timeline, config);
    follower_init(engine);
    engine->routes = (struct routes){.timeline = &engine->timeline, .position = &engine->follower.decoder.position};
    engine->dispatch = (struct dispatch){config, &engine->routes, .timeline = &engine->timeline};
    engine->crew = (struct crew){config,          &engine->feed.server, &engine->catalog,    &engine->timeline,
                                 &engine->routes, &engine->dispatch,    .bell = engine->bell};
    if ((engine_has_source(engine) && !state_dir_open(&engine->state_dir, config->state_dir, error)) ||
        !routes_open(&engine->routes, config, engine->bell, error))
        return false;
    engine->sweepers = xcalloc(engine->routes.target_count, sizeof *engine->sweepers);
    progress_init(&engine->progress, &engine->crew, &engine->rereader);
    return !engine_has_source(engine) || resume(engine, error);
}

void engine_cancel_jobs(struct engine *engine)
{
    for (size_t i = 0; engine->sweepers && i < engine->routes.target_count; i++)
        sweeper_cancel(&engine->sweepers[i], &engine->crew);
    prefiller_cancel(&engine->prefiller);
    rereader_cancel(&engine->rereader);
    refresher_cancel(&engine->refresher, &engine->crew);
    auditor_cancel(&engine->auditor);
}

void engine_close(struct engine *engine)
{
    engine_cancel_jobs(engine);
    rereader_free(&engine->rereader);
    progress_free(&engine->progress);
    timeline_free(&engine->timeline);
    dispatch_free(&engine->dispatch);
    routes_close(&engine->routes);
    follower_free(&engine->follower);
    catalog_free(&engine->catalog);
    checkpoint_free(&engine->resumed);
    state_dir_close(&engine->state_dir);
    free(engine->sweepers);
    close(engine->bell);
}

bool engine_inspect(struct engine *engine, engine_inspect_fn *inspect, void *context)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += INSPECT_TIMEOUT_S;
    pthread_mutex_lock(&engine->lock);
    engine->inspect = inspect;
    engine->inspect_context = context;
    bell_ring(engine->bell);
    while (engine->inspect &&
           pthread_cond_clockwait(&engine->inspected, &engine->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool done = !engine->inspect;
    engine->inspect = NULL;
    pthread_mutex_unlock(&engine->lock);
    return done;
}

static void allow_inspection(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    if (engine->inspect) {
        engine->inspect(engine, engine->inspect_context);
        engine->inspect = NULL;
        pthread_cond_signal(&engine->inspected);
    }
    pthread_mutex_unlock(&engine->lock);
}

static void take_signal(struct engine *engine)
{
    struct signalfd_siginfo signal;
    if (read(engine->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        log_warn("SIGHUP does nothing: restart stoker to change its config");
    } else if (!engine->stop_asked_ms) {
        log_info("stopping");
        engine->stop_asked_ms = clock_ms();
    }
}

static void take_requests(struct engine *engine)
{
    struct routes *routes = &engine->routes;
    struct buf name = {0};
    for (enum request request; state_dir_take_request(&engine->state_dir, &request, &name);) {
        for (size_t i = 0; request == REQUEST_PREFILL && i < routes->count; i++)
            if (routes->at[i].rule && slice_is(buf_slice(&name), routes->at[i].rule->config->name))
                route_owe_prefill(&routes->at[i]);
        for (uint32_t i = 0; request == REQUEST_FLUSHED && i < routes->target_count; i++)
            if (slice_is(buf_slice(&name), routes->targets[i].cache->config->name))
                routes_note_new_life(routes, i, true);
    }
    buf_free(&name);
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
    refresher_tend(&engine->refresher, crew, drains, now_ms);
    crew->may_start = crew->may_start && !drains && !engine->follower.tables_stale;
    if (crew->may_start)
        routes_tend(&engine->routes);
    for (uint32_t i = 0; i < engine->routes.target_count; i++)
        sweeper_tend(&engine->sweepers[i], crew, i, now_ms);
    prefiller_tend(&engine->prefiller, crew, now_ms);
    auditor_tend(&engine->auditor, crew, now_ms);
}

/* Everything but the stream. None of it waits. */
static void tend(struct engine *engine, int64_t now_ms)
{
    timeline_tick(&engine->timeline, engine->routes.position, now_ms, oldest_read_ms(engine));
    dispatch_tend(&engine->dispatch, now_ms);
    if (engine_has_source(engine)) {
        feed_tend(engine);
        tend_jobs(engine, now_ms);
    }
    if (engine->feed.on_record)
        progress_tend(&engine->progress, now_ms);
    engine->dispatch.abandon = engine->stop_asked_ms && now_ms > engine->stop_asked_ms + STOP_STREAM_MS;
    meters_tend(&engine->routes.meters, engine, now_ms);
    allow_inspection(engine);
}

/* Returns whether `fd` is ready. */
static bool poll_once(struct engine *engine, int fd, short events, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = fd, .events = events},
                           {.fd = engine->bell, .events = POLLIN},
                           {.fd = engine->signals, .events = POLLIN},
                           {.fd = engine->state_dir.requests, .events = POLLIN}};
    if (poll(fds, COUNT(fds), timeout_ms) <= 0)
        return false;
    if (fds[1].revents) {
        bell_clear(engine->bell);
        engine->next_tend_ms = 0;
    }
    if (fds[2].revents)
        take_signal(engine);
    if (fds[3].revents)
        take_requests(engine);
    return fds[0].revents != 0;
}

/* The engine's waiter. */
static bool tend_while_waiting(void *context, int fd, short events, int timeout_ms)
{
    struct engine *engine = context;
    int64_t began_ms = clock_ms(), end_ms = timeout_ms < 0 ? INT64_MAX : began_ms + timeout_ms;
    engine->waiting_since_ms = fd >= 0 ? began_ms : 0;
    bool ready = false;
    for (int64_t now_ms = began_ms;;) {
        if (now_ms >= engine->next_tend_ms) {
            engine->next_tend_ms = now_ms + IDLE_TICK_MS;
            tend(engine, now_ms);
        }
        if (dispatch_flush(&engine->dispatch))
            engine->next_tend_ms = earlier(engine->next_tend_ms, now_ms + BUSY_TICK_MS);
        if (engine->stop_asked_ms || (engine->feed.leaving && fd >= 0))
            end_ms = earlier(end_ms, began_ms + STOP_IDLE_MS);
        int64_t left_ms = earlier(end_ms, engine->next_tend_ms) - now_ms;
        ready = poll_once(engine, fd, events, left_ms > 0 ? (int)left_ms : 0);
        if (ready || (now_ms = clock_ms()) >= end_ms)
            break;
    }
    engine->waiting_since_ms = 0;
    return ready;
}

/* The embedded store dies with the process, so only other caches are worth waiting for. */
static bool has_lasting_cache(const struct engine *engine)
{
    for (size_t i = 0; i < engine->routes.target_count; i++) {
        const struct cache *cache = engine->routes.targets[i].cache;
        if (cache->up && cache->config->kind != CACHE_EMBEDDED)
            return true;
    }
    return false;
}

/* Whatever is left after the time allowed is replayed at the next start. */
static void drain(struct engine *engine)
{
    while (engine->feed.on_record && !engine->dispatch.open_sequence && has_lasting_cache(engine) &&
           clock_ms() < engine->stop_asked_ms + STOP_DRAIN_MS && !progress_drain(&engine->progress))
        wait_ms(BUSY_TICK_MS);
}

bool engine_run(struct engine *engine, struct error *error)
{
    bool ran = true;
    wait_install(tend_while_waiting, engine);
    if (engine_has_source(engine))
        ran = feed_run(engine, error);
    else
        log_info("the config has no source and no rules, so stoker only serves its embedded store");
    while (ran && !engine->stop_asked_ms)
        wait_ms(60000);
    if (ran)
        drain(engine);
    wait_install(NULL, NULL);
    return ran;
}
