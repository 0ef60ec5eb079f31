#include "engine/jobs/refresh.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/log.h"
#include "reads/refresh_work.h"

enum { OVERDUE_MS = 1000, LONGEST_RETRY_MS = 30000, MOST_KEYS_A_JOB = 64, MOST_READING = 16 << 20 };
enum { LONGEST_LOOKUP_WAIT_MS = 1000 }; /* beyond the interval, and the timeouts of two reads */

static void delete_key(const struct crew *crew, const struct effect *effect)
{
    struct effect removal = effect_as_delete(effect);
    if (effect->op != EFFECT_LOOKUP)
        dispatch_answer(crew->dispatch, &removal);
}

static void expire(const struct crew *crew, struct round *round, int64_t now_ms)
{
    struct effect effect;
    if (!round->ticket || round->overdue || now_ms < round->born_ms + OVERDUE_MS)
        return;
    round->overdue = true;
    for (struct slice rest = buf_slice(&round->keys); effect_next(&rest, &effect);)
        if (round_is_open(round, effect.key))
            delete_key(crew, &effect);
}

/* The keys that a lookup would find are stale while it waits, as behind a round of slow reads. */
static void expire_lookups(const struct crew *crew, const struct rule *rule, struct round *round, int64_t now_ms)
{
    int64_t patience_ms = rule->config->interval_ms + 2 * rule->config->timeout_ms + LONGEST_LOOKUP_WAIT_MS;
    if (round->lookups_since_ms && now_ms >= round->lookups_since_ms + patience_ms && round_drop_lookups(round))
        routes_owe_rule(crew->routes, rule->index, "its lookups are too far behind");
}

/* Deletes those of the keys that are still open. Which keys a lookup would have found, only a resync can tell. */
static size_t give_up(const struct crew *crew, struct rule_rounds *rounds, struct slice keys, bool retries)
{
    size_t count = 0;
    for (struct effect effect; effect_next(&keys, &effect);) {
        if (!round_is_open(&rounds->reading, effect.key))
            continue;
        count++;
        round_close(&rounds->reading, effect.key);
        delete_key(crew, &effect);
        if (effect.op == EFFECT_LOOKUP)
            routes_owe_rule(crew->routes, effect.origin, "a lookup failed");
        else if (retries)
            dispatch_retry(crew->dispatch, &effect);
        else
            round_close(&rounds->failed, effect.key);
    }
    return count;
}

static void take_found(const struct crew *crew, struct rule_rounds *rounds, struct effect *found)
{
    found->op = EFFECT_QUERY;
    if (rounds->reading.keys.size > MOST_READING)
        routes_owe_rule(crew->routes, found->origin, "its lookups found more keys than stoker holds");
    else if (rounds_add(&crew->dispatch->rounds, &rounds->reading, found) && rounds->reading.overdue)
        delete_key(crew, found);
}

/* An answer must not bring back a key that was deleted for a later write. */
static void take_answer(const struct crew *crew, struct rule_rounds *rounds, const struct effect *answer)
{
    rounds->reads++;
    round_close(&rounds->reading, answer->key);
    round_close(&rounds->failed, answer->key);
    if (!rounds->waiting.overdue || !round_is_open(&rounds->waiting, answer->key))
        dispatch_answer(crew->dispatch, answer);
}

/* A value that is late, or from an earlier definition, leaves its key open. */
static void take_batch(const struct crew *crew, const struct query_slot *slot, const struct batch *batch)
{
    struct rule_rounds *rounds = rounds_of(&crew->dispatch->rounds, slot->rule);
    const struct job_route *first = slot->job->routes;
    bool is_valid = !crew_is_late(crew, batch) && crew->routes->at[first->index].epoch <= slot->job->epoch;
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->effects); effect_next(&rest, &effect);) {
        if (effect.op == EFFECT_LOOKUP)
            round_close(&rounds->reading, effect.key);
        else if (first->key_plan->rule->config->is_row_rule)
            dispatch_computed(crew->dispatch, &effect);
        else if (effect.op == EFFECT_REREAD)
            take_found(crew, rounds, &effect);
        else if (!first->plan)
            dispatch_answer(crew->dispatch, &effect);
        else if (is_valid)
            take_answer(crew, rounds, &effect);
    }
}

