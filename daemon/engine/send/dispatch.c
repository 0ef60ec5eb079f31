#include "engine/send/dispatch.h"

#include "base/clock.h"
#include "base/per_row.h"
#include "base/wait.h"
#include "engine/send/delivery.h"

enum { MOST_REREADS = 2 << 20, MOST_FAILED = 1 << 20, BACKLOG_SHARE = 16 };
enum { CACHE_NAP_MS = 1, LEDGER_NAP_MS = 10, RELEASES_AT_ONCE = 16384 };

void dispatch_free(struct dispatch *dispatch)
{
    ledger_free(&dispatch->ledger);
    buf_free(&dispatch->rereads);
    rounds_free(&dispatch->rounds);
}

/* A key that joins an overdue round is deleted like the rest of it. */
static void queue_query(struct dispatch *dispatch, const struct effect *routed)
{
    const struct rule *rule = dispatch->routes->at[routed->origin].rule;
    struct effect effect = *routed, removal = effect_as_delete(routed);
    if (!rule)
        return;
    effect.origin = removal.origin = rule->index;
    struct round *waiting = &rounds_of(&dispatch->rounds, rule->index)->waiting;
    if (rounds_add(&dispatch->rounds, waiting, &effect) && waiting->overdue && effect.op == EFFECT_QUERY)
        dispatch_answer(dispatch, &removal);
}

static bool is_query(const struct effect *effect)
{
    return effect->op == EFFECT_QUERY || effect->op == EFFECT_LOOKUP;
}

static bool is_settled(const struct dispatch *dispatch)
{
    return dispatch->timeline->settled >= dispatch->timeline->sequence;
}

static bool cannot_reread(const struct dispatch *dispatch, const struct effect *effect)
{
    return is_query(effect) ? rounds_are_full(&dispatch->rounds)
                            : effect->op == EFFECT_REREAD && dispatch->rereads.size > MOST_REREADS;
}

static bool in_backlog(const struct dispatch *dispatch)
{
    return !coordinate_before(dispatch->backlog_end, dispatch->routes->position->at);
}

/* Whether a COMMIT may be waiting for this group. */
static bool must_hurry(const struct dispatch *dispatch)
{
    return dispatch->config->sync && !in_backlog(dispatch);
}

/* A backlog is all settled one window after the attach, so waiting for that soon beats sending it twice. */
static bool ledger_is_full(const struct dispatch *dispatch, const struct effect *effect)
{
    const struct ledger *ledger = &dispatch->ledger;
    size_t cap = (size_t)dispatch->config->ledger_memory / (in_backlog(dispatch) ? BACKLOG_SHARE : 1);
    return ledger->count > 0 && ledger->bytes + ledger_cost(ledger, effect) > cap;
}

/* The entry no longer shields its key from older reads, so those that are under way may only delete. */
static void drop_oldest(struct dispatch *dispatch)
{
    struct routes *routes = dispatch->routes;
    struct ledger_entry entry;
    ledger_oldest(&dispatch->ledger, &entry);
    routes->at[entry.effect.origin].epoch = ++routes->epoch;
    if (route_is_outbox(&routes->at[entry.effect.origin]))
        dispatch->owes_replay = true;
    else
        routes_owe(routes, entry.effect.origin,
                   must_hurry(dispatch) ? "the ledger filled up, and with sync a commit cannot wait for it"
                                        : "the ledger filled up while the fence was stuck");
    ledger_remove_oldest(&dispatch->ledger);
}

static void forgo_read(struct dispatch *dispatch, struct effect *effect)
{
    if (effect->op == EFFECT_LOOKUP)
        routes_owe(dispatch->routes, effect->origin, "too many lookups were waiting, and with sync a commit cannot");
    route_owe_prefill(&dispatch->routes->at[effect->origin]);
    *effect = effect->op == EFFECT_LOOKUP ? (struct effect){0} : effect_as_delete(effect);
}

static void wait_for_room(struct dispatch *dispatch, uint32_t target, bool in_ledger)
{
    wait_ms(in_ledger ? LEDGER_NAP_MS : CACHE_NAP_MS);
    if (!dispatch->abandon)
        delivery_serve(dispatch, target, clock_ms());
}

/* May turn the effect into a delete, or into nothing, which has no key. */
static bool make_room(struct dispatch *dispatch, uint32_t target, struct effect *effect)
{
    for (;;) {
        bool full = !is_settled(dispatch) && ledger_is_full(dispatch, effect);
        bool reads_lag = (is_settled(dispatch) || is_query(effect)) && cannot_reread(dispatch, effect);
        if (!full && !reads_lag && !dispatch_congested(dispatch, target))
            return true;
        if (dispatch->abandon)
            return false;
        if (full && (must_hurry(dispatch) || timeline_stuck(dispatch->timeline, clock_ms(), NULL)))
            drop_oldest(dispatch);
        else if (reads_lag && must_hurry(dispatch))
            forgo_read(dispatch, effect);
        else
            wait_for_room(dispatch, target, full);
    }
}

