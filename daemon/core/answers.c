/* An entry's `ticket` is the transaction that its answer has seen, and `due` is when the answer came. */
#include "core/answers.h"

#include "core/passes.h"

enum { LEDGER_SHARE = 8 };
enum { LOOKUP_GRACE_MS = 1000 }; /* for the second pass of a lookup to find its keys again */

/* The fence is not exact for an XA COMMIT. */
void answers_keep(struct core *core, const struct effect *answer, uint64_t seen)
{
    uint64_t settled = core->timeline.settled;
    core->answers.seed = core->seed;
    answers_forget(core, answer->key);
    if (seen > settled && core->last_xa_commit <= settled &&
        core->answers.bytes + effect_size(answer) < (size_t)core->config->ledger_memory / LEDGER_SHARE)
        key_queue_put(&core->answers, &(struct entry){seen, core->now_ms, .effect = *answer});
}

void answers_forget(struct core *core, struct slice key)
{
    key_queue_remove(&core->answers, key);
}

/* A change with a free field reaches keys without naming them, and so does the cause of a resync. */
static bool may_have_missed_change(const struct core *core, const struct entry *kept)
{
    const struct rule_state *rule = &core->rules[kept->effect.rule.index];
    FOR_ROUTES_OF (route, core, rule)
        if (route->resync.latest >= kept->ticket)
            return true;
    return !rule->plan || rule->plan->free_set_count > 0;
}

bool answers_repeat(struct core *core, const struct effect *query, uint64_t sequence)
{
    const struct key_node *kept = key_queue_find(&core->answers, query->key);
    if (!kept || kept->entry.effect.rule.index != query->rule.index || kept->entry.ticket < sequence ||
        may_have_missed_change(core, &kept->entry))
        return false;
    struct effect answer = effect_after(&kept->entry.effect, core->now_ms - kept->entry.due);
    passes_send_answer(core, &answer, NOT_STALE, true);
    return true;
}

void answers_trim(struct core *core)
{
    struct key_node *oldest;
    while ((oldest = core->answers.oldest) && oldest->entry.ticket <= core->released &&
           core->now_ms > oldest->entry.due + core->timeline.window_ms + LOOKUP_GRACE_MS)
        free(key_queue_take(&core->answers, oldest));
}
