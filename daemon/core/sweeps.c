#include "core/sweeps.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/log.h"
#include "core/claims.h"
#include "core/passes.h"
#include "core/prefill_size.h"
#include "core/prefills.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/tasks.h"
#include "core/vouched.h"
#include "core/warmup.h"
#include "model/tuple.h"
#include "rules/pattern_index.h"

enum { MAX_SWEEPS_PER_TARGET = 8, POOL_WAIT_MS = 250 };

/* Whether a current rule stores the very keys of a retired route. Its own resync rewrites them, so they stay warm. */
static bool has_successor(const struct core *core, const struct route *retired)
{
    FOR_EACH_ROUTE (route, core)
        if (route->rule && rule_stores(route->rule) && route->target == retired->target && route->pattern &&
            route->state != ROUTE_HELD && route->claim.state == CLAIM_GRANTED && !route->pattern->owns &&
            pattern_equal(route->pattern, retired->pattern))
            return true;
    return false;
}

/* A prefill meets every row anyway, and the first server of a pool searches for the others too. */
static bool needs_colon_search(const struct route *route)
{
    return route->colon_keys.is_incomplete ||
           (!route->knows_old_rows && !route_is_prefilled(route) && route->target->server.index == 0);
}

static bool deletes_query_keys(const struct route *route)
{
    return route->resync.running.deletes_first && route->rule && route->rule->config->query && rule_stores(route->rule);
}

static int64_t delete_rate(const struct core *core, const struct route *route)
{
    const struct resync_need *need = &route->resync.pending;
    return need->deletes_first || (need->empties && !core->config->has_sweep_rate) ? 0 : core->config->sweep_rate;
}

/* A route whose sweep has failed is swept alone, so that it fails no other again. */
static bool may_share_sweep(const struct core *core, const struct route *a, const struct route *b)
{
    return a == b ||
           (!a->resync.backoff.pause_ms && !b->resync.backoff.pause_ms && delete_rate(core, a) == delete_rate(core, b));
}

static bool wants_scan(const struct route *route)
{
    return route_is_prefilled(route) && route->state == ROUTE_RESYNC_PENDING && route->resync.pending.is_real &&
           route->resync.pending.changes_values && !route->prefill.has_begun && !route->target->cache->unlistable;
}

/* Whether the routes are one rule's on servers of one pool, and one scan could serve both. */
static bool may_share_scan(const struct core *core, const struct route *a, const struct route *b)
{
    return a->rule == b->rule && a->target->server.setup == b->target->server.setup && wants_scan(a) && wants_scan(b) &&
           may_share_sweep(core, a, b);
}

static void choose_method(struct core *core, struct route *route, struct task_route *added)
{
    const struct resync_need *need = &route->resync.running;
    struct sweep_method *method = &added->sweep;
    method->seeks_orphans = !need->changes_values && plan_of_rows(added->key_plan) && route->colon_keys.count == 0 &&
                            !(added->key_plan->watches && route->target->cache->unlistable);
    method->may_be_empty = need->empties;
    method->may_scan = need->is_real && !method->seeks_orphans && added->plan && prefill_yield_to_sweep(core, route);
    method->is_repeat = !need->is_real;
    method->vouched = vouched_take(core, route);
}

static void add_route(struct core *core, struct task *task, struct route *route)
{
    struct task_route *added = task_add_route(core, task, route);
    added->colons = (struct colon_search){colon_keys_copy(&route->colon_keys), .is_needed = needs_colon_search(route)};
    resync_begin(core, route, task);
    route->resync.waits_until_ms = 0;
    if (deletes_query_keys(route)) {
        plan_release(added->plan);
        added->plan = NULL;
    }
    choose_method(core, route, added);
}

static size_t count_sweeps(const struct core *core, const struct target *target)
{
    size_t count = 0;
    for (const struct task *task = core->tasks; task; task = task->next)
        count += task->read.kind == READ_SWEEP && task_route(core, task, 0)->target == target;
    return count;
}

