#include "core/cache_events.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/activity.h"
#include "core/pass_logs.h"
#include "core/passes.h"
#include "core/prefills.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/warmup.h"
#include "core/writes.h"

enum { MIN_OVERTAKING_MS = 1000 };
/* A server that is away for long has usually restarted, and then needs none of its queued writes. */
enum { MAX_QUEUED_WHILE_DOWN = 32 << 20 };

static void resync_from_scratch(struct core *core, struct route *route, const struct resync_cause *cause)
{
    if (route_is_outbox(route)) {
        core->needs_replay = true;
    } else if (route->rule || route->state == ROUTE_SWEEPING || !writes_done(route, route->resync.done_ticket)) {
        prefill_reset(route);
        resync_request(core, route, cause, earlier(writes_since_ms(route), core_since_ms(core)));
    }
}

/*
 * The target never got, or no longer holds, some of what it was sent. Only the first loss outdates a checkpoint, or
 * none would be saved while a server stays down.
 */
static void note_loss(struct core *core, struct target *target, const char *detail)
{
    struct resync_cause cause = resync_cause_printf(RESYNC_CACHE_MISSED, "%s", detail);
    core->progress.is_outdated = core->progress.is_outdated || !target->has_unrepaired_loss;
    target->has_unrepaired_loss = true;
    FOR_EACH_ROUTE (route, core)
        if (route->target == target)
            resync_from_scratch(core, route, &cause);
}

static void give_up_if_down_for_long(struct core *core, struct target *target)
{
    uint64_t queued = 0;
    for (size_t i = 0; !cache_is_alive(target->cache) && i < target->waiting_count; i++)
        queued += writes_queued_bytes(target->waiting[i]);
    if (queued <= MAX_QUEUED_WHILE_DOWN)
        return;
    note_loss(core, target, "the cache server was down for more changes than stoker holds");
    while (target->waiting_count > 0)
        writes_drop(core, target->waiting[0]);
    target->cache->driver->discard(target->cache);
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target || !route_can_resync(route))
            continue;
        warmup_clear(core, route); /* the resync and its repeat stand in for these too */
        pass_logs_clear(core, route);
    }
}

/* Writes on a lost connection may yet land, after newer ones. So a window from now, those keys are made right again. */
static void note_overtaken(struct core *core, struct target *target)
{
    int64_t window_ms = core->config->fill_window_ms;
    target->overtaken_until_ms = core->now_ms + (window_ms > MIN_OVERTAKING_MS ? window_ms : MIN_OVERTAKING_MS);
    if (target->overtaken.size <= CACHE_MAX_UNDELIVERED)
        buf_add_slice(&target->overtaken, target->cache->backlog_keys);
}

/* A key in the ledger has its second pass still to come. */
static void undo_overtaking(struct core *core, struct target *target)
{
    struct cache_op op;
    if (target->overtaken.size > CACHE_MAX_UNDELIVERED)
        note_loss(core, target, "the connection to the cache was lost too often");
    for (struct slice rest = buf_slice(&target->overtaken); cache_op_next(&rest, &op);) {
        struct route *route = core->routes[op.route.index];
        struct effect removal = {EFFECT_DELETE, {route->rule ? route->rule->index : 0}, .key = op.key};
        if (op.verb == CACHE_ANNOUNCE || (route->pattern && !member_is_sound(op.key, route->pattern->structure)))
            continue; /* no change of a key of the route's */
        if (route_is_outbox(route)) {
            core->needs_replay = true;
        } else if (core->config->fill_window_ms == 0 || !passes_ledger_has(core, route, op.key)) {
            writes_put(core, route, &removal, NOT_STALE, false);
            warmup_add(core, routes_find_taker(core, route, &removal), &removal, true);
        }
    }
    buf_free(&target->overtaken);
    target->overtaken_until_ms = 0;
    core->progress.is_outdated = true;
}

bool cache_events_hold_checkpoint(const struct core *core)
{
    for (size_t i = 0; i < core->target_count; i++)
        if (core->targets[i].overtaken_until_ms)
            return true;
    return core->needs_replay;
}

static void log_state(struct core *core, struct target *target)
{
    const struct cache *cache = target->cache;
    if (cache->up && !target->was_up)
        log_info("cache \"%s\" is up at %s", cache->config->name, cache->address->text);
    if (!cache->problem.text[0])
        target->down_log_ms = 0;
    else if (core_log_due(core, &target->down_log_ms))
        log_warn("cache \"%s\" is %s: %s", cache->config->name, cache->up ? "failing" : "down", cache->problem.text);
    target->was_up = cache->up;
    if (cache->refused > target->refusals_logged && core_log_due(core, &target->refusal_log_ms)) {
        target->refusals_logged = cache->refused;
        log_warn("cache \"%s\" has refused %" PRIu64
                 " values so far, as too large, forbidden or for want of memory; their keys are absent",
                 cache->config->name, cache->refused);
    }
}

