#include "engine/standby.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "cache/browse.h"
#include "engine/causes.h"
#include "engine/engine.h"

enum { NAP_MS = 20, RETRY_MS = 1000 };

static struct lease *ask_for_lock(const struct engine *engine)
{
    struct buf path = {0};
    struct checkpoint saved = {0};
    checkpoint_load(&saved, engine->config->state_dir, &(struct error){0});
    buf_printf(&path, "%s/" CHECKPOINT_FILE, engine->config->state_dir);
    struct lease *lease =
        lease_start(engine->config, buf_text(&path), saved.identity ? saved.identity : "", engine->bell);
    checkpoint_free(&saved);
    buf_free(&path);
    return lease;
}

bool standby_wait(struct engine *engine, struct error *error)
{
    struct standby *standby = &engine->standby;
    const struct error *problem = &standby->news.problem;
    int64_t log_ms = 0;
    standby->lease = ask_for_lock(engine);
    standby->waiting = true;
    while (!standby->news.acquired && !engine->stop_asked_ms && !reloader_has_news(engine->reloader)) {
        bool saw_holder = standby->news.saw_holder;
        wait_ms(NAP_MS);
        lease_news(standby->lease, &standby->news);
        if (standby->news.saw_holder && !saw_holder)
            log_info("standing by, as another daemon has the lock \"%s\"", engine->config->standby);
        if (problem->text[0] && problem->kind != ERROR_PASSING && !standby->news.server.identity[0] &&
            !standby->ran_before) {
            *error = *problem;
            return false;
        }
        if (problem->text[0] && log_due(&log_ms))
            log_warn("cannot ask for the lock: %s", problem->text);
    }
    standby->waiting = !standby->news.acquired || engine->stop_asked_ms;
    return true;
}

void standby_take_over(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    struct routes *routes = &engine->routes;
    log_info("active, with the lock \"%s\"", engine->config->standby);
    engine->dispatch.lease = standby->lease;
    standby->sweeps_from_ms = clock_ms() + LEASE_MS;
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        bool outlives = routes->targets[route->target].cache->config->kind != CACHE_EMBEDDED;
        if (outlives && route->rule && rule_stores(route->rule) && !route_is_outbox(route))
            routes_owe(routes, i, CAUSE_TAKEOVER);
    }
    if (standby->news.saw_holder && !engine->resumed.identity)
        routes_note_gap(routes, "a takeover from a daemon whose checkpoint could not be seen");
}

bool standby_tend(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    if (!standby->lease || standby->waiting || standby->deposed)
        return !standby->waiting && !standby->deposed;
    bool moved = engine->feed.streaming && strcmp(engine->feed.server.identity, standby->news.server.identity) != 0;
    if (!moved && lease_holds(standby->lease))
        return true;
    lease_news(standby->lease, &standby->news);
    log_warn("lost the lock \"%s\": %s", engine->config->standby,
             moved                           ? "the source is now another server"
             : standby->news.problem.text[0] ? standby->news.problem.text
                                             : "it could not be renewed in time");
    standby->deposed = engine->dispatch.abandon = true;
    return false;
}

/* Returns whether the cache has been reached. */
static bool delete_in_flight(struct target *target)
{
    struct slice *keys = NULL;
    size_t count = 0;
    struct error error;
    struct effect effect;
    for (struct slice rest = buf_slice(&target->in_flight); effect_next(&rest, &effect);)
        *APPEND(keys, count) = effect.key;
    bool deleted = count == 0 || browse_delete(target->spot, keys, count, &error);
    if (!deleted && log_due(&target->down_log_ms))
        log_error("cannot delete %zu keys that may be stale on %s: %s", count, cache_spot_address(target->spot)->text,
                  error.text);
    free(keys);
    return deleted;
}

/*
 * Twice, since a write that has left this host could arrive after the first. A cache that is down must not leave the
 * others without a daemon, so this ends too if the lock is free: whoever takes that resyncs the cache.
 */
void standby_step_down(struct engine *engine)
{
    struct routes *routes = &engine->routes;
    size_t in_flight = 0;
    struct lease *vacancy = NULL;
    lease_stop(engine->standby.lease);
    engine->standby.lease = engine->dispatch.lease = NULL;
    engine_cancel_jobs(engine);
    size_t count = routes_hang_up(routes);
    for (size_t i = 0; i < count; i++) {
        in_flight += routes->targets[i].in_flight.size;
        routes->targets[i].down_log_ms = 0;
    }
    for (int passes = in_flight ? 0 : 2; passes < 2;) {
        bool deleted = true;
        for (size_t i = 0; i < count; i++)
            deleted = delete_in_flight(&routes->targets[i]) && deleted;
        vacancy = vacancy || deleted ? vacancy : ask_for_lock(engine);
        passes += deleted || engine->stop_asked_ms;
        if (vacancy && lease_holds(vacancy))
            break;
        if (passes < 2)
            wait_ms(RETRY_MS);
    }
    lease_stop(vacancy);
}
