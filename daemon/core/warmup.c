#include "core/warmup.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/per_row.h"
#include "core/pass_logs.h"
#include "core/passes.h"
#include "core/prefills.h"
#include "core/routes.h"
#include "core/tasks.h"
#include "core/writes.h"

enum { MAX_QUERY_TASKS = 2, KEYS_PER_TASK = 2000, TASKS_PER_SECOND = 20, MAX_FAILED = 1 << 20, SLOW_MS = 5000 };

bool warmup_is_possible(const struct route *route)
{
    return route_can_resync(route) && route->rule->config->action == EFFECT_SET && !route_is_on_demand(route);
}

uint64_t warmup_oldest_ticket(const struct route *route)
{
    const struct warmup *warmup = &route->warmup;
    if (warmup->task)
        return warmup->task_ticket;
    return warmup->cold.memory.oldest ? warmup->cold.memory.oldest->entry.ticket : NO_TICKET;
}

bool warmup_needs_saving(const struct route *route)
{
    return route->warmup.failed.count > 0 || warmup_oldest_ticket(route) <= route->warmup.repair_ticket;
}

bool warmup_is_slow(const struct core *core, const struct route *route)
{
    return warmup_oldest_ticket(route) != NO_TICKET && core->now_ms > route->warmup.busy_since_ms + SLOW_MS;
}

/* The key stays absent for now, but an application may yet fill it with an old value. */
static void leave_absent(struct core *core, struct route *route, const struct effect *effect, bool had_late_pass)
{
    struct effect removal = effect_as_delete(effect);
    if (!had_late_pass)
        pass_logs_add_late(core, route, &removal);
}

/* A key that is waiting already will be read after this change too. */
static void queue(struct core *core, struct route *route, const struct entry *entry)
{
    struct spilling_queue *cold = &route->warmup.cold;
    uint64_t hash = route_hash_key(core, route, entry->effect.key);
    if (cold->spill.count > 0 && ticket_table_has_after(&core->cold, hash, cold->memory.oldest->entry.ticket)) {
        core->cold.recurred++;
        return;
    }
    spilling_queue_put(&core->spills, cold, entry, writes_queue_limit(core) / 2);
    if (cold->spill.count == 0)
        return;
    if (!core->cold.buckets)
        core->cold.needed_from = entry->ticket;
    ticket_table_put(&core->cold, hash, entry->ticket, core_table_limit(core));
}

/* The row of a hashed key can be found only by a scan, which is what a prefill is. */
OUT_OF_LINE void warmup_add(struct core *core, struct route *route, const struct effect *effect, bool had_late_pass)
{
    const struct plan *plan = route_plan(core, route);
    leave_absent(core, route, effect, had_late_pass);
    if (!warmup_is_possible(route) || (plan && !plan->reversible && effect->value.size == 0)) {
        prefill_request(route);
        return;
    }
    if (warmup_oldest_ticket(route) == NO_TICKET)
        route->warmup.busy_since_ms = core->now_ms;
    struct entry entry = {core_next_ticket(core), .is_final = !had_late_pass, .effect = *effect};
    if (had_late_pass)
        route->warmup.repair_ticket = entry.ticket;
    queue(core, route, &entry);
}

void warmup_retry(struct core *core, struct route *route, const struct effect *effect, bool had_late_pass)
{
    struct warmup *warmup = &route->warmup;
    leave_absent(core, route, effect, had_late_pass);
    if (!warmup_is_possible(route))
        return;
    if (warmup->failed.count == 0)
        backoff_fail(&warmup->backoff, core->now_ms, RETRY_MS, MAX_RETRY_MS);
    if (warmup->failed.bytes < MAX_FAILED)
        key_queue_put(&warmup->failed, &(struct entry){.effect = *effect});
    else
        prefill_request(route);
}

void warmup_forget_failure(struct route *route, struct slice key)
{
    key_queue_remove(&route->warmup.failed, key);
}

void warmup_clear(struct core *core, struct route *route)
{
    task_cancel(core, route->warmup.task);
    spilling_queue_clear(&core->spills, &route->warmup.cold);
    key_queue_clear(&route->warmup.failed);
}

static void retry_failed(struct core *core, struct route *route)
{
    struct warmup *warmup = &route->warmup;
    if (warmup->failed.count == 0 && warmup_oldest_ticket(route) == NO_TICKET)
        backoff_reset(&warmup->backoff);
    while (warmup->failed.oldest && backoff_is_due(&warmup->backoff, core->now_ms)) {
        struct key_node *node = key_queue_take(&warmup->failed, warmup->failed.oldest);
        warmup_add(core, route, &node->entry.effect, true);
        free(node);
    }
}

