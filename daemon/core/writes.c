#include "core/writes.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "core/grouped_prefill.h"
#include "core/prefills.h"
#include "core/routes.h"
#include "core/warmup.h"
#include "store/fills.h"

enum { MAX_WINDOW = 1 << 20, PERIOD_MS = 125, MAX_ROUND_TRIP_MS = 250, WRITES_PER_TURN = 4 };
enum { QUEUE_MEMORY = 4 << 20, MIN_QUEUE_MEMORY = 16 << 10 };
/* A queue is far behind if it has spilled more than this, and more than the server takes in about this many periods. */
enum { MIN_PRESSURE = 1 << 20, PRESSURE_PERIODS = 40 };
enum { AGE_STEP_MS = 50, AGE_STEPS = 64 };

size_t writes_queue_limit(const struct core *core)
{
    size_t share = (size_t)earlier(QUEUE_MEMORY, core->config->ledger_memory) / (core->live_route_count + 1);
    return share > MIN_QUEUE_MEMORY ? share : MIN_QUEUE_MEMORY;
}

/* Nanoseconds since 1970, so that no restart, replay or other daemon gives a version twice. */
static void make_version(struct core *core, const struct route *route, struct cache_op *op, char digits[MAX_DIGITS])
{
    uint64_t version = (uint64_t)core->unix_ms * 1000000;
    core->version = version > core->version ? version : core->version + 1;
    op->verb = CACHE_SET;
    op->ttl = (uint32_t)((route->rule->config->ttl_ms + 999) / 1000);
    op->value = (struct slice){digits, (size_t)(put_digits(digits, core->version) - digits)};
}

/* A delete of a whole structure takes the members of another rule with it. */
static void refill_structures(struct core *core, const struct route *route, struct slice key)
{
    for (size_t i = 0; i < route->overlaps.count; i++) {
        struct route *other = core->routes[route->overlaps.at[i]];
        if (route_has_structures(other) && !member_split(key).structure &&
            pattern_lies_in(other->pattern, key, other->pattern->structure))
            prefill_request(other);
    }
}

/* Notes the key of a value, or if the lock is gone, returns false. */
static bool may_store(struct core *core, struct target *target, struct slice key)
{
    uint64_t number = target->cache->sent + 1;
    if (!core->actions.holds_lock(core->actions.context))
        return false;
    if (target->can->outlives_daemon)
        effect_append(&target->in_flight,
                      &(struct effect){.key = key, .value = {(const char *)&number, sizeof number}});
    return true;
}

/* Only an acknowledgement that was read while the lock was held shows that the write landed by then. */
static void forget_landed(struct core *core, struct target *target)
{
    struct slice rest = buf_slice(&target->in_flight), unlanded = rest;
    struct effect effect;
    for (uint64_t number = 0; number <= target->cache->acknowledged && (unlanded = rest, effect_next(&rest, &effect));)
        memcpy(&number, effect.value.data, sizeof number);
    if (core->actions.holds_lock(core->actions.context))
        buf_consume(&target->in_flight, target->in_flight.size - unlanded.size);
}

/* Any rule's write counts, as it may have a key of one that reads through. */
void writes_note_change(const struct core *core, const struct target *target, struct slice key)
{
    if (target->reads_through)
        fills_note_change(target->cache->fills, key, core->timeline.sequence);
}

static void send(struct core *core, struct route *route, const struct effect *effect, bool is_sampled)
{
    struct target *target = route->target;
    struct cache_op op = cache_op_of(route->id, effect);
    char digits[MAX_DIGITS];
    writes_note_change(core, target, op.key);
    if (op.verb == CACHE_SET && route_is_on_demand(route))
        op.verb = CACHE_REPLACE;
    if (op.verb == CACHE_DELETE && route->rule && route->rule->config->bumps)
        make_version(core, route, &op, digits);
    if (effect->op == EFFECT_DELETE && target->can->has_structures)
        refill_structures(core, route, op.key);
    if (route->pattern && route->pattern->structure) {
        if (op.encoding != ENCODING_MEMBERS)
            rebuilds_add_change(&target->rebuilds, &op);
        if (op.verb == CACHE_REPLACE) { /* no rule replaces members, so this is from a prefill */
            op.verb = CACHE_FILL;
        } else if (op.encoding != ENCODING_MEMBERS) {
            grouped_prefill_note_change(route, op.key);
            op.verb = op.verb == CACHE_SET && route_has_structures(route) ? CACHE_REPLACE : op.verb;
        }
    }
    if (core->actions.holds_lock && op.verb != CACHE_DELETE && !may_store(core, target, op.key))
        op = cache_op_as_delete(&op);
    op.is_sampled = is_sampled && op.verb == CACHE_DELETE;
    route->activity.writes++;
    target->cache->driver->send(target->cache, &op);
}

