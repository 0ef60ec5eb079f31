#include "engine/standby.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cache/browse.h"
#include "engine/engine.h"
#include "state/checkpoint_file.h"

enum { DELETE_PASSES = 2, PASS_INTERVAL_MS = 1000 };

static struct lease *ask_for_lock(const struct engine *engine)
{
    struct checkpoint saved = {0};
    checkpoint_load(&saved, engine->config->state_dir, &(struct error){0});
    char *path = xasprintf("%s/" CHECKPOINT_FILE, engine->config->state_dir);
    struct lease *lease = lease_start(engine->config, path, saved.identity ? saved.identity : "", engine->wakeup);
    checkpoint_free(&saved);
    free(path);
    return lease;
}

void standby_start(struct engine *engine)
{
    engine->standby.lease = ask_for_lock(engine);
    engine->standby.waiting = true;
}

bool standby_tick(struct engine *engine, struct error *error)
{
    struct standby *standby = &engine->standby;
    const struct error *problem = &standby->lock.problem;
    bool saw_holder = standby->lock.saw_holder;
    lease_get_status(standby->lease, &standby->lock);
    if (standby->lock.saw_holder && !saw_holder)
        log_info("standing by, as another daemon has the lock \"%s\"", engine->config->standby);
    if (problem->text[0] && problem->kind != ERROR_TRANSIENT && !standby->lock.server.identity[0] &&
        !standby->ran_before) {
        *error = *problem;
        return false;
    }
    if (problem->text[0] && log_due(&standby->log_ms))
        log_warn("cannot ask for the lock: %s", problem->text);
    standby->waiting = !standby->lock.acquired;
    return true;
}

void standby_take_over(struct engine *engine)
{
    log_info("active, with the lock \"%s\"", engine->config->standby);
    core_take_over(engine->core, LEASE_MS);
    if (engine->standby.lock.saw_holder && !engine->resumed.identity)
        core_note_outbox_gap(engine->core, "a takeover from a daemon whose checkpoint could not be seen");
}

bool standby_check_lock(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    const struct replica *replica = &engine->replica;
    if (!standby->lease)
        return true;
    bool moved = replica->streaming && strcmp(replica->server.identity, standby->lock.server.identity) != 0;
    if (!moved && lease_holds(standby->lease))
        return true;
    lease_get_status(standby->lease, &standby->lock);
    log_warn("lost the lock \"%s\": %s", engine->config->standby,
             moved                           ? "the source is now another server"
             : standby->lock.problem.text[0] ? standby->lock.problem.text
                                             : "it could not be renewed in time");
    standby->deposed = true;
    return false;
}

/* Returns whether the cache has been reached. */
static bool delete_keys(struct cache_server server, struct slice effects, int64_t *log_ms)
{
    struct slice *keys = NULL;
    size_t count = 0;
    struct error error;
    for (struct effect effect; effect_next(&effects, &effect);)
        *APPEND(keys, count) = effect.key;
    bool deleted = count == 0 || browse_delete(server, keys, count, &error);
    if (!deleted && log_due(log_ms))
        log_error("cannot delete %zu keys that may be stale on %s: %s", count, cache_server_address(server)->text,
                  error.text);
    free(keys);
    return deleted;
}

/*
 * On a worker. It deletes the keys twice, since a write that has left this host could arrive after the first delete. A
 * cache that is down must not leave the others without a daemon, so this also ends if the lock is free: whoever takes
 * the lock resyncs the cache.
 */
static void delete_keys_in_flight(void *context)
{
    const struct engine *engine = context;
    const struct targets *targets = &engine->targets;
    int64_t *log_ms = xcalloc(targets->count, sizeof *log_ms);
    struct lease *probe = NULL;
    for (int passes = 0;;) {
        bool deleted = true;
        for (size_t i = 0; i < targets->count; i++)
            if (!delete_keys(targets->at[i].server, buf_slice(&engine->standby.keys_in_flight[i]), &log_ms[i]))
                deleted = false;
        if (!deleted && !probe)
            probe = ask_for_lock(engine);
        passes += deleted || engine->standby.is_stopping;
        if (passes == DELETE_PASSES || (probe && lease_holds(probe)) || !work_sleep(PASS_INTERVAL_MS))
            break;
    }
    lease_stop(probe);
    free(log_ms);
}

void standby_step_down(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    size_t size = 0;
    standby->keys_in_flight = xcalloc(engine->targets.count, sizeof *standby->keys_in_flight);
    for (size_t i = 0; i < engine->targets.count; i++) {
        buf_add_slice(&standby->keys_in_flight[i], core_keys_in_flight(engine->core, i));
        size += standby->keys_in_flight[i].size;
    }
    targets_close(&engine->targets);
    lease_stop(standby->lease);
    standby->lease = NULL;
    if (size > 0)
        standby->step_down = work_start(engine->pool, delete_keys_in_flight, engine, engine->wakeup);
}

bool standby_has_stepped_down(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    standby->is_stopping = engine->stop_asked_ms != 0;
    return !standby->step_down || work_is_done(standby->step_down);
}

void standby_free(struct engine *engine)
{
    struct standby *standby = &engine->standby;
    work_free(standby->step_down);
    lease_stop(standby->lease);
    for (size_t i = 0; standby->keys_in_flight && i < engine->targets.count; i++)
        buf_free(&standby->keys_in_flight[i]);
    free(standby->keys_in_flight);
}