/* Moves the routes that can share a scan with one of the `chosen` from `due` to there. Returns the new count. */
static size_t choose_pool(const struct core *core, struct route **due, size_t count, struct route **chosen,
                          size_t first)
{
    size_t end = first;
    for (size_t i = 0; i < first; i++) {
        for (size_t j = 0; j < count && wants_scan(chosen[i]); j++) {
            if (due[j] && may_share_scan(core, chosen[i], due[j])) {
                chosen[end++] = due[j];
                due[j] = NULL;
            }
        }
    }
    return end;
}

/*
 * Starts the leader's sweep, with the routes that can share it, and sets those to NULL in `due`. Retired routes come
 * last, because a key that matches two routes goes to the first.
 */
static void start_sweep(struct core *core, struct route **due, size_t count, const struct route *leader)
{
    struct route **chosen = xcalloc(count, sizeof *chosen);
    size_t chosen_count = 0;
    for (size_t turn = 0; turn < 2 * count; turn++) {
        struct route **route = &due[turn % count];
        if (*route && (*route)->target == leader->target && !(*route)->rule == (turn >= count) &&
            may_share_sweep(core, leader, *route)) {
            chosen[chosen_count++] = *route;
            *route = NULL;
        }
    }
    chosen_count = choose_pool(core, due, count, chosen, chosen_count);
    struct task *task = task_new(core, READ_SWEEP);
    task->read.delete_rate = delete_rate(core, leader);
    for (size_t i = 0; i < chosen_count; i++)
        add_route(core, task, chosen[i]);
    for (size_t i = 0; i < chosen_count; i++)
        chosen[i]->resync.method = &task->read.routes[i].sweep;
    free(chosen);
    task_start(core, task);
}

static bool may_sweep(const struct core *core, const struct target *target)
{
    return target->cache->up && (core->now_ms >= core->sweeps_from_ms || !target->can->outlives_daemon);
}

/*
 * A sweep may delete a prefilled key and read its row later. After a crash in between, only the checkpoint tells that
 * a prefill is needed, so the sweep waits for one. If that cannot be saved, removing stale keys comes first.
 */
static bool awaits_checkpoint(struct core *core, const struct route *route)
{
    bool awaits = route_is_prefilled(route) && route->target->can->outlives_daemon && route->resync.pending.is_real &&
                  core->progress.is_enabled && core->progress.tried_ticket < route->resync.request_ticket;
    if (awaits && !core_is_saving_now(core))
        core_save_now(core);
    return awaits;
}

static bool is_due(struct core *core, struct route *route)
{
    return resync_tick(core, route) && may_sweep(core, route->target) && !claims_block(core, route);
}

/* The servers of a pool acknowledge a cause's passes at different moments, so the first waits a little for the rest. */
static bool awaits_pool(struct core *core, struct route *route)
{
    struct resync *resync = &route->resync;
    bool lacks_one = false;
    if (!wants_scan(route))
        return false;
    FOR_ROUTES_OF (other, core, &core->rules[route->rule->index])
        lacks_one =
            lacks_one || (other->target->cache->up && may_share_scan(core, route, other) && !is_due(core, other));
    if (lacks_one && !resync->waits_until_ms)
        resync->waits_until_ms = core->now_ms + POOL_WAIT_MS;
    return lacks_one && core->now_ms < resync->waits_until_ms;
}

/* A server that is down would hold up a scan that it shares. The others start again without it. */
static void leave_if_down(struct core *core, const struct route *route)
{
    struct task *task = route->resync.sweep;
    if (task && !cache_is_alive(route->target->cache) &&
        task_route(core, task, 0)->target != task_route(core, task, task->read.route_count - 1)->target)
        task_cancel(core, task);
}