/* With `sync` the key cannot keep its old value until the read, nor get it back from an earlier one. */
static void begin_query(struct dispatch *dispatch, uint32_t target, const struct effect *effect)
{
    struct effect removal = effect_as_delete(effect);
    queue_query(dispatch, effect);
    if (!dispatch->config->sync || effect->op == EFFECT_LOOKUP)
        return;
    rounds_of(&dispatch->rounds, dispatch->routes->at[effect->origin].rule->index)->waiting.overdue = true;
    delivery_send(dispatch, target, &removal);
}

static void first_pass(struct dispatch *dispatch, uint32_t target, const struct effect *effect, int64_t now_ms)
{
    dispatch->first_passes++;
    if (is_query(effect))
        begin_query(dispatch, target, effect);
    else
        delivery_send(dispatch, target, effect);
    if (is_settled(dispatch)) {
        ledger_remove(&dispatch->ledger, target, effect->key);
        delivery_queue_reread(dispatch, effect);
    } else {
        ledger_put(&dispatch->ledger, &(struct ledger_entry){dispatch->timeline->sequence, now_ms, target, *effect});
    }
}

/* When one rule deletes a key that another prefills, the other reads it again. */
static void pass_to_heir(const struct routes *routes, struct effect *effect)
{
    const struct column_list *heirs = &routes->at[effect->origin].heirs;
    for (size_t i = 0; effect->op == EFFECT_DELETE && i < heirs->count; i++) {
        const struct pattern *pattern = routes->at[heirs->at[i]].pattern;
        if (pattern && routes->at[heirs->at[i]].rule && !routes->at[heirs->at[i]].is_held &&
            pattern_covers(pattern, effect->key))
            *effect = (struct effect){.op = EFFECT_REREAD, .origin = heirs->at[i], .key = effect->key};
    }
}

/* While a key's own server is down, a client may well fall back to another, so the key is deleted on all the rest. */
static bool aim(const struct routes *routes, uint32_t index, struct effect *effect, uint32_t *home)
{
    struct cache_spot spot = routes->targets[index].spot;
    if (!spot.setup->placement || !cache_key_fits(spot.setup->config, effect->key))
        return spot.server == 0 || !spot.setup->placement;
    if (spot.server == 0) /* a pool's targets lie together, in order */
        *home = index + (uint32_t)cache_home(spot, effect->key);
    if (index != *home)
        *effect = effect_as_delete(effect);
    return index == *home || !routes->targets[*home].cache->up;
}

/* Makes the effect what the route is to have, or returns false if it is not for the route. */
static bool route_effect(struct routes *routes, uint32_t route, struct effect *effect, uint32_t *home)
{
    effect->origin = route;
    pass_to_heir(routes, effect);
    return effect->op == EFFECT_LOOKUP ||
           (aim(routes, routes->at[route].target, effect, home) && routes_admit(routes, effect->origin, effect->key));
}

static void note_arrival(struct arrivals *arrivals, uint64_t sequence)
{
    arrivals->first_us = arrivals->count ? arrivals->first_us : clock_us();
    arrivals->count += arrivals->last_sequence != sequence;
    arrivals->last_sequence = sequence;
}

PER_ROW bool dispatch_effects(struct dispatch *dispatch, struct slice effects)
{
    struct routes *routes = dispatch->routes;
    int64_t now_ms = clock_coarse_ms();
    if (effects.size > 0)
        note_arrival(&dispatch->arrivals, dispatch->timeline->sequence);
    for (struct effect effect; effect_next(&effects, &effect);) {
        struct span span = routes->spans[effect.origin];
        for (uint32_t route = span.first, home = 0; route < span.end; route++) {
            uint32_t target = routes->at[route].target;
            struct effect routed = effect;
            if (!route_effect(routes, route, &routed, &home))
                continue;
            if (!make_room(dispatch, target, &routed))
                return false;
            if (routed.key.data)
                first_pass(dispatch, target, &routed, now_ms);
        }
    }
    return true;
}

void dispatch_answer(struct dispatch *dispatch, const struct effect *answer)
{
    struct span span = dispatch->routes->spans[answer->origin];
    for (uint32_t route = span.first, home = 0; route < span.end; route++) {
        struct effect routed = *answer;
        if (route_effect(dispatch->routes, route, &routed, &home)) {
            delivery_send(dispatch, dispatch->routes->at[route].target, &routed);
            delivery_queue_reread(dispatch, &routed);
        }
    }
}

/* An entry in the ledger may be older than the change, so it is replaced, or its second pass would undo this. */
void dispatch_computed(struct dispatch *dispatch, const struct effect *effect)
{
    struct span span = dispatch->routes->spans[effect->origin];
    for (uint32_t route = span.first, home = 0; route < span.end; route++) {
        uint32_t target = dispatch->routes->at[route].target;
        struct effect routed = *effect;
        if (!route_effect(dispatch->routes, route, &routed, &home))
            continue;
        if (ledger_find(&dispatch->ledger, target, routed.key, &(struct ledger_entry){0})) {
            first_pass(dispatch, target, &routed, clock_coarse_ms());
        } else {
            delivery_send(dispatch, target, &routed);
            delivery_queue_reread(dispatch, &routed);
        }
    }
}

