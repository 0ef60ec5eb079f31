#include "core/core.h"

#include "base/alloc.h"
#include "core/audit.h"
#include "core/cache_events.h"
#include "core/claims.h"
#include "core/pass_logs.h"
#include "core/passes.h"
#include "core/prefills.h"
#include "core/progress.h"
#include "core/queries.h"
#include "core/rebuilder.h"
#include "core/restored.h"
#include "core/routes.h"
#include "core/sweeps.h"
#include "core/warmup.h"
#include "core/writes.h"

enum { BUSY_TICK_MS = 2, IDLE_TICK_MS = 20 };

struct core *core_new(const struct config *config, const struct core_target *targets, size_t target_count,
                      struct core_actions actions, uint64_t seed)
{
    struct core *core = xcalloc(1, sizeof *core);
    *core = (struct core){config, actions, seed, .target_count = target_count, .ledger.seed = seed};
    core->spills.actions = &core->actions;
    core->targets = xcalloc(target_count + 1, sizeof *core->targets);
    for (uint32_t i = 0; i < target_count; i++) {
        const struct cache_capabilities *can = cache_can(targets[i].cache->config);
        core->targets[i] = (struct target){i,
                                           target_name(targets[i].server),
                                           targets[i].server,
                                           targets[i].cache,
                                           can,
                                           .window = can->min_window,
                                           .rebuilds.waiting.seed = seed};
    }
    timeline_init(&core->timeline, config);
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    core_cancel_reads(core);
    queries_free(core);
    routes_free(core);
    for (struct target *target = core->targets; target < core->targets + core->target_count; target++) {
        rebuilds_free(&target->rebuilds);
        buf_free(&target->overtaken);
        buf_free(&target->in_flight);
        free(target->waiting);
        free(target->name);
    }
    core->route_count = 0;
    pass_logs_trim(core);
    ticket_table_free(&core->cold);
    audit_free(&core->audit);
    progress_free(&core->progress);
    timeline_free(&core->timeline);
    ledger_free(&core->ledger);
    free(core->spills.free_blocks);
    free(core->targets);
    free(core);
}

void core_set_clock(struct core *core, int64_t now_ms, int64_t unix_ms)
{
    core->now_ms = now_ms > core->now_ms ? now_ms : core->now_ms;
    core->unix_ms = unix_ms;
}

static void serve_caches(struct core *core)
{
    for (size_t i = 0; i < core->target_count; i++)
        cache_events_serve(core, &core->targets[i]);
}

static void note_acknowledgements(struct core *core)
{
    FOR_EACH_ROUTE (route, core)
        writes_note_acknowledgements(core, route);
}

void core_serve_caches(struct core *core)
{
    serve_caches(core);
    note_acknowledgements(core);
}

/* Passes come before reads, and both before the checkpoint, which has to see all that they have left pending. */
int64_t core_tick(struct core *core, int64_t oldest_read_ms)
{
    bool has_work = false;
    core->ticked_ms = core->now_ms;
    serve_caches(core);
    timeline_tick(&core->timeline, core->now_ms, oldest_read_ms);
    passes_tick(core);
    note_acknowledgements(core);
    FOR_EACH_ROUTE (route, core)
        has_work = pass_logs_tick(core, route) || has_work;
    pass_logs_trim(core);
    has_work = queries_tick(core) || has_work;
    has_work = warmup_tick(core) || has_work;
    claims_tick(core);
    sweeps_tick(core);
    prefills_tick(core);
    audit_tick(core);
    for (size_t i = 0; i < core->target_count; i++)
        rebuilder_tick(core, &core->targets[i]);
    cache_events_repair_losses(core);
    restored_tick(core);
    progress_note_applied(core);
    progress_tick(core);
    core->has_work =
        has_work || core->released + core->timeline.is_open < core->timeline.settled || core->source == SOURCE_DRAINING;
    core->ticked_ticket = core->last_ticket;
    return core_flush(core);
}

/* A ticket since the last tick means new work, or acknowledgements to come. */
int64_t core_flush(struct core *core)
{
    bool is_busy = core->has_work || core->ticked_ticket != core->last_ticket;
    for (size_t i = 0; i < core->target_count; i++) {
        struct cache *cache = core->targets[i].cache;
        cache->driver->flush(cache);
        is_busy = is_busy || (cache_is_alive(cache) && cache->acknowledged < cache->sent);
    }
    return core->ticked_ms + (is_busy ? BUSY_TICK_MS : IDLE_TICK_MS);
}

/* An HTTP cache's requests move only when it is served. */
bool core_awaits_caches(const struct core *core)
{
    for (const struct target *target = core->targets; target < core->targets + core->target_count; target++) {
        const struct cache *cache = target->cache;
        if (target->waiting_count > 0 || cache->backlog_size > target->window / 2 ||
            (!target->can->holds_values && cache->acknowledged < cache->sent))
            return true;
    }
    return false;
}

