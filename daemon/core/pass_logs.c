#include "core/pass_logs.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cache/browse.h"
#include "core/passes.h"
#include "core/queries.h"
#include "core/routes.h"
#include "core/tasks.h"
#include "core/warmup.h"
#include "core/writes.h"
#include "rules/partial_key.h"

enum { MAX_COMPARISONS = 2, MAX_IN_HAND = 256 << 10, MAX_QUEUED = 64 << 10, ENTRIES_PER_TICK = 8192 };
enum { LATE_BATCH_MS = 500 }; /* late passes wait this long, so that one comparison serves many */

/* Whether the key is known to have been logged after `ticket`; or at all, if that is 0. */
static bool was_logged_after(const struct core *core, const struct ticket_table *latest, const struct route *route,
                             struct slice key, uint64_t ticket)
{
    return ticket_table_has_after(latest, route_hash_key(core, route, key), ticket);
}

/* An effect as a log has it: the value of a set or a replace is its digest, and a delete has none. */
static struct effect digested(const struct effect *effect, uint64_t *digest)
{
    struct effect logged = effect->op == EFFECT_DELETE ? effect_as_delete(effect) : *effect;
    if (effect_has_value(effect)) {
        *digest = browse_digest(effect);
        logged.value = (struct slice){(const char *)digest, sizeof *digest};
    }
    return logged;
}

/* The entry supersedes those of its key from before the ticket `as_of`, which is that of the change. */
static void append(struct core *core, struct route *route, enum log_kind kind, struct ticket_table *latest,
                   struct effect effect, int64_t due, uint64_t as_of)
{
    if (kind == LOG_LATE && !route_has_late_fills(route))
        return;
    struct pass_log *log = &route->logs[kind];
    struct entry entry = {core_next_ticket(core), due, .is_final = latest != &core->recovered, .effect = effect};
    if (!latest->buckets)
        latest->needed_from = as_of;
    ticket_table_put(latest, route_hash_key(core, route, effect.key), as_of, core_table_limit(core));
    if (log->oldest_ticket == NO_TICKET) {
        log->oldest_ticket = entry.ticket;
        log->oldest_due = due;
    }
    spill_push(&core->spills, &log->entries, &entry);
}

void pass_logs_add_second(struct core *core, struct route *route, const struct effect *effect, uint64_t sequence)
{
    bool needs_read = !effect_has_value(effect) && effect->op != EFFECT_DELETE;
    if (route->rule && (needs_read || route_is_prefilled(route) || passes_sends_second(core, route, sequence)))
        append(core, route, LOG_SECOND, &core->logged[LOG_SECOND], digested(effect, &(uint64_t){0}), (int64_t)sequence,
               core_next_ticket(core));
}

void pass_logs_add_late(struct core *core, struct route *route, const struct effect *effect)
{
    int64_t delay_ms = late_pass_delay_ms(core->config);
    if (delay_ms && route->rule)
        append(core, route, LOG_LATE, &core->logged[LOG_LATE], digested(effect, &(uint64_t){0}),
               core->now_ms + delay_ms, core_next_ticket(core));
}

/* Recovered changes are older than any that the stream has brought, so they have a table of their own. */
void core_recover(struct core *core, struct slice effects)
{
    int64_t due_ms = core->now_ms + late_pass_delay_ms(core->config);
    for (struct effect effect; core->progress.is_recovering && effect_next(&effects, &effect);) {
        size_t home = 0;
        FOR_ROUTES_OF (route, core, &core->rules[effect.rule.index]) {
            struct effect aimed = effect;
            struct route *taker = effect.op == EFFECT_LOOKUP ? route : routes_aim(core, route, &aimed, &home);
            if (taker)
                append(core, taker, LOG_LATE, &core->recovered, digested(&aimed, &(uint64_t){0}), due_ms,
                       core_next_ticket(core));
        }
    }
}

static bool is_superseded(const struct core *core, const struct route *route, enum log_kind kind,
                          const struct entry *entry)
{
    struct slice key = entry->effect.key;
    if (kind == LOG_SECOND && queries_is_needless(core, &entry->effect, (uint64_t)entry->due))
        return true;
    if (!entry->is_final && was_logged_after(core, &core->recovered, route, key, entry->ticket))
        return true;
    return passes_ledger_has(core, route, key) ||
           was_logged_after(core, &core->logged[kind], route, key, entry->is_final ? entry->ticket : 0);
}