void sweeps_tick(struct core *core)
{
    struct route **due = NULL;
    size_t count = 0;
    if (!core_may_scan(core))
        return;
    FOR_EACH_ROUTE (route, core) {
        leave_if_down(core, route);
        if (!is_due(core, route) || awaits_pool(core, route))
            continue;
        if (!route->rule && route->colon_keys.count == 0 && has_successor(core, route)) {
            resync_begin(core, route, NULL);
            resync_end(route, true);
            route->resync.repeat_at_ms = 0;
        } else {
            *APPEND(due, count) = route;
        }
    }
    bool waits = false; /* all together, so that they still share a listing */
    for (size_t i = 0; i < count; i++)
        waits = waits || awaits_checkpoint(core, due[i]);
    for (size_t i = 0; !waits && i < count; i++)
        if (due[i] && count_sweeps(core, due[i]->target) < MAX_SWEEPS_PER_TARGET)
            start_sweep(core, due, count, due[i]);
    free(due);
}

/* A search for orphans writes no value, and no prefill follows it. */
static bool is_refilled_by(const struct route *route, const struct task *sweep)
{
    return route->resync.sweep == sweep && route->resync.running.is_real && !route->resync.method->seeks_orphans;
}

/* Another rule's template can produce some of the same keys. If that rule prefills, they must come back. */
static void refill_neighbours(struct core *core, const struct task *task, const struct read_batch *batch)
{
    const struct target *target = task_route(core, task, 0)->target;
    struct pattern_index neighbours = {0};
    struct route_id id;
    struct effect effect;
    FOR_EACH_ROUTE (route, core)
        if (route->target == target && route_is_prefilled(route) && route->pattern && !is_refilled_by(route, task))
            pattern_index_add(&neighbours, route->pattern, route->id.index);
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        const struct column_list *near = pattern_index_find(&neighbours, effect.key);
        for (size_t i = 0; i < near->count; i++)
            if (near->at[i] != id.index && pattern_covers(core->routes[near->at[i]]->pattern, effect.key))
                prefill_request(core->routes[near->at[i]]);
    }
    pattern_index_free(&neighbours);
}

/*
 * Values that are read by an outdated definition could only be deleted, which would empty a warm rule between two
 * statements of a migration. So the sweep gives way to the next, unless its keys have been stale for too long.
 */
static bool give_way(struct core *core, struct task *task)
{
    for (size_t i = 0; i < task->read.route_count; i++) {
        struct route *route = task_route(core, task, i);
        if (route->epoch > task->read.epoch && task->read.routes[i].plan && route->resync.pending.is_real &&
            route->resync.running.since_ms > core->now_ms - core->config->max_lag_ms) {
            task_cancel(core, task);
            return true;
        }
    }
    return false;
}

/* A query can have a result though its key has no row, such as a count of 0. So an orphan's query is run too. */
static bool warms_deleted_keys(const struct route *route)
{
    if (route->resync.method->seeks_orphans)
        return route->rule && route->rule->config->query && warmup_is_possible(route);
    return deletes_query_keys(route) && !route_is_prefilled(route);
}

/* The delete of a bump rule's key is sent as a new version. A prefilled query rule is warmed by a prefill later. */
void sweeps_take_results(struct core *core, struct task *task, const struct read_batch *batch)
{
    struct batch_context context = {task, .began_ms = batch->began_ms};
    struct route_id id;
    struct effect effect;
    if (give_way(core, task))
        return;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        struct route *route = core->routes[id.index];
        struct resync *resync = &route->resync;
        if (resync->method->seeks_orphans && effect_has_value(&effect)) {
            vouched_add_row(core, route, effect.key);
            continue;
        }
        if (resync->method->may_scan)
            route->prefill.size.bytes_so_far += prefill_bytes(&effect);
        effect.rule.index = route->rule ? route->rule->index : 0;
        context.since_ms = resync->running.since_ms;
        bool stored = passes_send_read(core, &context, route, &effect);
        ++*(stored || (route->rule && route->rule->config->bumps) ? &resync->rewritten : &resync->deleted);
        if (warms_deleted_keys(route))
            warmup_add(core, route, &(struct effect){EFFECT_DELETE, effect.rule, .key = effect.key}, true);
    }
    refill_neighbours(core, task, batch);
}

