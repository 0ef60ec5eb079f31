#include "engine/send/delivery.h"

#include <inttypes.h>
#include <time.h>

#include "base/log.h"

enum { BUSY_BACKLOG = 1 << 20, SHORTEST_OVERTAKING_MS = 1000 };

static bool any_up(const struct routes *routes)
{
    for (size_t i = 0; i < routes->target_count; i++)
        if (cache_is_alive(routes->targets[i].cache))
            return true;
    return false;
}

/* A server that is down holds up no other. With no other, waiting for it costs less than a resync. */
bool dispatch_congested(const struct dispatch *dispatch, uint32_t target)
{
    const struct cache *cache = dispatch->routes->targets[target].cache;
    return cache->backlog_size > BUSY_BACKLOG && (cache_is_alive(cache) || !any_up(dispatch->routes));
}

static void owe_from_scratch(struct routes *routes, uint32_t route, const char *cause)
{
    route_reset_prefill(&routes->at[route]);
    routes_owe(routes, route, cause);
}

/*
 * The target never got, or no longer holds, some of what it was sent. Only the first loss outdates a checkpoint, or
 * none would be saved while a server stays down.
 */
static void lose_effects(struct dispatch *dispatch, uint32_t index, const char *cause)
{
    struct routes *routes = dispatch->routes;
    struct target *target = &routes->targets[index];
    dispatch->outdates_checkpoint = dispatch->outdates_checkpoint || !target->has_unpaid_loss;
    target->has_unpaid_loss = true;
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        if (route->target == index && route_is_outbox(route))
            dispatch->owes_replay = true;
        else if (route->target == index &&
                 (route->rule || route->sweep.running || target->cache->acknowledged < target->debts_sent))
            owe_from_scratch(routes, i, cause);
    }
}

/* Nanoseconds since 1970, so that no restart, replay or other daemon gives a version twice. */
static struct effect new_version(struct dispatch *dispatch, const struct effect *effect, char digits[MAX_DIGITS])
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t version = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    dispatch->version = version > dispatch->version ? version : dispatch->version + 1;
    return (struct effect){EFFECT_SET, effect->origin,
                           (uint32_t)((dispatch->routes->at[effect->origin].rule->config->ttl_ms + 999) / 1000),
                           effect->key, .value = {digits, (size_t)(put_digits(digits, dispatch->version) - digits)}};
}

/* A delete of a whole structure takes the members of another rule with it. */
static void refill_structures(struct routes *routes, const struct route *route, struct slice key)
{
    for (size_t i = 0; i < route->heirs.count; i++) {
        struct route *heir = &routes->at[route->heirs.at[i]];
        if (heir->pattern && heir->pattern->structure && !member_split(key).structure &&
            pattern_lies_in(heir->pattern, key, heir->pattern->structure))
            route_owe_prefill(heir);
    }
}

/* Notes the key of a value, or if the lock is gone, returns false. */
static bool may_store(struct dispatch *dispatch, struct target *target, const struct effect *effect)
{
    uint64_t number = target->cache->sent + 1;
    if (!lease_holds(dispatch->lease))
        return false;
    if (target->cache->config->kind != CACHE_EMBEDDED)
        effect_append(&target->in_flight,
                      &(struct effect){.key = effect->key, .value = {(const char *)&number, sizeof number}});
    return true;
}

/* Only an acknowledgement that was read within the lease shows that the write landed within it. */
static void forget_landed(struct dispatch *dispatch, struct target *target)
{
    struct slice rest = buf_slice(&target->in_flight), landed = rest;
    struct effect effect;
    for (uint64_t number = 0; number <= target->cache->acknowledged && (landed = rest, effect_next(&rest, &effect));)
        memcpy(&number, effect.value.data, sizeof number);
    if (lease_holds(dispatch->lease))
        buf_consume(&target->in_flight, target->in_flight.size - landed.size);
}

