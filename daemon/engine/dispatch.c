#include "engine/dispatch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"

enum { BUSY_BACKLOG = 1 << 20, MOST_REREADS = 2 << 20, BACKLOG_SHARE = 16 };
enum { SHORTEST_OVERTAKING_MS = 1000, CACHE_NAP_MS = 4, LEDGER_NAP_MS = 10, RELEASES_AT_ONCE = 16384 };

void dispatch_free(struct dispatch *dispatch)
{
    ledger_free(&dispatch->ledger);
    buf_free(&dispatch->rereads);
}

static bool is_alive(const struct cache *cache)
{
    return cache->up || cache->partly_up;
}

static bool any_up(const struct routes *routes)
{
    for (size_t i = 0; i < routes->target_count; i++)
        if (is_alive(routes->targets[i].cache))
            return true;
    return false;
}

/* A server that is down holds up no other. With no other, waiting for it costs less than a resync. */
bool dispatch_congested(const struct dispatch *dispatch, uint32_t target)
{
    const struct cache *cache = dispatch->routes->targets[target].cache;
    return cache->backlog_size > BUSY_BACKLOG && (is_alive(cache) || !any_up(dispatch->routes));
}

static void owe_from_scratch(struct routes *routes, uint32_t route, const char *cause)
{
    route_reset_prefill(&routes->at[route]);
    routes_owe(routes, route, cause);
}

/* The target never got, or no longer holds, some of what it was sent. */
static void lose_effects(struct dispatch *dispatch, uint32_t index, const char *cause)
{
    struct routes *routes = dispatch->routes;
    const struct target *target = &routes->targets[index];
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        if (route->target == index && route_is_outbox(route))
            dispatch->owes_replay = true;
        else if (route->target == index && (route->rule || target->cache->acknowledged < target->debts_sent))
            owe_from_scratch(routes, i, cause);
    }
}

static void send(struct dispatch *dispatch, uint32_t target, const struct effect *effect)
{
    struct cache *cache = dispatch->routes->targets[target].cache;
    struct effect removal = effect_as_delete(effect);
    cache->driver->send(cache, effect->op == EFFECT_REREAD ? &removal : effect);
    if (!is_alive(cache) && cache->backlog_size > CACHE_MOST_UNDELIVERED && any_up(dispatch->routes)) {
        lose_effects(dispatch, target, "the cache server was down for more changes than stoker holds");
        cache->driver->discard(cache);
    }
}

static void queue_reread(struct dispatch *dispatch, const struct effect *effect)
{
    if (effect->op != EFFECT_REREAD)
        return;
    effect_append(&dispatch->rereads, effect);
    dispatch->rereads_queued += effect_size(effect);
}

static bool is_settled(const struct dispatch *dispatch)
{
    return dispatch->timeline->settled >= dispatch->timeline->sequence;
}

static bool cannot_reread(const struct dispatch *dispatch, const struct effect *effect)
{
    return effect->op == EFFECT_REREAD && dispatch->rereads.size > MOST_REREADS;
}

/* A backlog is all settled one window after the attach, so waiting for that soon beats sending it twice. */
static bool ledger_is_full(const struct dispatch *dispatch, const struct effect *effect)
{
    const struct ledger *ledger = &dispatch->ledger;
    bool in_backlog = !coordinate_before(dispatch->backlog_end, dispatch->routes->position->at);
    size_t cap = (size_t)dispatch->config->ledger_memory / (in_backlog ? BACKLOG_SHARE : 1);
    return ledger->count > 0 && ledger->bytes + ledger_cost(ledger, effect) > cap;
}

static void drop_oldest(struct dispatch *dispatch)
{
    struct ledger_entry entry;
    ledger_oldest(&dispatch->ledger, &entry);
    if (route_is_outbox(&dispatch->routes->at[entry.effect.origin]))
        dispatch->owes_replay = true;
    else
        routes_owe(dispatch->routes, entry.effect.origin, "the ledger filled up while the fence was stuck");
    ledger_remove_oldest(&dispatch->ledger);
}

