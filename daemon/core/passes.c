#include "core/passes.h"

#include "base/per_row.h"
#include "core/activity.h"
#include "core/expansions.h"
#include "core/pass_logs.h"
#include "core/queries.h"
#include "core/routes.h"
#include "core/vouched.h"
#include "core/warmup.h"
#include "core/writes.h"
#include "rules/partial_key.h"

enum { BACKLOG_SHARE = 16, TRANSACTION_SHARE = 8, RELEASES_PER_TICK = 16384, MAX_QUEUED_RELEASES = 256 << 10 };

/* Moves a key that has had its first pass from the ledger's care to its route's log. */
static void spill_entry(struct core *core, const struct ledger_entry *entry)
{
    struct route *route = core->routes[entry->route.index];
    route->unshielded = entry->sequence > route->unshielded ? entry->sequence : route->unshielded;
    pass_logs_add_second(core, route, &entry->effect, entry->sequence);
}

static void spill_oldest(struct core *core)
{
    struct ledger_entry oldest;
    ledger_oldest(&core->ledger, &oldest);
    spill_entry(core, &oldest);
    ledger_remove_oldest(&core->ledger);
}

static size_t growth_of(const struct ticket_table *table)
{
    return ticket_table_bytes(table) > TICKET_TABLE_BASE ? ticket_table_bytes(table) : 0;
}

/* Ticket tables that have grown take their room from the ledger. */
static size_t ledger_limit(const struct core *core)
{
    return (size_t)core->config->ledger_memory - growth_of(&core->logged[LOG_SECOND]) -
           growth_of(&core->logged[LOG_LATE]) - growth_of(&core->recovered) - growth_of(&core->cold);
}

/*
 * A full ledger gives up its oldest entries, which need its shield least. A backlog gets only a share of it: all of a
 * backlog is visible already, and most would only pass through. So does one transaction, as keeping a million keys in
 * the ledger takes a second, for which later commits would wait.
 */
static void keep_for_second_pass(struct core *core, const struct ledger_entry *entry)
{
    struct ledger *ledger = &core->ledger;
    struct ledger_use *use = &core->ledger_use;
    bool in_backlog = timeline_in_backlog(&core->timeline);
    size_t cap = in_backlog ? (size_t)core->config->ledger_memory / BACKLOG_SHARE : ledger_limit(core);
    if (use->sequence != entry->sequence)
        *use = (struct ledger_use){entry->sequence, .is_bypassed = use->is_bypassed && in_backlog};
    use->bytes += effect_size(&entry->effect);
    use->is_bypassed = use->is_bypassed || use->bytes > (size_t)core->config->ledger_memory / TRANSACTION_SHARE;
    while (ledger->count > 0 && (use->is_bypassed || ledger->bytes + ledger_cost(ledger, &entry->effect) > cap)) {
        use->is_bypassed = use->is_bypassed || in_backlog;
        spill_oldest(core);
    }
    if (use->is_bypassed)
        spill_entry(core, entry);
    else
        ledger_put(ledger, entry);
}

/* What follows a key's last write: a read if its value is not known, and otherwise the late pass. */
static void finish(struct core *core, struct route *route, const struct effect *effect)
{
    if (effect->op == EFFECT_REREAD)
        warmup_add(core, route, effect, false);
    else if ((effect->op != EFFECT_QUERY && effect->op != EFFECT_LOOKUP) || effect_is_partial(effect))
        pass_logs_add_late(core, route, effect);
}

static void send_pass(struct core *core, struct route *route, const struct effect *effect, int64_t since_ms,
                      bool is_final)
{
    if (effect->op == EFFECT_QUERY || effect->op == EFFECT_LOOKUP)
        queries_add(core, effect, since_ms, is_final);
    else if (effect->op == EFFECT_REREAD)
        writes_delete(core, route, effect, since_ms);
    else
        writes_put(core, route, effect, since_ms, is_final);
}

static void send_first_pass(struct core *core, struct route *route, const struct effect *effect, int64_t since_ms,
                            bool is_final)
{
    if (activity_samples(core, route, effect))
        writes_put_sampled(core, route, effect, since_ms);
    else
        send_pass(core, route, effect, since_ms, is_final);
}

/* After a restart, a cache that outlived the daemon is not sent again what it had acknowledged. */
static void first_pass(struct core *core, struct route *route, const struct effect *effect)
{
    const struct timeline *timeline = &core->timeline;
    bool is_settled = timeline_is_settled(timeline);
    core->totals.first_passes++;
    if (core->config->sync && effect_is_partial(effect) && !is_settled)
        expansions_expand_now(core, effect);
    if (effect->op == EFFECT_QUERY)
        writes_note_change(core, route->target, effect->key);
    if (!timeline_is_replaying(timeline) || !route->target->can->outlives_daemon)
        send_first_pass(core, route, effect, core_since_ms(core), is_settled);
    else
        route->unsent = timeline->sequence;
    if (is_settled) {
        ledger_remove(&core->ledger, route->target->index, effect->key);
        finish(core, route, effect);
    } else {
        keep_for_second_pass(
            core, &(struct ledger_entry){timeline->sequence, core->now_ms, route->target->index, route->id, *effect});
    }
}

