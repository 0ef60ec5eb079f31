#include "core/query_results.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "core/answers.h"
#include "core/expansions.h"
#include "core/pass_logs.h"
#include "core/queries.h"
#include "core/tasks.h"
#include "core/writes.h"
#include "rules/partial_key.h"

static struct rounds *rounds_of_task(const struct core *core, const struct task *task)
{
    const struct rule_state *rule = &core->rules[task->rule.index];
    return task->read.kind == READ_LOOKUPS ? rule->lookups : rule->queries;
}

static bool was_asked(const struct task *task, struct slice key)
{
    struct effect asked;
    for (struct slice rest = buf_slice(&task->read.input); effect_next(&rest, &asked);)
        if (slice_equal(asked.key, key))
            return true;
    return false;
}

/* A partial key that another lookup has found is in no ledger, so its late pass is logged here. */
static void take_partial_key(struct core *core, const struct task *task, struct round *round,
                             const struct effect *effect)
{
    const struct rule_state *rule = &core->rules[task->rule.index];
    bool is_found = !was_asked(task, effect->key);
    if (!plan_has_free_set(task->read.routes->key_plan, partial_key_free_fields(effect)))
        queries_give_up_lookups(core, task->rule, round->since_ms, "its watches have been derived anew");
    else
        expansions_expand(core, task, round, effect);
    if (is_found && task->is_final && rule->first_route < rule->end_route)
        pass_logs_add_late(core, core->routes[rule->first_route], effect);
    if (!is_found)
        key_queue_remove(&round->taken, effect->key);
}

/*
 * A lookup's own effect follows the keys that it has found. Lookups that were dropped meanwhile get no second pass, so
 * a key that was deleted for one would never be read again; their resync sees to those keys.
 */
static void take_found(struct core *core, const struct task *task, struct round *round, struct slice results)
{
    struct route_id route;
    struct effect effect;
    while (round->taken.count > 0 && read_result_next(&results, &route, &effect)) {
        effect.rule = task->rule;
        if (effect.op == EFFECT_QUERY && !task->read.saw_position && round->since_ms != NOT_STALE)
            writes_note_change(core, task_route(core, task, 0)->target, effect.key);
        if (effect_is_partial(&effect))
            take_partial_key(core, task, round, &effect);
        else if (effect.op == EFFECT_LOOKUP)
            key_queue_remove(&round->taken, effect.key);
        else if (effect.op == EFFECT_QUERY)
            queries_add_found(core, round, &effect, task->is_final);
        else
            passes_send_answer(core, &effect, round->since_ms, task->is_final);
        if (effect.op != EFFECT_LOOKUP)
            passes_shield_found(core, &effect, round->since_ms != NOT_STALE);
    }
}

/* A key that is waiting will be read again, and counts as stale until then. */
static void take_answer(struct core *core, const struct task *task, const struct entry *asked,
                        const struct effect *answer, int64_t began_ms)
{
    const struct rule_state *rule = &core->rules[answer->rule.index];
    const struct round *round = &rule->queries->reading;
    if (expansions_missed(core, rule->rule, answer->key, task, began_ms) && !queries_is_waiting(rule, answer->key)) {
        passes_delete_query_key(core, &asked->effect, round->since_ms, READ_WHEN_THERE_IS_TIME);
        return;
    }
    passes_send_answer(core, answer, round->since_ms, asked->is_final);
    expansions_note_value(core, rule->rule, answer->key);
    if (!asked->is_final && task->read.saw_position && !task->read.routes->store &&
        !queries_is_waiting(rule, answer->key))
        answers_keep(core, answer, rule->queries->sequence);
}

/* An answer that is late, or from an earlier definition, leaves its key unanswered. */
void query_results_take(struct core *core, struct task *task, const struct read_batch *batch)
{
    struct round *round = &rounds_of_task(core, task)->reading;
    struct route_id route;
    struct effect answer;
    if (task->read.kind == READ_LOOKUPS) {
        take_found(core, task, round, buf_slice(&batch->results));
        return;
    }
    if (passes_read_is_late(core, batch->began_ms) || task_is_outdated(core, task))
        return;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &route, &answer);) {
        struct key_node *asked = key_queue_take(&round->taken, key_queue_find(&round->taken, answer.key));
        answer.rule = task->rule;
        bool was_run = answer.op != EFFECT_QUERY;
        core->rules[task->rule.index].reads += was_run;
        if (asked && was_run)
            take_answer(core, task, &asked->entry, &answer, batch->began_ms);
        free(asked);
    }
}

void query_results_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct rule_state *rule = &core->rules[task->rule.index];
    struct rounds *rounds = rounds_of_task(core, task);
    struct round *round = &rounds->reading;
    uint64_t failures = 0;
    struct effect asked;
    rounds->task_count--;
    if (!task->read.saw_position && route_is_on_demand(task_route(core, task, 0)))
        task_route(core, task, 0)->unsent = core->timeline.sequence;
    if (was_cancelled) { /* the position may be another server's, so it is neither waited for nor known to be seen */
        rounds->was_settled = true;
        rounds->sequence = 0;
    }
    for (struct slice rest = buf_slice(&task->read.input); effect_next(&rest, &asked);) {
        struct key_node *node = key_queue_take(&round->taken, key_queue_find(&round->taken, asked.key));
        if (node && was_cancelled)
            key_queue_put(&round->keys, &node->entry);
        else if (node)
            queries_give_up(core, round, &node->entry, READ_AFTER_FAILURE);
        failures += node && !was_cancelled;
        free(node);
    }
    rule->failed_reads += failures;
    if (failures && (task->read.rejected || !task->read.succeeded) && core_log_due(core, &rule->log_ms))
        log_warn("rule \"%s\": %" PRIu64 " reads have failed so far, and their keys are deleted until one succeeds: %s",
                 rule->rule->config->name, rule->failed_reads, task->read.error.text);
}