static bool make_room(struct dispatch *dispatch, uint32_t target, const struct effect *effect)
{
    for (;;) {
        bool full = !is_settled(dispatch) && ledger_is_full(dispatch, effect);
        if (!full && !dispatch_congested(dispatch, target) &&
            !(is_settled(dispatch) && cannot_reread(dispatch, effect)))
            return true;
        if (dispatch->abandon)
            return false;
        if (full && timeline_stuck(dispatch->timeline, clock_ms(), NULL))
            drop_oldest(dispatch);
        else
            wait_ms(full ? LEDGER_NAP_MS : CACHE_NAP_MS);
    }
}

static void first_pass(struct dispatch *dispatch, uint32_t target, const struct effect *effect, int64_t now_ms)
{
    dispatch->first_passes++;
    send(dispatch, target, effect);
    if (is_settled(dispatch)) {
        ledger_remove(&dispatch->ledger, target, effect->key);
        queue_reread(dispatch, effect);
    } else {
        ledger_put(&dispatch->ledger, &(struct ledger_entry){dispatch->timeline->sequence, now_ms, target, *effect});
    }
}

/* When one rule deletes a key that another prefills, the other reads it again. */
static struct effect pass_to_heir(const struct routes *routes, const struct effect *effect)
{
    const struct column_list *heirs = &routes->at[effect->origin].heirs;
    for (size_t i = 0; effect->op == EFFECT_DELETE && i < heirs->count; i++) {
        const struct pattern *pattern = routes->at[heirs->at[i]].pattern;
        if (pattern && pattern_match(pattern, effect->key, NULL))
            return (struct effect){.op = EFFECT_REREAD, .origin = heirs->at[i], .key = effect->key};
    }
    return *effect;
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

bool dispatch_effects(struct dispatch *dispatch, struct slice effects)
{
    struct routes *routes = dispatch->routes;
    int64_t now_ms = clock_ms();
    for (struct effect effect; effect_next(&effects, &effect);) {
        uint32_t rule = effect.origin, home = 0;
        for (effect.origin = routes->first[rule]; effect.origin < routes->first[rule + 1]; effect.origin++) {
            uint32_t target = routes->at[effect.origin].target;
            struct effect routed = pass_to_heir(routes, &effect);
            if (!aim(routes, target, &routed, &home) || !routes_admit(routes, routed.origin, routed.key))
                continue;
            if (!make_room(dispatch, target, &routed))
                return false;
            first_pass(dispatch, target, &routed, now_ms);
        }
    }
    return true;
}

void dispatch_announce(struct dispatch *dispatch, uint32_t index)
{
    const struct route *route = &dispatch->routes->at[index];
    const struct pattern *pattern = route->pattern->holder ? route->pattern->holder : route->pattern;
    if (dispatch->routes->targets[route->target].cache->config->publish)
        send(dispatch, route->target, &(struct effect){EFFECT_RESYNC, index, .key = slice_of(pattern->text)});
}

void dispatch_read(struct dispatch *dispatch, const struct effect *effect)
{
    uint32_t index = dispatch->routes->at[effect->origin].target;
    struct ledger_entry newer;
    if (routes_admit(dispatch->routes, effect->origin, effect->key) &&
        !ledger_find(&dispatch->ledger, index, effect->key, &newer))
        send(dispatch, index, effect);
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
    send(dispatch, entry->target, &effect);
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
        if (dispatch->config->fill_window_ms > 0)
            second_pass(dispatch, &entry, now_ms);
        queue_reread(dispatch, &entry.effect);
        ledger_remove_oldest(&dispatch->ledger);
    }
    dispatch->released =
        dispatch->open_sequence && dispatch->open_sequence <= released ? dispatch->open_sequence - 1 : released;
}

/* Writes on a lost connection may yet land, after newer ones. So a window from now, those keys are made right again. */
static void note_overtaken(struct dispatch *dispatch, uint32_t index, int64_t now_ms)
{
    struct target *target = &dispatch->routes->targets[index];
    int64_t window_ms = dispatch->config->fill_window_ms;
    target->overtaken_until_ms = now_ms + (window_ms > SHORTEST_OVERTAKING_MS ? window_ms : SHORTEST_OVERTAKING_MS);
    if (target->overtaken.size <= CACHE_MOST_UNDELIVERED)
        buf_add_slice(&target->overtaken, target->cache->backlog_keys);
}