static bool any_cache_is_alive(const struct core *core)
{
    for (size_t i = 0; i < core->target_count; i++)
        if (cache_is_alive(core->targets[i].cache))
            return true;
    return false;
}

/*
 * The stream waits for a cache only if no other route could go on, or in a backlog for a server so fast that queueing
 * would only add work.
 */
static bool must_pause(const struct core *core, const struct rule_state *rule)
{
    FOR_ROUTES_OF (route, core, rule)
        if (!writes_have_room(route) && (core->live_route_count == 1 || !any_cache_is_alive(core) ||
                                         (timeline_in_backlog(&core->timeline) && target_is_fast(route->target))))
            return true;
    return false;
}

/* A lookup has no server of its own, so the rule's first route keeps it. */
PER_ROW struct slice core_submit(struct core *core, struct slice effects)
{
    struct effect effect;
    for (struct slice rest = effects; effect_next(&rest, &effect); effects = rest) {
        const struct rule_state *rule = &core->rules[effect.rule.index];
        size_t home = 0;
        if (must_pause(core, rule))
            break;
        if (queries_is_needless(core, &effect, core->timeline.sequence))
            continue;
        FOR_ROUTES_OF (route, core, rule) {
            struct effect aimed = effect;
            struct route *taker = effect.op == EFFECT_LOOKUP ? route : routes_aim(core, route, &aimed, &home);
            if (taker) {
                activity_note_change(core, route);
                first_pass(core, taker, &aimed);
            }
            if (effect.op == EFFECT_LOOKUP)
                break;
        }
    }
    return effects;
}

/* Where no client fills keys, the first read is enough once it has ended, and is known to have seen the commit. */
static bool needs_second_read(const struct core *core, const struct route *route, const struct ledger_entry *entry)
{
    return route_has_late_fills(route) || queries_have_round_from(&core->rules[route->rule->index], entry->sent_ms);
}

/* A queue that is far behind would delete a value, so that is compared. */
static void second_pass(struct core *core, struct route *route, const struct ledger_entry *entry)
{
    struct effect effect = entry->effect;
    if (effect_has_value(&effect) && route->rule && writes_drop_values(core, route)) {
        pass_logs_add_second(core, route, &effect, entry->sequence);
        return;
    }
    effect = effect_after(&effect, core->now_ms - entry->sent_ms);
    if (effect.op == EFFECT_SET && route_is_outbox(route))
        effect.op = EFFECT_REPLACE; /* the application may have deleted the key since, and nothing would do so again */
    bool is_read = effect.op == EFFECT_QUERY || effect.op == EFFECT_LOOKUP;
    bool is_sent = passes_sends_second(core, route, entry->sequence);
    if (is_read && (is_sent || needs_second_read(core, route, entry))) {
        queries_add_second(core, &effect, entry->sequence);
    } else if (is_sent) {
        core->totals.second_passes++;
        send_pass(core, route, &effect, NOT_STALE, true);
    }
    finish(core, route, &effect);
}

void passes_tick(struct core *core)
{
    const struct timeline *timeline = &core->timeline;
    uint64_t released = timeline->settled;
    struct ledger_entry entry;
    for (size_t count = 0; ledger_oldest(&core->ledger, &entry) && entry.sequence <= released; count++) {
        struct route *route = core->routes[entry.route.index];
        if (count == RELEASES_PER_TICK || (writes_queued_bytes(route) > MAX_QUEUED_RELEASES &&
                                           target_is_fast(route->target) && route->writes.queue.spill.count == 0)) {
            released = entry.sequence - 1;
            break;
        }
        if (!queries_is_needless(core, &entry.effect, entry.sequence))
            second_pass(core, route, &entry);
        ledger_remove_oldest(&core->ledger);
    }
    core->released = timeline->is_open && timeline->sequence <= released ? timeline->sequence - 1 : released;
}

uint64_t passes_released(const struct core *core, const struct route *route)
{
    const struct pass_log *log = &route->logs[LOG_SECOND];
    bool is_behind = log->oldest_ticket != NO_TICKET && (uint64_t)log->oldest_due <= core->released;
    return is_behind ? (uint64_t)log->oldest_due - 1 : core->released;
}

