#include "core/to_checkpoint.h"

#include "base/alloc.h"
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
static void add_positions(const struct core *core, const struct position *position, bool is_immediate,
                          struct checkpoint *checkpoint)
{
    const struct timeline *timeline = &core->timeline;
    const struct position *applied = timeline_is_replaying(timeline) ? &timeline->replay_end : &core->progress.applied;
    const struct position *late = is_immediate ? &core->progress.late : &core->progress.late_sent;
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

void to_checkpoint(struct core *core, const struct position *position, bool is_immediate, struct buf *out)
{
    struct checkpoint checkpoint = {0};
    add_positions(core, position, is_immediate, &checkpoint);
    add_furthest(core, &checkpoint);
    core->actions.describe_source(core->actions.context, &checkpoint);
    for (size_t i = 0; i < core->target_count; i++)
        add_target(&core->targets[i], &checkpoint);
    FOR_EACH_ROUTE (route, core)
        add_route(core, route, is_immediate, &checkpoint);
    checkpoint_format(&checkpoint, out);
    checkpoint_free(&checkpoint);
}