/* Keeps the oldest `since_ms` at the front. Writes of about the same age share an element, which overstates their lag.
 */
static void note_age(struct writes *writes, int64_t since_ms)
{
    while (writes->age_count > 0 && writes->ages[writes->age_count - 1].since_ms > since_ms)
        writes->age_count--;
    struct write_age *last = writes->age_count ? &writes->ages[writes->age_count - 1] : NULL;
    if (last && since_ms - last->since_ms <= AGE_STEP_MS + (since_ms - writes->ages[0].since_ms) / AGE_STEPS)
        last->last_ticket = writes->issued;
    else
        *APPEND(writes->ages, writes->age_count) = (struct write_age){writes->issued, since_ms};
}

static void issue_ticket(struct core *core, struct writes *writes)
{
    if (writes->acknowledged >= writes->issued)
        writes->acknowledged = core->last_ticket;
    writes->issued = core_next_ticket(core);
}

void writes_send_now(struct core *core, struct route *route, const struct effect *effect)
{
    issue_ticket(core, &route->writes);
    send(core, route, effect, false);
}

/*
 * A server that was idle has shown no speed yet, so it is judged only once it has had a whole period of work. No read
 * could bring back a value of the outbox's.
 */
bool writes_drop_values(const struct core *core, const struct route *route)
{
    uint64_t spilled = route->writes.queue.spill.bytes;
    return spilled > MIN_PRESSURE && !route_is_outbox(route) &&
           core->now_ms > route->writes.queued_since_ms + 2 * PERIOD_MS &&
           spilled > PRESSURE_PERIODS * (uint64_t)route->target->drained_before;
}

OUT_OF_LINE static void enqueue(struct core *core, struct route *route, const struct effect *effect, bool is_final,
                                bool is_sampled)
{
    struct entry entry = {route->writes.issued, .effect = *effect, .is_sampled = is_sampled};
    if (route->writes.queue.memory.count == 0) {
        *APPEND(route->target->waiting, route->target->waiting_count) = route;
        route->writes.queued_since_ms = core->now_ms;
    }
    if (effect_has_value(effect) && writes_drop_values(core, route)) {
        entry.effect = effect_as_delete(effect);
        if (is_final)
            warmup_add(core, route, &entry.effect, false);
        else
            route->unsent = core->timeline.sequence;
    }
    spilling_queue_put(&core->spills, &route->writes.queue, &entry, writes_queue_limit(core));
}

/*
 * Queues keep no order between routes. So a write is repeated in the queue of any other route that may be holding an
 * older one for the same key. Whichever queue is emptied last, the key then ends up with its latest write.
 */
static void repeat_in_other_queues(struct core *core, const struct route *route, const struct effect *effect,
                                   int64_t since_ms)
{
    for (size_t i = 0; i < route->overlaps.count; i++) {
        struct route *other = core->routes[route->overlaps.at[i]];
        if (other->writes.queue.memory.count == 0 || !other->rule || !other->pattern ||
            !pattern_covers(other->pattern, effect->key))
            continue;
        issue_ticket(core, &other->writes);
        if (since_ms != NOT_STALE)
            note_age(&other->writes, since_ms);
        spilling_queue_put(&core->spills, &other->writes.queue,
                           &(struct entry){other->writes.issued, .effect = *effect}, writes_queue_limit(core));
    }
}

static void put(struct core *core, struct route *route, const struct effect *effect, int64_t since_ms, bool is_final,
                bool is_sampled)
{
    repeat_in_other_queues(core, route, effect, since_ms);
    issue_ticket(core, &route->writes);
    if (since_ms != NOT_STALE)
        note_age(&route->writes, since_ms);
    if (writes_have_room(route))
        send(core, route, effect, is_sampled);
    else
        enqueue(core, route, effect, is_final, is_sampled);
}

void writes_put(struct core *core, struct route *route, const struct effect *effect, int64_t since_ms, bool is_final)
{
    put(core, route, effect, since_ms, is_final, false);
}

OUT_OF_LINE void writes_put_sampled(struct core *core, struct route *route, const struct effect *removal,
                                    int64_t since_ms)
{
    put(core, route, removal, since_ms, false, true);
}

void writes_delete(struct core *core, struct route *route, const struct effect *effect, int64_t since_ms)
{
    struct effect removal = effect_as_delete(effect);
    writes_put(core, route, &removal, since_ms, false);
}

/*
 * The bytes that have left the backlog, as far as they count for this period. A server acknowledges a whole batch at
 * once, however long it took. Counting all of a slow batch would double the next one, and so on without end. The
 * round trip is allowed for, so that a distant server still gets a large window.
 */