/* Gives each colon key that a search has found to the rule's routes on which the application may look for it. */
static void share_colon_keys(struct core *core, const struct rule *rule, const struct colon_search *search)
{
    FOR_ROUTES_OF (route, core, &core->rules[rule->index]) {
        struct cache_server server = route->target->server;
        for (struct slice rest = buf_slice(&search->found), key; tuple_next(&rest, &key);)
            if (cache_key_fits(server.setup->config, key) && cache_home(server, key) == server.index)
                route_note_colon(route, key);
        route->colon_keys.is_incomplete |= !search->is_complete && search->found.size > 0;
    }
}

/* The keys that a sweep has left can be the rule's only if the rule has colon keys that stoker does not remember. */
static void note_colons(struct core *core, struct route *route, const struct task_route *swept)
{
    const struct colon_search *search = &swept->colons;
    if (search->is_complete && !swept->unreached && route->colon_keys.count < MAX_COLON_KEYS)
        route->colon_keys.is_incomplete = false;
    if (route->rule)
        share_colon_keys(core, route->rule, search);
    route->knows_old_rows = true;
    route->unreached = route->colon_keys.is_incomplete ? swept->unreached : 0;
    if (swept->unreached && !route->warned_of_colons)
        log_warn("%s: the resync left %" PRIu64 " keys that start the same way but have more colons; if they are this "
                 "rule's, set colons = true",
                 route_label(route).text, swept->unreached);
    route->warned_of_colons = route->warned_of_colons || swept->unreached;
}

static void log_result(const struct route *route, bool listed)
{
    struct buf text = {0};
    buf_printf(&text, "swept %s%s: deleted %" PRIu64 " keys and rewrote %" PRIu64, route_label(route).text,
               listed ? "" : " by its rows, as the cache cannot be listed", route->resync.deleted,
               route->resync.rewritten);
    if (route_needs_flush(route))
        log_error("%s; that could not reach the keys of rows that are gone", buf_text(&text));
    else
        log_info("%s", buf_text(&text));
    buf_free(&text);
}

/* Where keys cannot be listed, a sweep leaves a prefilled rule's keys to the prefill, so even a repeat needs one. */
static void finish(struct core *core, struct route *route, const struct task_route *swept, const struct read_task *read)
{
    bool listed = read->listed, kept_values = swept->sweep.seeks_orphans && !read->rejected;
    struct resync *resync = &route->resync;
    struct resync_need need = resync->running;
    resync_end(route, true);
    backoff_reset(&resync->backoff);
    route_set_problem(&route->sweep_problem, NULL);
    note_colons(core, route, swept);
    route->writes.announces = route->target->cache->config->publish != NULL;
    if (need.is_real) {
        resync->count++;
        route->has_gap = (swept->underived && resync->cause.reason != RESYNC_CACHE_REPLACED) ||
                         (route->has_gap && (!listed || route_needs_resync(route)));
        route_note_repaired(route);
    }
    if (swept->sweep.has_scanned && !read->rejected && route->epoch <= read->epoch)
        prefill_take_over(core, route, swept->sweep.scanned_rows, buf_slice(&swept->cursor));
    else if (need.is_real && !kept_values)
        prefill_request(route);
    if (!listed && !kept_values && route_is_prefilled(route)) {
        route->prefill.is_pending = true;
        route->prefill.since_ms = earlier(route->prefill.since_ms, need.since_ms);
    }
    log_result(route, listed);
}

void sweeps_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    for (size_t i = 0; i < task->read.route_count; i++) {
        struct route *route = task_route(core, task, i);
        if (!was_cancelled && task->read.succeeded) {
            finish(core, route, &task->read.routes[i], &task->read);
            continue;
        }
        resync_end(route, false);
        if (!was_cancelled)
            route_fail(core, route, READ_SWEEP, task->read.error.text);
    }
}
