#include "engine/engine.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "engine/resume.h"
#include "engine/tend.h"

enum { CALL_TIMEOUT_S = 5, STOP_DRAIN_MS = 5000 };

bool engine_open(struct engine *engine, struct reloader *reloader, struct rules *rules, int signals,
                 struct error *error)
{
    const struct config *config = &reloader->config;
    *engine = (struct engine){config, rules, reloader, .state_dir = {-1, -1}, .bell = bell_new(), .signals = signals};
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->called, NULL);
    timeline_init(&engine->timeline, config);
    follower_init(engine);
    engine->routes = (struct routes){.timeline = &engine->timeline, .position = &engine->follower.decoder.position};
    engine->dispatch = (struct dispatch){config, &engine->routes, .timeline = &engine->timeline};
    engine->crew = (struct crew){config,          &engine->feed.server, &engine->catalog,    &engine->timeline,
                                 &engine->routes, &engine->dispatch,    .bell = engine->bell};
    return !engine_has_source(engine) || state_dir_open(&engine->state_dir, config->state_dir, error);
}

static bool open_caches(struct engine *engine, struct error *error)
{
    if (!routes_open(&engine->routes, engine->config, engine->bell, error))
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
    rebuilder_cancel(&engine->rebuilder, &engine->crew);
    refresher_cancel(&engine->refresher, &engine->crew);
    auditor_cancel(&engine->auditor);
}

void engine_close(struct engine *engine)
{
    engine_cancel_jobs(engine);
    lease_stop(engine->standby.lease);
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

bool engine_call(struct engine *engine, engine_call_fn *call, void *context)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += CALL_TIMEOUT_S;
    pthread_mutex_lock(&engine->lock);
    engine->call = call;
    engine->call_context = context;
    bell_ring(engine->bell);
    while (engine->call && !engine->ended &&
           pthread_cond_clockwait(&engine->called, &engine->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool done = !engine->call;
    engine->call = NULL;
    pthread_mutex_unlock(&engine->lock);
    return done;
}

static void end_calls(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->ended = true;
    pthread_cond_broadcast(&engine->called);
    pthread_mutex_unlock(&engine->lock);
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
    while (engine->feed.on_record && !engine->standby.deposed && !engine->dispatch.open_sequence &&
           has_lasting_cache(engine) && clock_ms() < engine->stop_asked_ms + STOP_DRAIN_MS &&
           !progress_drain(&engine->progress))
        wait_ms(BUSY_TICK_MS);
}

static bool serve(struct engine *engine, struct error *error)
{
    if (!open_caches(engine, error))
        return false;
    if (engine->standby.lease)
        standby_take_over(engine);
    if (!engine_has_source(engine))
        log_info("the config has no source and no rules, so stoker only serves its embedded store");
    else if (!feed_run(engine, error))
        return false;
    while (!engine_is_ending(engine))
        wait_ms(60000);
    drain(engine);
    if (engine->standby.deposed)
        standby_step_down(engine);
    return true;
}

bool engine_run(struct engine *engine, struct error *error)
{
    wait_install(tend_while_waiting, engine);
    bool ran = !engine->config->standby || !engine_has_source(engine) || standby_wait(engine, error);
    ran = ran && (engine->standby.waiting || serve(engine, error));
    wait_install(NULL, NULL);
    end_calls(engine);
    return ran;
}