static size_t count_drained(const struct core *core, struct target *target, size_t before)
{
    size_t after = target->cache->backlog_size, drained = before > after ? before - after : 0;
    int64_t waited_ms = core->now_ms - target->moved_ms + 1;
    if (drained > 0 && target->was_empty && (!target->round_trip_ms || waited_ms < target->round_trip_ms))
        target->round_trip_ms = waited_ms;
    if (drained > 0 || after == 0) {
        target->moved_ms = core->now_ms;
        target->was_empty = after == 0;
    }
    int64_t allowed_ms = PERIOD_MS + earlier(target->round_trip_ms, MAX_ROUND_TRIP_MS);
    return waited_ms > allowed_ms ? (size_t)((int64_t)drained * allowed_ms / waited_ms) : drained;
}

/* The window is twice what has lately drained, so it doubles with each round trip for as long as the server keeps up.
 */
void writes_serve(struct core *core, struct target *target)
{
    struct cache *cache = target->cache;
    size_t before = cache->backlog_size;
    cache->driver->serve(cache);
    if (core->now_ms >= target->period_ms + PERIOD_MS) {
        target->drained_before = core->now_ms < target->period_ms + 4 * PERIOD_MS ? target->drained : 0;
        target->drained = 0;
        target->period_ms = core->now_ms;
    }
    target->drained += count_drained(core, target, before);
    size_t window = 2 * (target->drained + target->drained_before);
    target->window = window < target->can->min_window ? target->can->min_window
                     : window < MAX_WINDOW            ? window
                                                      : MAX_WINDOW;
    if (target->in_flight.size > 0)
        forget_landed(core, target);
}

static void stop_waiting(struct target *target, size_t place)
{
    target->waiting_count--;
    memmove(target->waiting + place, target->waiting + place + 1,
            (target->waiting_count - place) * sizeof *target->waiting);
}

PER_ROW void writes_refill(struct core *core, struct target *target)
{
    size_t limit = writes_queue_limit(core);
    while (target->waiting_count > 0 && target->cache->backlog_size < target->window) {
        target->turn %= target->waiting_count;
        struct route *route = target->waiting[target->turn];
        struct spilling_queue *queue = &route->writes.queue;
        for (int i = 0; i < WRITES_PER_TURN && queue->memory.count > 0; i++) {
            struct key_node *oldest = spilling_queue_take(&core->spills, queue, limit);
            send(core, route, &oldest->entry.effect, oldest->entry.is_sampled);
            free(oldest);
        }
        if (queue->memory.count > 0)
            target->turn++;
        else
            stop_waiting(target, target->turn);
    }
}

static void announce(struct core *core, struct route *route)
{
    struct cache *cache = route->target->cache;
    const struct pattern *pattern = pattern_of_key(route->pattern);
    route->writes.announces = false;
    issue_ticket(core, &route->writes);
    cache->driver->send(cache, &(struct cache_op){CACHE_ANNOUNCE, route->id, .key = slice_of(pattern->text)});
    route->resync.done_ticket = route->writes.issued;
}

static bool close_receipt(struct route *route)
{
    struct writes *writes = &route->writes;
    if (route->target->cache->acknowledged < writes->receipt_sent)
        return false;
    if (writes->receipt_ticket > writes->acknowledged)
        writes->acknowledged = writes->receipt_ticket;
    return true;
}

void writes_note_acknowledgements(struct core *core, struct route *route)
{
    struct writes *writes = &route->writes;
    const struct key_node *queued = writes->queue.memory.oldest;
    if (writes->announces && !queued)
        announce(core, route);
    if (writes->acknowledged >= writes->issued || writes->queue.spill.is_lost || !close_receipt(route))
        return;
    writes->receipt_ticket = queued ? queued->entry.ticket - 1 : core->last_ticket;
    writes->receipt_sent = route->target->cache->sent;
    close_receipt(route);
    size_t count = 0;
    while (count < writes->age_count && writes->ages[count].last_ticket <= writes->acknowledged)
        count++;
    writes->age_count -= count;
    if (count > 0)
        memmove(writes->ages, writes->ages + count, writes->age_count * sizeof *writes->ages);
}

void writes_drop(struct core *core, struct route *route)
{
    struct target *target = route->target;
    for (size_t i = 0; i < target->waiting_count; i++)
        if (target->waiting[i] == route)
            stop_waiting(target, i);
    spilling_queue_clear(&core->spills, &route->writes.queue);
    route->writes.queue.spill.is_lost = false;
}

void writes_free(struct core *core, struct route *route)
{
    writes_drop(core, route);
    free(route->writes.ages);
}

bool writes_all_done(const struct core *core, uint64_t ticket)
{
    FOR_EACH_ROUTE (route, core)
        if (!writes_done(route, ticket))
            return false;
    return true;
}