static void finish(const struct crew *crew, struct query_slot *slot)
{
    struct job *job = slot->job;
    struct rule_rounds *rounds = rounds_of(&crew->dispatch->rounds, slot->rule);
    size_t failures = give_up(crew, rounds, buf_slice(&job->input), true);
    rounds->failures += failures;
    rounds->jobs--;
    if (failures && (job->rejected || !job->succeeded) && log_due(&rounds->log_ms))
        log_warn("rule \"%s\": %" PRIu64 " reads have failed so far, and their keys are deleted until one succeeds: %s",
                 job->routes->key_plan->rule->config->name, rounds->failures, job->error.text);
    if (job->succeeded)
        kept_sql_take_back(&slot->kept, job);
    job_free(job);
    slot->job = NULL;
}

static void tend_slot(const struct crew *crew, struct query_slot *slot)
{
    struct batch batch;
    for (int i = 0; slot->job && i < JOB_QUEUE_LENGTH && crew_take_batch(crew, slot->job, &batch); i++) {
        take_batch(crew, slot, &batch);
        batch_free(&batch);
    }
    if (slot->job && job_finished(slot->job))
        finish(crew, slot);
}

static void start(const struct crew *crew, struct query_slot *slot, uint32_t rule, struct rule_rounds *rounds)
{
    struct round *round = &rounds->reading;
    struct job *job = crew_new_job(crew, refresh_work);
    struct slice rest = slice_after(buf_slice(&round->keys), round->taken);
    size_t share = round->open.count / (size_t)crew->config->query_connections + 1;
    struct effect effect;
    for (size_t count = 0; count < share && count < MOST_KEYS_A_JOB && effect_next(&rest, &effect); count++)
        if (round_is_open(round, effect.key))
            effect_append(&job->input, &effect);
    round->taken = round->keys.size - rest.size;
    for (uint32_t i = crew->routes->spans[rule].first; i < crew->routes->spans[rule].end; i++)
        crew_add_route(crew, job, i);
    position_copy(&job->position, &rounds->position);
    job->position_ms = rounds->was_settled ? 0 : rounds->begun_ms;
    kept_sql_lend(&slot->kept, job);
    *slot = (struct query_slot){job, .rule = rule};
    rounds->jobs++;
    job_start(job);
}

/* One that has its connection comes first. */
static struct query_slot *find_slot(const struct refresher *refresher)
{
    struct query_slot *found = NULL;
    for (struct query_slot *slot = refresher->slots; slot < refresher->slots + refresher->slot_count; slot++)
        if (!slot->job && (!found || (slot->kept.sql && !found->kept.sql)))
            found = slot;
    return found;
}

/* A slow rule leaves one connection to the others. */
static void hand_out(struct refresher *refresher, const struct crew *crew, uint32_t rule, struct rule_rounds *rounds)
{
    struct round *round = &rounds->reading;
    const struct span *span = &crew->routes->spans[rule];
    const struct plan *plan = catalog_plan(crew->catalog, rule);
    if (round->taken < round->keys.size &&
        (span->first == span->end || !plan || plan->action != plan->rule->config->action)) {
        give_up(crew, rounds, slice_after(buf_slice(&round->keys), round->taken), false);
        round->taken = round->keys.size;
    }
    for (struct query_slot *slot; round->taken < round->keys.size && crew->may_start &&
                                  (rounds->jobs == 0 || rounds->jobs + 1 < refresher->slot_count) &&
                                  (slot = find_slot(refresher));) {
        start(crew, slot, rule, rounds);
        refresher->next_rule = rule + 1;
    }
}

