#include "engine/dispatch.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"

enum { BUSY_BACKLOG = 1 << 20, LOST_BACKLOG = 8 << 20, MOST_REREADS = 2 << 20, BACKLOG_SHARE = 16 };
enum { CACHE_NAP_MS = 4, LEDGER_NAP_MS = 10, RELEASES_AT_ONCE = 16384 };

void dispatch_free(struct dispatch *dispatch)
{
    ledger_free(&dispatch->ledger);
    buf_free(&dispatch->rereads);
}

static bool any_up(const struct routes *routes)
{
    for (size_t i = 0; i < routes->target_count; i++)
        if (routes->targets[i].cache->up)
            return true;
    return false;
}

/* A server that is down holds up no other. With no other, waiting for it costs less than a resync. */
bool dispatch_congested(const struct dispatch *dispatch, uint32_t target)
{
    const struct cache *cache = dispatch->routes->targets[target].cache;
    return cache->backlog_size > BUSY_BACKLOG && (cache->up || !any_up(dispatch->routes));
}

static void owe_target(struct dispatch *dispatch, uint32_t target, const char *cause)
{
    struct routes *routes = dispatch->routes;
    for (uint32_t i = 0; i < routes->count; i++) {
        if (routes->at[i].target == target && routes->at[i].rule) {
            route_reset_prefill(&routes->at[i]);
            routes_owe(routes, i, cause);
        }
    }
}

static void send(struct dispatch *dispatch, uint32_t target, const struct effect *effect)
{
    struct cache *cache = dispatch->routes->targets[target].cache;
    struct effect removal = effect_as_delete(effect);
    cache->driver->send(cache, effect->op == EFFECT_REREAD ? &removal : effect);
    if (!cache->up && cache->backlog_size > LOST_BACKLOG && any_up(dispatch->routes)) {
        cache->driver->discard(cache);
        owe_target(dispatch, target, "the cache server was down for more changes than stoker holds");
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

bool dispatch_effects(struct dispatch *dispatch, struct slice effects)
{
    struct routes *routes = dispatch->routes;
    int64_t now_ms = clock_ms();
    for (struct effect effect; effect_next(&effects, &effect);) {
        uint32_t rule = effect.origin;
        for (effect.origin = routes->first[rule]; effect.origin < routes->first[rule + 1]; effect.origin++) {
            uint32_t target = routes->at[effect.origin].target;
            if (!routes_admit(routes, effect.origin, effect.key))
                continue;
            if (!make_room(dispatch, target, &effect))
                return false;
            first_pass(dispatch, target, &effect, now_ms);
        }
    }
    return true;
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
        if (dispatch->config->fill_window_ms > 0 || entry.effect.op == EFFECT_REREAD)
            second_pass(dispatch, &entry, now_ms);
        queue_reread(dispatch, &entry.effect);
        ledger_remove_oldest(&dispatch->ledger);
    }
    dispatch->released =
        dispatch->open_sequence && dispatch->open_sequence <= released ? dispatch->open_sequence - 1 : released;
}

/* Writes on a lost connection may yet land, after newer ones. So a window from now, those keys are made right again. */
static void outlast_old_writes(struct dispatch *dispatch, uint32_t target, int64_t now_ms)
{
    const struct routes *routes = dispatch->routes;
    struct effect sent;
    timeline_restart(dispatch->timeline);
    dispatch->resend_sequence = dispatch->timeline->sequence;
    for (struct slice keys = routes->targets[target].cache->backlog_keys; effect_next(&keys, &sent);) {
        const struct rule *rule = routes->at[sent.origin].rule;
        struct ledger_entry entry = {dispatch->resend_sequence, now_ms, target, effect_as_delete(&sent)};
        if (rule && rule->config->action == EFFECT_SET)
            entry.effect.op = EFFECT_REREAD;
        ledger_put(&dispatch->ledger, &entry);
    }
}

static void log_state(struct target *target)
{
    const struct cache *cache = target->cache;
    if (cache->up && !target->was_up)
        log_info("cache \"%s\" is up at %s", cache->config->name, cache->address->text);
    if (cache->up)
        target->down_log_ms = 0;
    else if (cache->problem.text[0] && log_due(&target->down_log_ms))
        log_warn("cache \"%s\" is down: %s", cache->config->name, cache->problem.text);
    target->was_up = cache->up;
}

static void serve(struct dispatch *dispatch, uint32_t index, int64_t now_ms)
{
    struct target *target = &dispatch->routes->targets[index];
    struct cache *cache = target->cache;
    cache->driver->serve(cache);
    log_state(target);
    if (cache->may_reorder)
        outlast_old_writes(dispatch, index, now_ms);
    cache->may_reorder = false;
    if (cache->life && target->life && cache->life != target->life)
        owe_target(dispatch, index, "the cache was restarted, replaced or flushed");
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
        busy = busy || (cache->up && cache->backlog_size > 0);
    }
    return busy;
}
