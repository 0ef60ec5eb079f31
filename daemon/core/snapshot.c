#include "core/snapshot.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cache/prefix/tracker.h"
#include "core/claims.h"
#include "core/pass_logs.h"
#include "core/progress.h"
#include "core/queries.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/warmup.h"
#include "core/writes.h"

static bool needs_prefill(const struct core *core, const struct route *route, bool is_immediate)
{
    const struct prefill *prefill = &route->prefill;
    uint64_t last_write = prefill->has_begun ? core->last_ticket : route->resync.done_ticket;
    return route_is_prefilled(route) &&
           (prefill->is_pending || prefill->was_dropped || warmup_needs_saving(route) || warmup_is_slow(core, route) ||
            (is_immediate && (!writes_done(route, last_write) || warmup_oldest_ticket(route) != NO_TICKET)));
}

static uint64_t flags_of(const struct core *core, const struct route *route, bool is_immediate)
{
    if (route_is_outbox(route))
        return route->has_gap ? SAVED_GAP : 0;
    bool is_unfinished =
        route->unreached || (is_immediate && route->resync.count > 0 && !writes_done(route, route->resync.done_ticket));
    bool needs_resync = route_needs_resync(route) || is_unfinished;
    bool keeps_values = (needs_resync || resync_needs_repeat(route)) && !is_unfinished && resync_keeps_values(route);
    bool empties = route->resync.pending.empties || route->resync.running.empties;
    return (keeps_values ? SAVED_KEEPS_VALUES : 0) | (empties ? SAVED_EMPTIED : 0) |
           (!route->rule || rule_writes(route->rule) ? SAVED_STORES : 0) | (route->has_gap ? SAVED_GAP : 0) |
           (route->colon_keys.is_incomplete ? SAVED_MET_COLON : 0) | (needs_resync ? SAVED_RESYNC_PENDING : 0) |
           (needs_prefill(core, route, is_immediate) ? SAVED_PREFILL_PENDING : 0) |
           (route->prefill.has_begun ? SAVED_PREFILL_BEGUN : 0) | (resync_needs_repeat(route) ? SAVED_REPEAT : 0);
}

/* The cause of a pending resync may lie before the checkpoint, so a start could not tell its age from the binlog. */
static uint64_t stale_since_ms(const struct core *core, const struct route *route, bool is_immediate)
{
    int64_t since_ms = earlier(route->resync.pending.since_ms, route->resync.running.since_ms);
    since_ms = earlier(since_ms, route->prefill.since_ms);
    if (is_immediate) /* after a jump, the resync also stands in for the work that is under way */
        since_ms = earlier(since_ms, writes_since_ms(route));
    if (is_immediate && route->rule) {
        const struct rule_state *rule = &core->rules[route->rule->index];
        since_ms = earlier(since_ms, earlier(rounds_since_ms(rule->queries), rounds_since_ms(rule->lookups)));
    }
    return since_ms == NOT_STALE ? 0 : (uint64_t)(core->unix_ms - (core->now_ms - since_ms));
}

static const char *granted_shapes(const struct route_claim *claim)
{
    if (claim->state == CLAIM_GRANTED)
        return NULL;
    return claim->granted ? claim->granted->shapes : "";
}

/* A held route is left out, so that its rule is new to the next start too. */
static void add_route(const struct core *core, struct route *route, bool is_immediate, struct checkpoint *checkpoint)
{
    const struct pattern *pattern = route->pattern;
    uint64_t flags = flags_of(core, route, is_immediate);
    bool is_needed = route->rule || flags & (SAVED_GAP | SAVED_RESYNC_PENDING | SAVED_REPEAT);
    if (route->state == ROUTE_HELD || !(route_is_outbox(route) || (pattern && is_needed)))
        return;
    *APPEND(checkpoint->routes, checkpoint->route_count) = (struct saved_route){
        .target = route->target->name,
        .fingerprint = route_fingerprint(route),
        .template = pattern ? pattern->text : "",
        .shapes = pattern ? pattern->shapes : "",
        .owns = pattern && pattern->owns ? pattern->owns_text : "",
        .flags = flags,
        .stale_since_ms = stale_since_ms(core, route, is_immediate),
        .granted_shapes = granted_shapes(&route->claim),
        .cursor = buf_text(&route->prefill.cursor),
        .colon_keys = route->colon_keys.count ? buf_text(&route->colon_keys.text) : NULL,
    };
}

static void add_target(const struct target *target, struct checkpoint *checkpoint)
{
    struct buf *record = &target->cache->prefix_record;
    *APPEND(checkpoint->targets, checkpoint->target_count) =
        (struct saved_target){target->name, target->identity, record->size ? buf_text(record) : NULL};
}

