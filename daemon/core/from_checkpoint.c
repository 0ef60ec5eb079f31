/* Gives the core the state that a checkpoint describes, at a start. */
#include "base/alloc.h"
#include "base/log.h"
#include "cache/prefix/tracker.h"
#include "core/claims.h"
#include "core/progress.h"
#include "core/resyncs.h"
#include "core/routes.h"

static void restore_target(struct target *target, const struct saved_target *saved)
{
    if (!target)
        return;
    target->identity = saved->identity;
    if (saved->prefixes && target->cache->prefixes)
        prefix_tracker_restore(target->cache->prefixes, saved->prefixes);
}

static void restore_lag(const struct core *core, struct route *route, uint64_t stale_since_ms)
{
    int64_t age_ms = stale_since_ms < (uint64_t)core->unix_ms ? core->unix_ms - (int64_t)stale_since_ms : 0;
    if (route_needs_resync(route))
        route->resync.pending.since_ms = core->now_ms - age_ms;
    else if (route->prefill.is_urgent)
        route->prefill.since_ms = core->now_ms - age_ms;
}

static void restore_prefill(struct route *route, const struct saved_route *saved)
{
    struct prefill *prefill = &route->prefill;
    prefill->is_pending = saved->flags & SAVED_PREFILL_PENDING;
    prefill->has_begun = saved->flags & SAVED_PREFILL_BEGUN;
    prefill->is_urgent = prefill->is_pending || prefill->has_begun;
    buf_add_text(&prefill->cursor, saved->cursor);
    /* A repeat may have deleted keys that it had yet to read again. That is rare, so readiness does not wait. */
    if ((saved->flags & (SAVED_REPEAT | SAVED_RESYNC_PENDING | SAVED_KEEPS_VALUES)) == SAVED_REPEAT)
        prefill->is_pending |= route_is_prefilled(route);
}

static void restore_route(struct core *core, struct route *route, const struct saved_route *saved)
{
    route->has_gap = saved->flags & SAVED_GAP;
    if (route_is_outbox(route))
        return;
    route->pattern = checkpoint_pattern(saved);
    if (saved->granted_shapes)
        route->claim = (struct route_claim){CLAIM_PENDING, checkpoint_granted_pattern(saved)};
    route->colon_keys.is_incomplete = saved->flags & SAVED_MET_COLON;
    colon_keys_load(&route->colon_keys, saved->colon_keys);
    route->knows_old_rows = !(saved->flags & SAVED_RESYNC_PENDING);
    restore_prefill(route, saved);
    enum resync_reason reason = saved->flags & SAVED_KEEPS_VALUES ? RESYNC_CASCADED_DELETE : RESYNC_STILL_PENDING;
    if (saved->flags & SAVED_RESYNC_PENDING)
        resync_request_for(core, route, reason);
    route->resync.pending.empties = saved->flags & SAVED_EMPTIED;
    if (saved->stale_since_ms && route->target->can->outlives_daemon)
        restore_lag(core, route, saved->stale_since_ms);
    if (saved->flags & SAVED_REPEAT && route_needs_resync(route))
        route->resync.pending.repeats = true;
    else if (saved->flags & SAVED_REPEAT)
        resync_plan_repeat_for(core, route, reason);
}

static void restore_former_rule(struct core *core, struct target *target, const struct saved_route *saved)
{
    struct pattern *pattern = saved->flags & SAVED_STORES ? checkpoint_granted_pattern(saved) : NULL;
    if (pattern && target) {
        colon_keys_load(&routes_add_retired(core, target, pattern, RESYNC_RULE_REMOVED)->colon_keys, saved->colon_keys);
    } else if (pattern) {
        log_warn("the keys %s in cache %s are no longer kept, as the config has dropped that cache: flush it before an "
                 "application reads it again",
                 saved->template, saved->target);
        pattern_free(pattern);
    }
}

static void restore_positions(struct core *core, const struct checkpoint *saved)
{
    struct progress *progress = &core->progress;
    timeline_move(&core->timeline, &saved->position, true);
    progress_rebase(core, &saved->position);
    core->sweeps_from_ms = core->now_ms + core->config->fill_window_ms; /* the last run's writes may yet land */
    position_copy(&core->timeline.replay_end, &saved->applied);
    position_copy(&progress->crashed_at, &saved->furthest);
    core->timeline.follows_crash = position_is_known(&saved->furthest);
    progress->is_recovering = late_pass_delay_ms(core->config) && position_is_known(&saved->late);
    position_copy(&progress->late, progress->is_recovering ? &saved->late : &saved->position);
    position_copy(&progress->late_sent, &progress->late);
}

/*
 * Just before a crash, another route's sweep may have deleted a prefilled key that the two share. No listing would find
 * that key again. The routes from `first_retired` on are those of former rules.
 */
static void refill_shared_keys(struct core *core, size_t first_retired)
{
    FOR_ROUTES (route, core, 0, first_retired) {
        if (!route_is_prefilled(route))
            continue;
        route->prefill.is_pending |= route->overlaps.count > 0;
        FOR_ROUTES (retired, core, first_retired, core->route_count)
            route->prefill.is_pending |=
                retired->target == route->target && template_may_meet(&route->rule->key, &retired->pattern->template);
    }
}

void core_restore(struct core *core, const struct rules *rules, const struct checkpoint *saved,
                  enum resync_reason reason)
{
    routes_add(core, rules);
    size_t count = core->route_count;
    bool *is_known = xcalloc(count + 1, sizeof *is_known), loses_late_passes = false;
    if (saved->identity)
        restore_positions(core, saved);
    for (size_t i = 0; i < saved->target_count; i++)
        restore_target(routes_find_target(core, saved->targets[i].id), &saved->targets[i]);
    for (size_t i = 0; i < saved->route_count; i++) {
        struct target *target = routes_find_target(core, saved->routes[i].target);
        size_t at = target ? 0 : count;
        while (at < count && (is_known[at] || core->routes[at]->target != target ||
                              route_fingerprint(core->routes[at]) != saved->routes[i].fingerprint))
            at++;
        is_known[at] = true;
        if (at == count && (core->progress.is_recovering || saved->routes[i].flags & SAVED_REPEAT))
            loses_late_passes = true; /* as in core_update_rules() */
        if (at < count)
            restore_route(core, core->routes[at], &saved->routes[i]);
        else
            restore_former_rule(core, target, &saved->routes[i]);
    }
    FOR_ROUTES (route, core, 0, count) {
        if (is_known[route->id.index] || route_is_outbox(route))
            continue;
        if (route->rule->table_pattern && saved->route_count > 0)
            claims_require(route); /* a start does not survey a table that is new to a pattern */
        resync_request_for(core, route, reason);
        route->resync.pending.repeats = route->resync.pending.repeats || loses_late_passes;
    }
    if (position_is_known(&saved->furthest))
        refill_shared_keys(core, count);
    free(is_known);
}
