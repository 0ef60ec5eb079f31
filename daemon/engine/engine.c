#include "engine/engine.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/wakeup.h"
#include "core/timeline.h"
#include "engine/actions.h"
#include "engine/fences.h"
#include "engine/loop.h"
#include "engine/resume.h"
#include "engine/warm_restart.h"

enum { CALL_TIMEOUT_S = 5, MAX_DRAIN_MS = 5000 };

bool engine_open(struct engine *engine, struct reloader *reloader, struct rules *rules, int signals,
                 struct error *error)
{
    const struct config *config = &reloader->config;
    *engine =
        (struct engine){config, rules, reloader, .state_dir = {-1, -1}, .wakeup = wakeup_new(), .signals = signals};
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->called, NULL);
    engine->pool = worker_pool_new("worker");
    engine->reads = read_runner_new(config, engine->pool, engine->wakeup);
    engine->saver = (struct saver){config->state_dir, engine->pool, .wakeup = engine->wakeup};
    scratch_file_init(&engine->scratch, config->state_dir, SPILL_BLOCK_SIZE);
    return !engine_has_source(engine) || state_dir_open(&engine->state_dir, config->state_dir, error);
}

/* Ends the core, and all that feeds it. */
static void close_core(struct engine *engine)
{
    if (!engine->core)
        return;
    replica_close(engine);
    recovery_stop(&engine->recovery);
    fences_stop(engine);
    core_free(engine->core);
    engine->core = NULL;
}

void engine_close(struct engine *engine)
{
    struct kept_routes kept = engine->core ? core_list_kept(engine->core) : (struct kept_routes){0};
    if (engine->core)
        through_stop(engine);
    close_core(engine);
    saver_free(&engine->saver);
    standby_free(engine);
    warm_restart_save(engine, kept);
    read_runner_free(engine->reads);
    worker_pool_free(engine->pool);
    targets_free(&engine->targets);
    through_free(engine);
    capture_free(engine->capture);
    scratch_file_close(&engine->scratch);
    checkpoint_free(&engine->resumed);
    state_dir_close(&engine->state_dir);
    close(engine->wakeup);
}

void engine_read_clock(struct engine *engine)
{
    struct timespec now;
    engine->now_ms = clock_ms();
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (engine->core)
        core_set_clock(engine->core, engine->now_ms, (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

void engine_fail(struct engine *engine, const struct error *error)
{
    engine->failure = *error;
    engine->phase = PHASE_ENDED;
}

static bool open_core(struct engine *engine, struct error *error)
{
    const struct config *config = engine->config;
    struct resync_cause cause = resync_cause(RESYNC_FIRST_START);
    if (!targets_open(&engine->targets, config, engine->wakeup, error) ||
        (engine_has_source(engine) && !resume_load(engine, &cause.reason, error)))
        return false;
    engine->capture = capture_new(
        engine->rules,
        (struct capture_options){&config->source, config->state_dir, .logs_problems = true, .keeps_snapshots = true,
                                 .cascade_directory = config->state_dir, .read_before = &engine->resumed.furthest,
                                 .late_pass_delay_ms = late_pass_delay_ms(config)});
    capture_seek(engine->capture, &engine->resumed.position);
    engine->core = core_new(config, engine->targets.at, engine->targets.count, engine_actions(engine),
                            (uint64_t)random_u32() << 32 | random_u32());
    engine_read_clock(engine);
    core_restore(engine->core, engine->rules, &engine->resumed, cause.reason);
    if (engine_has_source(engine))
        warm_restart_load(engine);
    if (cause.reason == RESYNC_CHECKPOINT_DAMAGED)
        core_note_outbox_gap(engine->core, resync_cause_text(&cause));
    return true;
}

static void become_active(struct engine *engine)
{
    struct error error;
    if (!open_core(engine, &error)) {
        engine_fail(engine, &error);
        return;
    }
    engine->phase = PHASE_ACTIVE;
    if (engine->standby.lease)
        standby_take_over(engine);
    if (engine_has_source(engine))
        replica_start(engine);
    else
        log_info("the config has no source and no rules, so stoker only serves its embedded store");
}

/* A standby takes new rules by starting afresh. */
static void stand_by(struct engine *engine)
{
    struct error error;
    if (engine->stop_asked_ms || reloader_has_rules(engine->reloader))
        engine->phase = PHASE_ENDED;
    else if (!standby_tick(engine, &error))
        engine_fail(engine, &error);
    else if (!engine->standby.waiting)
        become_active(engine);
}

/* Whatever is left after the time allowed is replayed at the next start. */
static bool is_worth_draining(const struct engine *engine)
{
    return engine->replica.is_on_record && !engine->replica.apply.is_open &&
           (targets_have_lasting_cache(&engine->targets) || core_keeps_keys(engine->core)) &&
           engine->now_ms < engine->stop_asked_ms + MAX_DRAIN_MS && !core_is_drained(engine->core);
}

void engine_advance(struct engine *engine)
{
    if (engine->phase == PHASE_STANDING_BY)
        stand_by(engine);
    if (engine->core && !standby_check_lock(engine)) {
        through_stop(engine);
        standby_step_down(engine);
        close_core(engine);
        engine->phase = PHASE_STEPPING_DOWN;
    }
    if (engine->phase == PHASE_ACTIVE && engine->stop_asked_ms && engine->replica.state == REPLICA_STOPPED)
        engine->phase = PHASE_DRAINING;
    if ((engine->phase == PHASE_DRAINING && !is_worth_draining(engine)) ||
        (engine->phase == PHASE_STEPPING_DOWN && standby_has_stepped_down(engine)))
        engine->phase = PHASE_ENDED;
}

bool engine_call(struct engine *engine, engine_call_fn *call, void *context)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += CALL_TIMEOUT_S;
    pthread_mutex_lock(&engine->lock);
    engine->call = call;
    engine->call_context = context;
    wakeup_signal(engine->wakeup);
    while (engine->call && !engine->ended &&
           pthread_cond_clockwait(&engine->called, &engine->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool done = !engine->call;
    engine->call = NULL;
    pthread_mutex_unlock(&engine->lock);
    return done;
}

void engine_answer_call(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    if (engine->call) {
        engine->call(engine, engine->call_context);
        engine->call = NULL;
        pthread_cond_broadcast(&engine->called);
    }
    pthread_mutex_unlock(&engine->lock);
}

static void end_calls(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->ended = true;
    pthread_cond_broadcast(&engine->called);
    pthread_mutex_unlock(&engine->lock);
}

bool engine_run(struct engine *engine, struct error *error)
{
    if (engine->config->standby && engine_has_source(engine)) {
        engine->phase = PHASE_STANDING_BY;
        standby_start(engine);
    } else {
        become_active(engine);
    }
    loop_run(engine);
    end_calls(engine);
    *error = engine->failure;
    return !error->text[0];
}