/* A storing rule's delete is compared too, so that an entry which should have been superseded removes no good value. */
static void send_pass(struct core *core, struct route *route, enum log_kind kind, const struct entry *entry)
{
    static const uint64_t absent;
    struct effect effect = entry->effect;
    *(kind == LOG_LATE ? &core->totals.late_passes : &core->totals.second_passes) += 1;
    if (effect.op == EFFECT_QUERY || effect.op == EFFECT_LOOKUP) {
        queries_add(core, &effect, NOT_STALE, true);
        if (kind == LOG_SECOND && effect_is_partial(&effect))
            pass_logs_add_late(core, route, &effect);
        return;
    }
    if (effect.op == EFFECT_REREAD) {
        if (core->config->fill_window_ms > 0)
            writes_delete(core, route, &effect, NOT_STALE);
        warmup_add(core, route, &effect, kind == LOG_LATE);
        return;
    }
    if (effect.value.size == 0 && route_plan(core, route))
        effect.value = (struct slice){(const char *)&absent, sizeof absent};
    route->logs[kind].has_recovered |= !entry->is_final && effect.value.size > 0;
    if (effect.value.size > 0)
        effect_append(&route->logs[kind].in_hand, &effect);
    else
        writes_delete(core, route, &effect, NOT_STALE);
    if (kind == LOG_SECOND && late_pass_delay_ms(core->config))
        append(core, route, LOG_LATE, &core->logged[LOG_LATE], entry->effect,
               core->now_ms + late_pass_delay_ms(core->config), entry->ticket);
}

static bool is_due(const struct core *core, enum log_kind kind, int64_t due)
{
    return kind == LOG_LATE ? due <= core->now_ms : (uint64_t)due <= core->timeline.settled;
}

/*
 * A restart makes all recovered late passes due at once. Their queries take turns, so that the keys keep their values.
 * A query that has waited a second late_fill_window joins its round anyway, which then becomes overdue and deletes the
 * keys. A lookup goes on waiting, since too many at once would resync the whole rule.
 */
static bool waits_for_queries(const struct core *core, const struct entry *late)
{
    bool is_overdue = late->effect.op == EFFECT_QUERY && core->now_ms >= late->due + late_pass_delay_ms(core->config);
    return !is_overdue && queries_are_busy(core, &late->effect);
}

/* A key is compared only after its own write is in the cache. Returns whether it stopped only for want of time. */
static bool take_due(struct core *core, struct route *route, enum log_kind kind)
{
    struct pass_log *log = &route->logs[kind];
    struct entry entry;
    bool has_more = false;
    for (size_t count = 0; (has_more = spill_front(&core->spills, &log->entries, &entry)) && count < ENTRIES_PER_TICK;
         count++) {
        if (!is_due(core, kind, entry.due) || !writes_done(route, entry.ticket) || log->in_hand.size > MAX_IN_HAND ||
            writes_queued_bytes(route) > MAX_QUEUED || (kind == LOG_LATE && waits_for_queries(core, &entry)))
            break;
        spill_pop(&log->entries, &entry);
        if (!is_superseded(core, route, kind, &entry))
            send_pass(core, route, kind, &entry);
        log->in_hand_until = entry.ticket;
    }
    if (log->in_hand.size == 0 && !log->entries.is_lost) {
        log->oldest_ticket = has_more ? entry.ticket : NO_TICKET;
        log->oldest_due = has_more ? entry.due : 0;
    }
    return has_more && is_due(core, kind, entry.due);
}

static void start_comparison(struct core *core, struct route *route, struct pass_log *log)
{
    log->comparison = task_new(core, READ_COMPARISON);
    task_add_route(core, log->comparison, route);
    buf_add_slice(&log->comparison->read.input, buf_slice(&log->in_hand));
    task_start(core, log->comparison);
}

bool pass_logs_tick(struct core *core, struct route *route)
{
    bool is_busy = false;
    for (enum log_kind kind = 0; kind < LOG_KINDS; kind++) {
        struct pass_log *log = &route->logs[kind];
        if (log->oldest_ticket == NO_TICKET || log->comparison || !backoff_is_due(&log->backoff, core->now_ms))
            continue;
        if (log->in_hand.size == 0 && is_due(core, kind, log->oldest_due + (kind == LOG_LATE ? LATE_BATCH_MS : 0)))
            is_busy = (take_due(core, route, kind) && cache_is_alive(route->target->cache)) || is_busy;
        if (log->in_hand.size > 0 && route->target->cache->up &&
            core->task_counts[READ_COMPARISON] < MAX_COMPARISONS * core->target_count)
            start_comparison(core, route, log);
    }
    return is_busy;
}