static void send_values_again(struct core *core, const struct target *target)
{
    core->progress.is_outdated = true;
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target)
            continue;
        prefill_request(route);
        core->needs_replay |= route_is_outbox(route);
    }
}

/* No key is stale after a flush, so none is deleted. One that is known to have taken every key also ends each gap. */
static void refill_flushed(struct core *core, const struct target *target, bool is_emptied)
{
    const struct cache *cache = target->cache;
    log_info("cache \"%s\" at %s %s flushed; the rules that prefill it do so again", cache->config->name,
             cache->address->text, is_emptied ? "was" : "may have been");
    core->progress.is_outdated = true;
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target)
            continue;
        route->has_gap = route->has_gap && !is_emptied;
        prefill_request(route);
    }
}

/* The driver tells what has changed since it first saw the server, and the checkpoint what had changed before. */
static void take_identity(struct core *core, struct target *target)
{
    struct cache *cache = target->cache;
    enum cache_change change = cache->change;
    if (target->identity.is_saved)
        change = change_max(change, identity_compare(cache->config, &target->identity, &cache->identity));
    if (change == CHANGE_REPLACED)
        resync_replaced_target(core, target, resync_cause(RESYNC_CACHE_REPLACED), target->can->restarts_empty);
    else if (change != CHANGE_NONE)
        refill_flushed(core, target, change == CHANGE_EMPTIED);
    target->identity = cache->identity;
    cache->change = CHANGE_NONE;
}

void cache_events_serve(struct core *core, struct target *target)
{
    struct cache *cache = target->cache;
    writes_serve(core, target);
    rebuilds_take_events(&target->rebuilds, cache);
    activity_take_answers(core, cache);
    log_state(core, target);
    if (cache->may_reorder)
        note_overtaken(core, target);
    if (cache->lost_ops)
        note_loss(core, target, "a cache server failed more changes than stoker holds");
    if (cache->doubts_prefix)
        note_loss(core, target, "the prefix has changed to one whose keys may have missed changes");
    if (cache->lacks_values)
        send_values_again(core, target);
    if (target->overtaken_until_ms && core->now_ms >= target->overtaken_until_ms)
        undo_overtaking(core, target);
    if (cache->identity.digest)
        take_identity(core, target);
    cache->may_reorder = cache->lost_ops = cache->doubts_prefix = cache->lacks_values = false;
    give_up_if_down_for_long(core, target);
    writes_refill(core, target);
}

static bool take_loss(struct spill *spill)
{
    bool was_lost = spill->is_lost;
    spill->is_lost = false;
    return was_lost;
}

/* Lost late passes can wait until they would have been due, so a disk that stays full costs one resync in that time. */
static void repair_route(struct core *core, struct route *route)
{
    bool lost_writes = take_loss(&route->writes.queue.spill), lost_second = take_loss(&route->logs[LOG_SECOND].entries);
    bool lost_cold = take_loss(&route->warmup.cold.spill), lost_late = take_loss(&route->logs[LOG_LATE].entries);
    const char *why = core->spills.problem.text;
    if (!lost_writes && !lost_second && !lost_cold && !lost_late)
        return;
    core->spill_failed_ms = core->now_ms;
    core->progress.is_outdated = true;
    if (core_log_due(core, &route->failure_log_ms))
        log_error("%s: dropped waiting changes, which a resync will make up for: %s", route_label(route).text, why);
    if (lost_writes || lost_second) {
        struct resync_cause cause =
            resync_cause_printf(RESYNC_DISK_FULL, "%s: %.200s", RESYNC_REASONS[RESYNC_DISK_FULL].text, why);
        resync_from_scratch(core, route, &cause);
    }
    if (lost_cold) {
        ticket_table_free(&core->cold);
        prefill_request(route);
    }
    if ((lost_cold || lost_late) && route->resync.repeat_at_ms)
        route->resync.repeats_again = route->resync.again_changes_values = true;
    else if (lost_cold || lost_late)
        resync_plan_repeat(core, route);
}

void cache_events_repair_losses(struct core *core)
{
    FOR_EACH_ROUTE (route, core)
        repair_route(core, route);
}