/* A key in the ledger has its second pass still to come. */
static void undo_overtaking(struct dispatch *dispatch, uint32_t index)
{
    struct routes *routes = dispatch->routes;
    struct target *target = &routes->targets[index];
    struct ledger_entry newer;
    struct effect effect;
    if (target->overtaken.size > CACHE_MOST_UNDELIVERED)
        lose_effects(dispatch, index, "the connection to the cache was lost too often");
    for (struct slice rest = buf_slice(&target->overtaken); effect_next(&rest, &effect);) {
        const struct route *route = &routes->at[effect.origin];
        if (effect.op == EFFECT_RESYNC || (route->pattern && !member_is_sound(effect.key, route->pattern->structure)))
            continue; /* no change of a key of the route's */
        effect = effect_as_delete(&effect);
        effect.op = route->rule && route->rule->config->action == EFFECT_SET ? EFFECT_REREAD : EFFECT_DELETE;
        if (route_is_outbox(route)) {
            dispatch->owes_replay = true;
        } else if (dispatch->config->fill_window_ms == 0 ||
                   !ledger_find(&dispatch->ledger, index, effect.key, &newer)) {
            send(dispatch, index, &effect);
            queue_reread(dispatch, &effect);
        }
    }
    buf_free(&target->overtaken);
    target->overtaken_until_ms = 0;
}

bool dispatch_holds_checkpoint(const struct dispatch *dispatch)
{
    for (size_t i = 0; i < dispatch->routes->target_count; i++)
        if (dispatch->routes->targets[i].overtaken_until_ms)
            return true;
    return dispatch->owes_replay;
}

static void log_state(struct target *target)
{
    const struct cache *cache = target->cache;
    if (cache->up && !target->was_up)
        log_info("cache \"%s\" is up at %s", cache->config->name, cache->address->text);
    if (!cache->problem.text[0])
        target->down_log_ms = 0;
    else if (log_due(&target->down_log_ms))
        log_warn("cache \"%s\" is %s: %s", cache->config->name, cache->up ? "failing" : "down", cache->problem.text);
    target->was_up = cache->up;
    if (cache->refused > target->refusals_logged && log_due(&target->refusal_log_ms)) {
        target->refusals_logged = cache->refused;
        log_warn("cache \"%s\" has refused %" PRIu64
                 " values so far, as too large or for want of memory; their keys are absent",
                 cache->config->name, cache->refused);
    }
}

static void send_values_again(struct dispatch *dispatch, uint32_t target)
{
    for (struct route *route = dispatch->routes->at; route < dispatch->routes->at + dispatch->routes->count; route++) {
        if (route->target == target)
            route_owe_prefill(route);
        dispatch->owes_replay = dispatch->owes_replay || (route->target == target && route_is_outbox(route));
    }
}

static void serve(struct dispatch *dispatch, uint32_t index, int64_t now_ms)
{
    struct target *target = &dispatch->routes->targets[index];
    struct cache *cache = target->cache;
    cache->driver->serve(cache);
    log_state(target);
    if (cache->may_reorder)
        note_overtaken(dispatch, index, now_ms);
    if (cache->lost_effects)
        lose_effects(dispatch, index, "a cache server failed more changes than stoker holds");
    if (cache->lacks_values)
        send_values_again(dispatch, index);
    if (target->overtaken_until_ms && now_ms >= target->overtaken_until_ms)
        undo_overtaking(dispatch, index);
    if (cache->life && target->life && cache->life != target->life && !cache->life_continues)
        routes_note_new_life(dispatch->routes, index);
    cache->may_reorder = cache->lost_effects = cache->lacks_values = cache->life_continues = false;
    target->life = cache->life ? cache->life : target->life;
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
        serve(dispatch, i, now_ms);
    release(dispatch, now_ms);
    for (size_t i = 0; i < dispatch->routes->target_count; i++)
        advance_clean(&dispatch->routes->targets[i], dispatch->released);
}

bool dispatch_flush(struct dispatch *dispatch)
{
    bool busy = dispatch->released < dispatch->timeline->settled;
    for (size_t i = 0; i < dispatch->routes->target_count; i++) {
        struct cache *cache = dispatch->routes->targets[i].cache;
        cache->driver->flush(cache);
        busy = busy || (is_alive(cache) && cache->acknowledged < cache->sent);
    }
    return busy;
}