void dispatch_retry(struct dispatch *dispatch, const struct effect *query)
{
    struct round *failed = &rounds_of(&dispatch->rounds, query->origin)->failed;
    struct span span = dispatch->routes->spans[query->origin];
    if (failed->keys.size < MOST_FAILED)
        rounds_add(&dispatch->rounds, failed, query);
    for (uint32_t i = span.first; failed->keys.size >= MOST_FAILED && i < span.end; i++)
        route_owe_prefill(&dispatch->routes->at[i]);
}

void dispatch_announce(struct dispatch *dispatch, uint32_t index)
{
    const struct route *route = &dispatch->routes->at[index];
    const struct pattern *pattern = route->pattern->holder ? route->pattern->holder : route->pattern;
    if (dispatch->routes->targets[route->target].cache->config->publish)
        delivery_send(dispatch, route->target, &(struct effect){EFFECT_RESYNC, index, .key = slice_of(pattern->text)});
}

void dispatch_read(struct dispatch *dispatch, const struct effect *effect)
{
    uint32_t index = dispatch->routes->at[effect->origin].target;
    struct ledger_entry newer;
    const struct route *route = &dispatch->routes->at[effect->origin];
    struct effect other = effect_as_delete(effect);
    if ((route->pattern && pattern_disowns(route->pattern, effect->key)) ||
        !routes_admit(dispatch->routes, effect->origin, effect->key) ||
        ledger_find(&dispatch->ledger, index, effect->key, &newer))
        return;
    delivery_send(dispatch, index, effect->op == EFFECT_QUERY ? &other : effect);
    if (effect->op == EFFECT_QUERY && route->rule)
        dispatch_retry(dispatch,
                       &(struct effect){EFFECT_QUERY, route->rule->index, .key = effect->key, .value = effect->value});
}

/* The key expires when its first pass said. */
static void second_pass(struct dispatch *dispatch, const struct ledger_entry *entry, int64_t now_ms)
{
    struct effect effect = entry->effect;
    int64_t left = effect.ttl - (now_ms - entry->sent_ms) / 1000;
    if (effect.ttl && left <= 0)
        effect = effect_as_delete(&effect);
    else if (effect.ttl)
        effect.ttl = (uint32_t)left;
    if (effect.op == EFFECT_SET && route_is_outbox(&dispatch->routes->at[effect.origin]))
        effect.op = EFFECT_REPLACE; /* the application may have deleted the key since, and nothing would do so again */
    dispatch->second_passes++;
    delivery_send(dispatch, entry->target, &effect);
}

static void release(struct dispatch *dispatch, int64_t now_ms)
{
    uint64_t released = dispatch->timeline->settled;
    struct ledger_entry entry;
    for (size_t count = 0; ledger_oldest(&dispatch->ledger, &entry) && entry.sequence <= released; count++) {
        if (count == RELEASES_AT_ONCE || dispatch_congested(dispatch, entry.target) ||
            cannot_reread(dispatch, &entry.effect)) {
            released = entry.sequence - 1;
            break;
        }
        if (is_query(&entry.effect))
            queue_query(dispatch, &entry.effect);
        else if (dispatch->config->fill_window_ms > 0)
            second_pass(dispatch, &entry, now_ms);
        delivery_queue_reread(dispatch, &entry.effect);
        ledger_remove_oldest(&dispatch->ledger);
    }
    dispatch->released =
        dispatch->open_sequence && dispatch->open_sequence <= released ? dispatch->open_sequence - 1 : released;
}

static void advance_clean(struct target *target, uint64_t released)
{
    if (target->cache->acknowledged < target->next_clean_at)
        return;
    target->clean = target->cache->acknowledged == target->cache->sent ? released : target->next_clean;
    target->next_clean = released;
    target->next_clean_at = target->cache->sent;
}

void dispatch_tend(struct dispatch *dispatch, int64_t now_ms)
{
    for (uint32_t i = 0; i < dispatch->routes->target_count; i++)
        delivery_serve(dispatch, i, now_ms);
    release(dispatch, now_ms);
    for (size_t i = 0; i < dispatch->routes->target_count; i++)
        advance_clean(&dispatch->routes->targets[i], dispatch->released);
}

bool dispatch_flush(struct dispatch *dispatch)
{
    bool busy = dispatch->released < dispatch->timeline->settled || dispatch->rounds.waiting_size > 0;
    for (size_t i = 0; i < dispatch->routes->target_count; i++) {
        struct cache *cache = dispatch->routes->targets[i].cache;
        cache->driver->flush(cache);
        busy = busy || (cache_is_alive(cache) && cache->acknowledged < cache->sent);
    }
    return busy;
}