/* The keys stay among the failed until they are answered. Those that have been are forgotten. */
static void queue_failed(struct rounds *all, struct rule_rounds *rounds)
{
    struct round old = rounds->failed;
    struct effect effect;
    rounds->failed = (struct round){0};
    for (struct slice rest = buf_slice(&old.keys); effect_next(&rest, &effect);)
        if (round_is_open(&old, effect.key) && rounds_add(all, &rounds->failed, &effect))
            rounds_add(all, &rounds->waiting, &effect);
    round_clear(&old);
}

static void retry(struct rounds *all, struct rule_rounds *rounds, int64_t now_ms)
{
    if (rounds->failed.open.count == 0) {
        round_clear(&rounds->failed);
        rounds->retry_at_ms = 0;
        if (!rounds->reading.ticket && !rounds->waiting.ticket)
            rounds->retry_pause_ms = 0;
    } else if (!rounds->retry_at_ms) {
        int64_t pause_ms = rounds->retry_pause_ms ? 2 * rounds->retry_pause_ms : JOB_RETRY_MS;
        rounds->retry_pause_ms = pause_ms < LONGEST_RETRY_MS ? pause_ms : LONGEST_RETRY_MS;
        rounds->retry_at_ms = now_ms + rounds->retry_pause_ms;
    } else if (now_ms >= rounds->retry_at_ms) {
        queue_failed(all, rounds);
        rounds->retry_at_ms = 0;
    }
}

static void advance(const struct crew *crew, uint32_t rule, bool hurries, int64_t now_ms)
{
    struct rounds *all = &crew->dispatch->rounds;
    struct rule_rounds *rounds = all->at[rule];
    int64_t interval_ms = hurries || rounds_are_full(all) ? 0 : crew->catalog->rules->at[rule]->config->interval_ms;
    if (rounds->jobs == 0 && rounds->reading.taken == rounds->reading.keys.size)
        round_clear(&rounds->reading);
    retry(all, rounds, now_ms);
    expire_lookups(crew, crew->catalog->rules->at[rule], &rounds->reading, now_ms);
    expire_lookups(crew, crew->catalog->rules->at[rule], &rounds->waiting, now_ms);
    expire(crew, &rounds->reading, now_ms);
    expire(crew, &rounds->waiting, now_ms);
    if (rounds->reading.ticket || !rounds->waiting.ticket || now_ms < rounds->begun_ms + interval_ms)
        return;
    rounds_begin(all, rounds);
    position_copy(&rounds->position, crew->routes->position);
    rounds->begun_ms = now_ms;
    rounds->was_settled = crew->timeline->settled >= crew->timeline->sequence;
}

void refresher_tend(struct refresher *refresher, const struct crew *crew, bool hurries, int64_t now_ms)
{
    struct rounds *all = &crew->dispatch->rounds;
    while (all->count > 0 && refresher->slot_count < (size_t)crew->config->query_connections)
        APPEND(refresher->slots, refresher->slot_count);
    for (size_t i = 0; i < refresher->slot_count; i++)
        tend_slot(crew, &refresher->slots[i]);
    for (size_t i = 0, first = refresher->next_rule; i < all->count; i++) {
        uint32_t rule = (uint32_t)((first + i) % all->count);
        if (all->at[rule]) {
            advance(crew, rule, hurries, now_ms);
            hand_out(refresher, crew, rule, all->at[rule]);
        }
    }
}

void refresher_cancel(struct refresher *refresher, const struct crew *crew)
{
    for (struct query_slot *slot = refresher->slots; slot < refresher->slots + refresher->slot_count; slot++) {
        if (slot->job) {
            struct rule_rounds *rounds = rounds_of(&crew->dispatch->rounds, slot->rule);
            rounds->jobs = rounds->reading.taken = 0;
            rounds->was_settled = true; /* the position may be another server's */
        }
        job_free(slot->job);
        kept_sql_close(&slot->kept);
    }
    free(refresher->slots);
    *refresher = (struct refresher){0};
}