void delivery_send(struct dispatch *dispatch, uint32_t target, const struct effect *effect)
{
    struct cache *cache = dispatch->routes->targets[target].cache;
    const struct route *route = &dispatch->routes->at[effect->origin];
    struct effect other;
    char digits[MAX_DIGITS];
    if (effect->op == EFFECT_DELETE || effect->op == EFFECT_REREAD) {
        other = route->rule && route->rule->config->bumps ? new_version(dispatch, effect, digits)
                                                          : effect_as_delete(effect);
        effect = &other;
        refill_structures(dispatch->routes, route, effect->key);
    }
    if (dispatch->lease && (effect->op == EFFECT_SET || effect->op == EFFECT_REPLACE) &&
        !may_store(dispatch, &dispatch->routes->targets[target], effect)) {
        other = effect_as_delete(effect);
        effect = &other;
    }
    if (route->pattern && route->pattern->structure && effect->encoding != ENCODING_MEMBERS) {
        rebuilds_add_change(&dispatch->routes->targets[target].rebuilds, effect);
        other = *effect;
        other.op = effect->op == EFFECT_SET && route_keeps_whole(route) ? EFFECT_REPLACE : effect->op;
        effect = &other;
    }
    cache->driver->send(cache, effect);
    if (!cache_is_alive(cache) && cache->backlog_size > CACHE_MOST_UNDELIVERED && any_up(dispatch->routes)) {
        lose_effects(dispatch, target, "the cache server was down for more changes than stoker holds");
        cache->driver->discard(cache);
    }
}

void delivery_queue_reread(struct dispatch *dispatch, const struct effect *effect)
{
    if (effect->op != EFFECT_REREAD)
        return;
    effect_append(&dispatch->rereads, effect);
    dispatch->rereads_queued += effect_size(effect);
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
            delivery_send(dispatch, index, &effect);
            delivery_queue_reread(dispatch, &effect);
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
                 " values so far, as too large, forbidden or for want of memory; their keys are absent",
                 cache->config->name, cache->refused);
    }
}

static void send_values_again(struct dispatch *dispatch, uint32_t target)
{
    dispatch->outdates_checkpoint = true;
    for (struct route *route = dispatch->routes->at; route < dispatch->routes->at + dispatch->routes->count; route++) {
        if (route->target == target)
            route_owe_prefill(route);
        dispatch->owes_replay = dispatch->owes_replay || (route->target == target && route_is_outbox(route));
    }
}

/* No key is stale after a flush, so none is deleted. One that is known to have taken every key also ends each gap. */
static void refill_flushed(struct dispatch *dispatch, uint32_t target, bool is_emptied)
{
    struct routes *routes = dispatch->routes;
    const struct cache *cache = routes->targets[target].cache;
    log_info("cache \"%s\" at %s %s flushed; the rules that prefill it do so again", cache->config->name,
             cache->address->text, is_emptied ? "was" : "may have been");
    dispatch->outdates_checkpoint = true;
    for (struct route *route = routes->at; route < routes->at + routes->count; route++) {
        if (route->target != target)
            continue;
        route->has_gap = route->has_gap && !is_emptied;
        route_owe_prefill(route);
    }
}

/* The driver tells what has changed since it first saw the server, and the checkpoint what had changed before. */
static void take_identity(struct dispatch *dispatch, uint32_t index)
{
    struct target *target = &dispatch->routes->targets[index];
    struct cache *cache = target->cache;
    enum cache_change change = cache->change;
    if (target->identity.is_saved)
        change = change_max(change, identity_compare(cache->config, &target->identity, &cache->identity));
    if (change == CHANGE_REPLACED)
        routes_note_new_life(dispatch->routes, index, cache->config->kind != CACHE_REDIS);
    else if (change != CHANGE_NONE)
        refill_flushed(dispatch, index, change == CHANGE_EMPTIED);
    target->identity = cache->identity;
    cache->change = CHANGE_NONE;
}

void delivery_serve(struct dispatch *dispatch, uint32_t index, int64_t now_ms)
{
    struct target *target = &dispatch->routes->targets[index];
    struct cache *cache = target->cache;
    cache->driver->serve(cache);
    rebuilds_take_news(&target->rebuilds, cache);
    log_state(target);
    if (target->in_flight.size > 0)
        forget_landed(dispatch, target);
    if (cache->may_reorder)
        note_overtaken(dispatch, index, now_ms);
    if (cache->lost_effects)
        lose_effects(dispatch, index, "a cache server failed more changes than stoker holds");
    if (cache->lacks_values)
        send_values_again(dispatch, index);
    if (target->overtaken_until_ms && now_ms >= target->overtaken_until_ms)
        undo_overtaking(dispatch, index);
    if (cache->identity.digest)
        take_identity(dispatch, index);
    cache->may_reorder = cache->lost_effects = cache->lacks_values = false;
}