static struct key_node *take_oldest(struct core *core, struct route *route)
{
    struct key_node *node = spilling_queue_take(&core->spills, &route->warmup.cold, writes_queue_limit(core) / 2);
    ticket_table_remove(&core->cold, route_hash_key(core, route, node->entry.effect.key));
    return node;
}

static void start_task(struct core *core, struct route *route)
{
    struct warmup *warmup = &route->warmup;
    const struct key_queue *cold = &warmup->cold.memory;
    bool runs_queries = route->rule->config->query;
    int64_t rate = core->config->warm_rate, count = 0;
    int64_t most =
        runs_queries && rate / TASKS_PER_SECOND < KEYS_PER_TASK ? rate / TASKS_PER_SECOND + 1 : KEYS_PER_TASK;
    struct task *task = task_new(core, READ_KEYS);
    warmup->task_ticket = cold->oldest->entry.ticket;
    task->had_late_pass = !cold->oldest->entry.is_final;
    for (; count < most && cold->oldest && cold->oldest->entry.is_final != task->had_late_pass; count++) {
        struct key_node *node = take_oldest(core, route);
        effect_append(&task->read.input, &node->entry.effect);
        free(node);
    }
    warmup->next_ms = runs_queries ? core->now_ms + count * 1000 / rate : 0;
    warmup->task = task;
    task_add_route(core, task, route);
    task_start(core, task);
}

static void give_up_all(struct core *core, struct route *route)
{
    spilling_queue_clear(&core->spills, &route->warmup.cold);
    route->prefill.was_dropped = true;
}

/* Slow queries leave one task to the rules that read rows. */
static bool has_task_for(const struct core *core, const struct route *route)
{
    return core->task_counts[READ_KEYS] < MAX_QUERY_TASKS + !route->rule->config->query;
}

/* No key is read while the route has writes queued, as its value would only join them. */
bool warmup_tick(struct core *core)
{
    bool is_paced = false;
    uint64_t oldest = NO_TICKET;
    for (size_t i = 0, first = core->warmup_turn; i < core->route_count; i++) {
        struct route *route = core->routes[(first + i) % core->route_count];
        struct warmup *warmup = &route->warmup;
        if (warmup->backoff.pause_ms)
            retry_failed(core, route);
        if (warmup_oldest_ticket(route) < oldest)
            oldest = warmup_oldest_ticket(route);
        if (warmup->task || warmup->cold.memory.count == 0 || !core_may_read_keys(core))
            continue;
        if (!route_plan(core, route)) {
            give_up_all(core, route);
        } else if (core->now_ms < warmup->next_ms) {
            is_paced = true;
        } else if (has_task_for(core, route) && route->writes.queue.memory.count == 0) {
            start_task(core, route);
            core->warmup_turn = route->id.index + 1;
        }
    }
    core->cold.needed_from = oldest;
    if (oldest == NO_TICKET)
        ticket_table_free(&core->cold);
    return is_paced;
}

void warmup_take_results(struct core *core, struct task *task, const struct read_batch *batch)
{
    struct route *route = task_route(core, task, 0);
    struct rule_state *rule = &core->rules[route->rule->index];
    struct batch_context context = {task, batch->began_ms, .since_ms = NOT_STALE};
    struct route_id id;
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        effect.rule = (struct rule_id){route->rule->index};
        *(effect.op == EFFECT_QUERY ? &rule->failed_reads : &rule->reads) += route->rule->config->query != NULL;
        passes_send_read(core, &context, route, &effect);
    }
}

/*
 * A cancelled task's keys go to the back of the queue. A save may be waiting for the task's ticket, so every key in the
 * queue takes that ticket.
 */
void warmup_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct route *route = task_route(core, task, 0);
    struct warmup *warmup = &route->warmup;
    const struct read_task *read = &task->read;
    struct effect effect;
    warmup->task = NULL;
    for (struct slice rest = buf_slice(&read->input);
         (was_cancelled || !read->succeeded) && effect_next(&rest, &effect);) {
        if (was_cancelled)
            key_queue_put(&warmup->cold.memory,
                          &(struct entry){warmup->task_ticket, .is_final = !task->had_late_pass, .effect = effect});
        else
            warmup_retry(core, route, &effect, task->had_late_pass);
    }
    for (struct key_node *node = warmup->cold.memory.oldest; was_cancelled && node; node = node->newer)
        node->entry.ticket = warmup->task_ticket;
    if (was_cancelled || (read->succeeded && !read->rejected))
        return;
    if (read->succeeded && !route->rule->config->query)
        prefill_request(route);
    if (core_log_due(core, &warmup->log_ms))
        log_warn("%s: some keys stay deleted, as their rows cannot be read again: %s", route_label(route).text,
                 read->error.text);
}