static enum log_kind kind_of(const struct route *route, const struct task *task)
{
    return route->logs[LOG_LATE].comparison == task ? LOG_LATE : LOG_SECOND;
}

/*
 * At the second pass an absent key is read too: its value may have been dropped from a queue that was far behind. So is
 * a recovered key of a prefilled rule, which the last run's late pass may have deleted just before that run ended.
 */
void pass_logs_take_results(struct core *core, struct task *task, const struct read_batch *batch)
{
    struct route *route = task_route(core, task, 0);
    enum log_kind kind = kind_of(route, task);
    struct route_id id;
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        bool differs = effect.op == EFFECT_REREAD;
        bool is_wanted =
            differs || kind == LOG_SECOND || (route_is_prefilled(route) && route->logs[kind].has_recovered);
        if (!is_wanted || passes_ledger_has(core, route, effect.key) ||
            was_logged_after(core, &core->logged[LOG_SECOND], route, effect.key, route->logs[kind].in_hand_until) ||
            (kind == LOG_LATE &&
             was_logged_after(core, &core->logged[LOG_LATE], route, effect.key, route->logs[kind].in_hand_until)))
            continue;
        effect = effect_as_delete(&effect);
        core->totals.late_repairs += differs;
        if (differs)
            writes_put(core, route, &effect, NOT_STALE, false);
        if (differs || warmup_is_possible(route))
            warmup_add(core, route, &effect, kind == LOG_LATE);
    }
}

void pass_logs_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct route *route = task_route(core, task, 0);
    enum log_kind kind = kind_of(route, task);
    struct pass_log *log = &route->logs[kind];
    log->comparison = NULL;
    if (!was_cancelled && task->read.succeeded) {
        buf_free(&log->in_hand);
        log->has_recovered = false;
        backoff_reset(&log->backoff);
        take_due(core, route, kind);
    } else if (!was_cancelled) {
        backoff_fail(&log->backoff, core->now_ms, RETRY_MS / 4, MAX_RETRY_MS);
        if (core_log_due(core, &route->failure_log_ms))
            log_warn("cannot compare the keys of %s: %s; trying again", route_label(route).text, task->read.error.text);
    }
}

void pass_logs_trim(struct core *core)
{
    for (enum log_kind kind = 0; kind < LOG_KINDS; kind++) {
        struct ticket_table *table = &core->logged[kind];
        uint64_t oldest = NO_TICKET;
        for (size_t i = 0; (table->buckets || core->recovered.buckets) && i < core->route_count; i++)
            if (core->routes[i]->logs[kind].oldest_ticket < oldest)
                oldest = core->routes[i]->logs[kind].oldest_ticket;
        table->needed_from = oldest;
        if (oldest == NO_TICKET)
            ticket_table_free(table);
        if (oldest == NO_TICKET && kind == LOG_LATE)
            ticket_table_free(&core->recovered);
    }
}

/* The ticket that a table has for an entry is the one just before the entry's own. */
bool pass_logs_have(const struct core *core, const struct route *route, struct slice key)
{
    for (enum log_kind kind = 0; kind < LOG_KINDS; kind++) {
        uint64_t oldest = route->logs[kind].oldest_ticket;
        if (oldest != NO_TICKET && was_logged_after(core, &core->logged[kind], route, key, oldest - 2))
            return true;
    }
    return was_logged_after(core, &core->recovered, route, key, 0);
}

bool pass_logs_are_empty(const struct route *route)
{
    return route->logs[LOG_SECOND].oldest_ticket == NO_TICKET && route->logs[LOG_LATE].oldest_ticket == NO_TICKET;
}

void pass_logs_clear(struct core *core, struct route *route)
{
    for (struct pass_log *log = route->logs; log < route->logs + LOG_KINDS; log++) {
        task_cancel(core, log->comparison);
        spill_clear(&core->spills, &log->entries);
        buf_free(&log->in_hand);
        *log = (struct pass_log){.oldest_ticket = NO_TICKET};
    }
}