void core_set_source_state(struct core *core, enum source_state state)
{
    if (state == SOURCE_DRAINING && core->source != state)
        core->progress.next_ms = 0;
    if (core->source == SOURCE_DETACHED)
        core->attached_ms = core->now_ms;
    core->source = state;
}

void core_reset_fences(struct core *core, size_t count)
{
    timeline_reset(&core->timeline, count);
}

void core_fence_sample(struct core *core, size_t fence, struct fence_sample *sample)
{
    timeline_add_sample(&core->timeline, fence, sample);
}

void core_end_recovery(struct core *core, bool is_complete)
{
    for (struct rule_id rule = {0}; core->progress.is_recovering && !is_complete && rule.index < core->rule_count;
         rule.index++)
        core_recover_resync(core, rule);
    core->progress.is_recovering = false;
}

/* After a jump, the binlog cannot give again the late passes that an earlier run left. */
void core_attach(struct core *core, const struct position *from, struct binlog_offset end, bool jumps)
{
    struct timeline *timeline = &core->timeline;
    timeline_move(timeline, from, jumps);
    timeline->backlog_end = end;
    timeline->is_open = false;
    if (!offset_before(from->at, end))
        timeline->caught_up_ms = core->now_ms;
    else if (!timeline->caught_up_ms)
        timeline_note_timestamp(timeline, from->timestamp, core->now_ms, core->unix_ms);
    if (!jumps)
        return;
    core_end_recovery(core, false);
    position_free(&core->progress.crashed_at);
    progress_rebase(core, from);
    progress_forget_late(&core->progress, from);
    core->needs_replay = false;
}

const struct position *core_furthest_position(const struct core *core)
{
    const struct timeline *timeline = &core->timeline;
    return timeline_is_replaying(timeline) ? &timeline->replay_end : &timeline->position;
}

bool core_can_change_server(const struct core *core)
{
    return core->progress.late.has_gtids && core->progress.saved.has_gtids && core_furthest_position(core)->has_gtids;
}

void core_change_server(struct core *core)
{
    core_cancel_reads(core);
    position_forget_offset(&core->timeline.replay_end);
    position_forget_offset(&core->timeline.last_safe.position);
    progress_forget_offsets(&core->progress);
}

bool core_needs_replay(const struct core *core)
{
    return core->needs_replay;
}

bool core_can_replay(const struct core *core)
{
    if (!core->needs_replay || core->spills.unwritten > 0)
        return false;
    FOR_EACH_ROUTE (route, core)
        if (route_is_outbox(route) && !route->target->cache->up)
            return false;
    return timeline_stuck_fence(&core->timeline, core->now_ms) < 0;
}

/* As after a crash, every key of the replay gets both passes again. */
const struct position *core_rewind(struct core *core)
{
    struct timeline *timeline = &core->timeline;
    timeline_reset(timeline, timeline->fence_count);
    timeline_move(timeline, &core->progress.saved, true);
    progress_rebase(core, &timeline->position);
    core->needs_replay = false;
    return &timeline->position;
}

struct binlog_offset core_binlog_end(const struct core *core)
{
    const struct timeline *timeline = &core->timeline;
    return timeline->end_count > 0 ? timeline->ends[timeline->end_count - 1].at : timeline->backlog_end;
}

bool core_is_replaying(const struct core *core)
{
    return timeline_is_replaying(&core->timeline);
}

void core_begin_transaction(struct core *core, const struct commits *commits)
{
    struct arrivals *arrivals = &core->progress.arrivals;
    timeline_begin_transaction(&core->timeline, &commits->end, commits->bars_checkpoint,
                               core->now_ms - commits->age_ms);
    if (timeline_in_backlog(&core->timeline))
        timeline_note_timestamp(&core->timeline, commits->first_timestamp, core->now_ms, core->unix_ms);
    if (arrivals->count == 0)
        arrivals->first_ms = core->timeline.end_count > 0 ? core_since_ms(core) : core->now_ms - commits->waited_ms;
    arrivals->count += commits->count;
}

void core_end_transaction(struct core *core)
{
    timeline_end_transaction(&core->timeline);
}

uint64_t core_ticket(struct core *core)
{
    return core_next_ticket(core);
}

bool core_is_acknowledged(const struct core *core, uint64_t ticket)
{
    for (size_t i = 0; i < core->target_count; i++)
        if (!core->targets[i].cache->up)
            return false;
    return writes_all_done(core, ticket);
}

struct slice core_keys_in_flight(const struct core *core, size_t target)
{
    return buf_slice(&core->targets[target].in_flight);
}