void passes_send_answer(struct core *core, const struct effect *answer, int64_t since_ms, bool is_final)
{
    size_t home = 0;
    FOR_ROUTES_OF (route, core, &core->rules[answer->rule.index]) {
        struct effect aimed = *answer;
        struct route *taker = routes_aim(core, route, &aimed, &home);
        if (!taker)
            continue;
        warmup_forget_failure(taker, aimed.key);
        (since_ms == NOT_STALE ? send_pass : send_first_pass)(core, taker, &aimed, since_ms, is_final);
        if (is_final || aimed.op == EFFECT_REREAD)
            finish(core, taker, &aimed);
    }
}

void passes_delete_query_key(struct core *core, const struct effect *effect, int64_t since_ms, enum next_read next)
{
    size_t home = 0;
    FOR_ROUTES_OF (route, core, &core->rules[effect->rule.index]) {
        struct effect aimed = *effect;
        struct route *taker = routes_aim(core, route, &aimed, &home);
        if (taker)
            writes_delete(core, taker, &aimed, since_ms);
        if (taker && aimed.op != EFFECT_DELETE && next == READ_AFTER_FAILURE)
            warmup_retry(core, taker, &aimed, false);
        else if (taker && aimed.op != EFFECT_DELETE && next == READ_WHEN_THERE_IS_TIME)
            warmup_add(core, taker, &aimed, false);
    }
}

static bool is_being_read(const struct route *route)
{
    return rule_stores(route->rule) && (route->resync.sweep || route->warmup.task || route->prefill.has_begun);
}

/*
 * The ledger has the lookup, but not its keys. So a key needs an entry of its own while a SELECT is running that may
 * have missed the change. And a row rule's entry may be older than the change, so it is replaced, or its second pass
 * would undo this.
 */
void passes_shield_found(struct core *core, const struct effect *found, bool is_first_pass)
{
    const struct rule_state *rule = &core->rules[found->rule.index];
    size_t home = 0;
    FOR_ROUTES_OF (route, core, rule) {
        struct effect aimed = *found;
        bool is_exposed = is_first_pass && is_being_read(route);
        struct route *taker =
            is_exposed || rule->rule->config->kind == RULE_ROW ? routes_aim(core, route, &aimed, &home) : NULL;
        if (taker && (is_exposed || passes_ledger_has(core, taker, aimed.key)))
            keep_for_second_pass(core, &(struct ledger_entry){core->timeline.sequence, core->now_ms,
                                                              taker->target->index, taker->id, aimed});
    }
}

static bool is_outdated(const struct core *core, struct batch_context *batch, const struct route *route)
{
    if (batch->judged != route)
        batch->is_outdated = batch->began_ms != INT64_MAX &&
                             (passes_read_is_late(core, batch->began_ms) ||
                              batch->began_ms <= timeline_visible_ms(&core->timeline, route->unshielded));
    batch->judged = route;
    return batch->is_outdated;
}

/*
 * The entry's first pass may still be under way, or be among the writes that were lost. So if the key counts as stale,
 * that pass is sent again in place of the read's result.
 */
static void leave_to_ledger(struct core *core, const struct ledger_entry *entry, int64_t since_ms)
{
    struct route *route = core->routes[entry->route.index];
    route->unsent = core->timeline.sequence;
    if (since_ms != NOT_STALE && !route_is_outbox(route))
        send_pass(core, route, &entry->effect, since_ms, false);
}

bool passes_send_read(struct core *core, struct batch_context *batch, struct route *route, const struct effect *effect)
{
    const struct task *task = batch->task;
    struct ledger_entry newer;
    struct effect removal = effect_as_delete(effect);
    if ((route->pattern && pattern_disowns(route->pattern, effect->key)) || !route_admit(core, route, effect->key))
        return false;
    if (ledger_find(&core->ledger, route->target->index, effect->key, &newer)) {
        leave_to_ledger(core, &newer, batch->since_ms);
        return false;
    }
    if (effect->op == EFFECT_QUERY || is_outdated(core, batch, route) ||
        expansions_missed(core, route->rule, effect->key, task, batch->began_ms)) {
        writes_put(core, route, &removal, batch->since_ms, false);
        if (effect->op == EFFECT_QUERY || task->read.kind == READ_KEYS)
            warmup_retry(core, route, effect->op == EFFECT_QUERY ? effect : &removal,
                         task->read.kind != READ_KEYS || task->had_late_pass);
        else
            warmup_add(core, route, &removal, true);
        return false;
    }
    if (route->epoch >
        task->read.epoch) { /* a resync or a prefill follows the new definition, and brings the key back */
        effect = &removal;
        route->prefill.was_dropped = true;
    }
    writes_put(core, route, effect, batch->since_ms, true);
    vouched_add_value(core, route, effect);
    expansions_note_value(core, route->rule, effect->key);
    if (task->read.kind == READ_KEYS && !task->had_late_pass)
        pass_logs_add_late(core, route, effect);
    return effect_has_value(effect);
}