/* Outbox entries that were dropped count as acknowledged, and only a replay can send them. */
static void add_positions(const struct core *core, const struct position *position, struct checkpoint *checkpoint)
{
    const struct timeline *timeline = &core->timeline;
    const struct position *applied = timeline_is_replaying(timeline) ? &timeline->replay_end : &core->progress.applied;
    const struct position *late = &core->progress.late;
    position_copy(&checkpoint->position, position);
    if (!core->needs_replay && position_covers(applied, position) && !position_covers(position, applied))
        position_copy(&checkpoint->applied, applied);
    if (late_pass_delay_ms(core->config) && position_is_known(late) && !position_covers(late, position))
        position_copy(&checkpoint->late, late);
}

/* A stop is not clean while the work of a run that crashed has yet to be done again. */
static void add_furthest(const struct core *core, struct checkpoint *checkpoint)
{
    const struct position *crashed_at = &core->progress.crashed_at, *position = &core->timeline.position;
    if (position_is_known(crashed_at))
        position_copy(&checkpoint->furthest, position_covers(position, crashed_at) ? position : crashed_at);
    else if (!core->progress.is_last)
        position_copy(&checkpoint->furthest, position);
}

void snapshot_format(struct core *core, const struct position *position, bool is_immediate, struct buf *out)
{
    struct checkpoint checkpoint = {0};
    add_positions(core, position, &checkpoint);
    add_furthest(core, &checkpoint);
    core->actions.describe_source(core->actions.context, &checkpoint);
    for (size_t i = 0; i < core->target_count; i++)
        add_target(&core->targets[i], &checkpoint);
    FOR_EACH_ROUTE (route, core)
        add_route(core, route, is_immediate, &checkpoint);
    checkpoint_format(&checkpoint, out);
    checkpoint_free(&checkpoint);
}

static void restore_target(struct target *target, const struct saved_target *saved)
{
    if (!target)
        return;
    target->identity = saved->identity;
    if (saved->prefixes && target->cache->prefixes)
        prefix_tracker_restore(target->cache->prefixes, saved->prefixes);
}

static void restore_colon_keys(struct route *route, const struct saved_route *saved)
{
    if (saved->colon_keys)
        colon_keys_load(&route->colon_keys, saved->colon_keys);
}

static void restore_lag(const struct core *core, struct route *route, uint64_t stale_since_ms)
{
    int64_t age_ms = stale_since_ms < (uint64_t)core->unix_ms ? core->unix_ms - (int64_t)stale_since_ms : 0;
    if (route_needs_resync(route))
        route->resync.pending.since_ms = core->now_ms - age_ms;
    else if (route->prefill.is_urgent)
        route->prefill.since_ms = core->now_ms - age_ms;
}

static void restore_route(struct core *core, struct route *route, const struct saved_route *saved)
{
    struct prefill *prefill = &route->prefill;
    route->has_gap = saved->flags & SAVED_GAP;
    if (route_is_outbox(route))
        return;
    route->pattern = checkpoint_pattern(saved);
    if (saved->granted_shapes)
        route->claim = (struct route_claim){CLAIM_PENDING, checkpoint_granted_pattern(saved)};
    route->colon_keys.is_incomplete = saved->flags & SAVED_MET_COLON;
    restore_colon_keys(route, saved);
    route->knows_old_rows = !(saved->flags & SAVED_RESYNC_PENDING);
    prefill->is_pending = saved->flags & SAVED_PREFILL_PENDING;
    prefill->has_begun = saved->flags & SAVED_PREFILL_BEGUN;
    prefill->is_urgent = prefill->is_pending || prefill->has_begun;
    bool keeps_values = saved->flags & SAVED_KEEPS_VALUES;
    enum resync_reason reason = keeps_values ? RESYNC_CASCADED_DELETE : RESYNC_STILL_PENDING;
    /* A repeat may have deleted keys that it had yet to read again. That is rare, so readiness does not wait. */
    prefill->is_pending =
        prefill->is_pending || (saved->flags & SAVED_REPEAT && !(saved->flags & SAVED_RESYNC_PENDING) &&
                                !keeps_values && route_is_prefilled(route));
    buf_add_text(&prefill->cursor, saved->cursor);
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
        restore_colon_keys(routes_add_retired(core, target, pattern, RESYNC_RULE_REMOVED), saved);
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
    progress->is_recovering = late_pass_delay_ms(core->config) && position_is_known(&saved->late);
    position_copy(&progress->late, progress->is_recovering ? &saved->late : &saved->position);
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
