#include "core/queries.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "core/answers.h"
#include "core/expansions.h"
#include "core/passes.h"
#include "core/resyncs.h"
#include "core/tasks.h"
#include "rules/effects.h"

enum { OVERDUE_MS = 1000, MAX_OVERDUE_KEYS = 256, MAX_KEYS_PER_TASK = 64, ROUND_MEMORY = 2 << 20 };
enum { LOOKUP_HEAD_START_MS = 100 };
enum { BATCHING_GAIN = 16 }; /* so many lookups that share a SELECT count as one that has its own */
enum { MIN_LOOKUP_PATIENCE_MS = 2000, LOOKUP_MEMORY = 32 << 20 };

static void round_clear(struct round *round)
{
    key_queue_clear(&round->keys);
    key_queue_clear(&round->taken);
    *round = (struct round){round->keys, round->taken, .since_ms = NOT_STALE};
}

static struct rounds *rounds_of(const struct core *core, struct rounds **rounds)
{
    if (!*rounds) {
        struct key_queue empty = {.seed = core->seed};
        struct round round = {empty, empty, .since_ms = NOT_STALE};
        *rounds = xcalloc(1, sizeof **rounds);
        **rounds = (struct rounds){round, .reading = round};
    }
    return *rounds;
}

static void rounds_free(struct rounds *rounds)
{
    if (!rounds)
        return;
    round_clear(&rounds->waiting);
    round_clear(&rounds->reading);
    position_free(&rounds->position);
    free(rounds);
}

void queries_free(struct core *core)
{
    expansions_free(core);
    key_queue_clear(&core->answers);
    for (size_t i = 0; i < core->rule_count; i++) {
        rounds_free(core->rules[i].queries);
        rounds_free(core->rules[i].lookups);
    }
}

static void round_add(struct core *core, struct round *round, struct entry entry, int64_t since_ms)
{
    if (!round->ticket)
        round->born_ms = core->now_ms;
    if (!round->ticket || entry.ticket < round->ticket)
        round->ticket = entry.ticket;
    round->since_ms = earlier(round->since_ms, since_ms);
    key_queue_put(&round->keys, &entry);
}

/* An answer that is on its way must not bring back a key that has been deleted for a later write. */
static void delete_key(struct core *core, struct rounds *rounds, const struct round *round, const struct entry *entry,
                       int64_t since_ms, bool stays)
{
    if (round == &rounds->waiting) {
        key_queue_remove(&rounds->reading.keys, entry->effect.key);
        key_queue_remove(&rounds->reading.taken, entry->effect.key);
    }
    passes_delete_query_key(core, &entry->effect, since_ms,
                            !stays && entry->is_final ? READ_WHEN_THERE_IS_TIME : READ_IS_PLANNED);
}

static void make_overdue(struct core *core, struct rounds *rounds, struct round *round)
{
    size_t count = 0;
    if (round->is_overdue)
        return;
    round->is_overdue = true;
    for (const struct key_node *node = round->taken.oldest; node; node = node->newer)
        delete_key(core, rounds, round, &node->entry, round->since_ms, true);
    for (struct key_node *node = round->keys.oldest, *next; node; node = next) {
        bool stays = ++count <= MAX_OVERDUE_KEYS;
        next = node->newer;
        delete_key(core, rounds, round, &node->entry, round->since_ms, stays);
        if (!stays)
            free(key_queue_take(&round->keys, node));
    }
    round->since_ms = NOT_STALE;
}

/* With `sync`, a commit waits for its keys, so they cannot keep their old values until they are read. */
static void add_query(struct core *core, const struct entry *entry, int64_t since_ms)
{
    struct rounds *rounds = rounds_of(core, &core->rules[entry->effect.rule.index].queries);
    struct round *waiting = &rounds->waiting;
    answers_forget(core, entry->effect.key);
    waiting->later_passes += since_ms == NOT_STALE;
    if (waiting->keys.bytes > ROUND_MEMORY || (core->config->sync && since_ms != NOT_STALE))
        make_overdue(core, rounds, waiting);
    bool stays = !waiting->is_overdue || waiting->keys.count < MAX_OVERDUE_KEYS ||
                 key_queue_find(&waiting->keys, entry->effect.key);
    if (stays)
        round_add(core, waiting, *entry, waiting->is_overdue ? NOT_STALE : since_ms);
    if (waiting->is_overdue)
        delete_key(core, rounds, waiting, entry, since_ms, stays);
}

void queries_give_up_lookups(struct core *core, struct rule_id rule, int64_t since_ms, const char *why)
{
    resync_request_since(core, &(struct resync_request){rule, resync_cause_printf(RESYNC_LOOKUP, "%s", why)}, since_ms);
}

static void drop_lookups(struct core *core, struct rule_id rule, struct rounds *rounds, const char *why)
{
    queries_give_up_lookups(core, rule, rounds_since_ms(rounds), why);
    core->rules[rule.index].resynced_until = core->timeline.sequence;
    round_clear(&rounds->waiting);
    key_queue_clear(&rounds->reading.keys);
    key_queue_clear(&rounds->reading.taken);
}

static void add_lookup(struct core *core, const struct entry *entry, int64_t since_ms, uint64_t sequence)
{
    struct rounds *rounds = rounds_of(core, &core->rules[entry->effect.rule.index].lookups);
    round_add(core, &rounds->waiting, *entry, since_ms);
    rounds->waiting.later_passes += since_ms == NOT_STALE;
    rounds->waiting.newest = sequence > rounds->waiting.newest ? sequence : rounds->waiting.newest;
    if (rounds->waiting.keys.bytes > LOOKUP_MEMORY)
        drop_lookups(core, entry->effect.rule, rounds, "too many lookups were waiting");
}

static void add(struct core *core, const struct effect *effect, int64_t since_ms, bool is_final, uint64_t sequence)
{
    const struct rule_state *rule = &core->rules[effect->rule.index];
    struct entry entry = {core_next_ticket(core), .is_final = is_final, .effect = *effect};
    if (rule->first_route == rule->end_route)
        return;
    if (effect->op == EFFECT_LOOKUP)
        add_lookup(core, &entry, since_ms, sequence);
    else
        add_query(core, &entry, since_ms);
}

OUT_OF_LINE void queries_add(struct core *core, const struct effect *effect, int64_t since_ms, bool is_final)
{
    add(core, effect, since_ms, is_final, core->timeline.settled);
}

void queries_add_second(struct core *core, const struct effect *effect, uint64_t sequence)
{
    if (effect->op == EFFECT_LOOKUP || !answers_repeat(core, effect, sequence))
        add(core, effect, NOT_STALE, true, sequence);
}

/* A round that leaves no key stale has only second and late passes. */
void queries_add_found(struct core *core, const struct round *lookups, const struct effect *effect, bool is_final)
{
    if (lookups->since_ms == NOT_STALE && answers_repeat(core, effect, lookups->newest))
        return;
    add_query(core, &(struct entry){lookups->ticket, .is_final = is_final, .effect = *effect}, lookups->since_ms);
}

bool queries_is_waiting(const struct rule_state *rule, struct slice key)
{
    return rule->queries && key_queue_find(&rule->queries->waiting.keys, key);
}

static size_t count_later_passes(const struct rounds *rounds)
{
    return rounds ? rounds->waiting.later_passes + rounds->reading.later_passes : 0;
}

/* First passes do not count, or a steady flow of changes would keep the late passes waiting for ever. */
bool queries_are_busy(const struct core *core, const struct effect *effect)
{
    const struct rule_state *rule = &core->rules[effect->rule.index];
    return (effect->op == EFFECT_QUERY || effect->op == EFFECT_LOOKUP) &&
           count_later_passes(rule->queries) + count_later_passes(rule->lookups) >= MAX_OVERDUE_KEYS;
}

void queries_give_up(struct core *core, const struct round *round, const struct entry *entry, enum next_read next)
{
    if (entry->effect.op == EFFECT_LOOKUP)
        queries_give_up_lookups(core, entry->effect.rule, round->since_ms, "a lookup failed");
    else
        passes_delete_query_key(core, &entry->effect, round->since_ms, next);
}

static void start_task(struct core *core, struct rule_state *rule, struct rounds *rounds)
{
    struct round *round = &rounds->reading;
    struct task *task = task_new(core, rounds == rule->lookups ? READ_LOOKUPS : READ_QUERIES);
    size_t share = (round->keys.count + round->taken.count) / (size_t)core->config->query_connections + 1;
    for (size_t count = 0, cost = 0;
         count < share && cost < (size_t)MAX_KEYS_PER_TASK * BATCHING_GAIN && round->keys.oldest; count++) {
        struct key_node *node = key_queue_take(&round->keys, round->keys.oldest);
        cost += effect_batching_watch(rule->plan, &node->entry.effect) ? 1 : BATCHING_GAIN;
        effect_append(&task->read.input, &node->entry.effect);
        key_queue_put(&round->taken, &node->entry);
        task->is_final = task->is_final || node->entry.is_final;
        free(node);
    }
    task->rule = (struct rule_id){rule->rule->index};
    FOR_ROUTES (route, core, rule->first_route, rounds == rule->lookups ? rule->end_route : rule->first_route + 1)
        task_add_route(core, task, route);
    position_copy(&task->read.position, &rounds->position);
    task->read.position_ms = rounds->was_settled ? 0 : rounds->begun_ms;
    rounds->task_count++;
    if (task->read.routes->store) /* an older answer must not land after the task has found its key absent */
        task_route(core, task, 0)->target->cache->driver->flush(task_route(core, task, 0)->target->cache);
    task_start(core, task);
}

/* A slow rule leaves one connection to the others, and to its own lookups. */
static bool has_connection_for(const struct core *core, const struct rounds *rounds)
{
    size_t connections = (size_t)core->config->query_connections;
    return core->task_counts[READ_QUERIES] + core->task_counts[READ_LOOKUPS] < connections &&
           (rounds->task_count == 0 || rounds->task_count + 1 < connections);
}

/* A rule that lacks its plan may be about to get one, while definitions are being read. */
static void hand_out(struct core *core, struct rule_state *rule, struct rounds *rounds)
{
    struct round *round = &rounds->reading;
    if (rule->first_route == rule->end_route || !rule->plan || rule->plan->action != rule->rule->config->action) {
        while (round->keys.oldest && core->source != SOURCE_READING_SCHEMA) {
            struct key_node *node = key_queue_take(&round->keys, round->keys.oldest);
            queries_give_up(core, round, &node->entry, READ_WHEN_THERE_IS_TIME);
            free(node);
        }
        return;
    }
    while (round->keys.oldest && core_may_read_keys(core) && has_connection_for(core, rounds)) {
        start_task(core, rule, rounds);
        core->query_turn = rule->rule->index + 1;
    }
}

static bool is_older(const struct core *core, const struct round *round, int64_t age_ms)
{
    return round->ticket && core->now_ms >= round->born_ms + age_ms;
}

static void expire_queries(struct core *core, struct rounds *rounds)
{
    if (is_older(core, &rounds->reading, OVERDUE_MS))
        make_overdue(core, rounds, &rounds->reading);
    if (is_older(core, &rounds->waiting, OVERDUE_MS))
        make_overdue(core, rounds, &rounds->waiting);
}

/*
 * The keys that a lookup would find are stale while it waits, but a resync would make all of the rule's keys cold. So
 * lookups get half of `max_lag`, which leaves the other half for the resync. If only a few are waiting, one slow read
 * may be what holds them up, and they wait for its timeout. Time without a source does not count.
 */
static void expire_lookups(struct core *core, const struct rule *rule, struct rounds *rounds)
{
    bool is_backed_up = rounds->reading.keys.count > MAX_OVERDUE_KEYS;
    bool is_open = rounds->reading.keys.count + rounds->reading.taken.count > 0;
    int64_t least_ms = MIN_LOOKUP_PATIENCE_MS + (is_backed_up ? 0 : rule->config->timeout_ms);
    int64_t share_ms = core->config->max_lag_ms / 2;
    int64_t patience_ms = rule->config->interval_ms + (share_ms > least_ms ? share_ms : least_ms);
    if (core_may_read_keys(core) && core->now_ms >= core->attached_ms + patience_ms &&
        ((is_open && is_older(core, &rounds->reading, patience_ms)) || is_older(core, &rounds->waiting, patience_ms)))
        drop_lookups(core, (struct rule_id){rule->index}, rounds, "its lookups are too far behind");
}

/* The lookups of the same commits are about to find keys that may be in the round already, so it gives them a moment.
 */
static bool awaits_lookups(const struct core *core, const struct rule_state *rule, const struct rounds *rounds)
{
    return rounds == rule->queries && rule->lookups &&
           (rule->lookups->reading.ticket || rule->lookups->waiting.ticket) &&
           !is_older(core, &rounds->waiting, rule->rule->config->interval_ms + LOOKUP_HEAD_START_MS);
}

static bool advance(struct core *core, struct rule_state *rule, struct rounds *rounds)
{
    if (!rounds)
        return false;
    int64_t interval_ms = core->source == SOURCE_DRAINING ? 0 : rule->rule->config->interval_ms;
    bool is_expanding = rounds == rule->lookups && rule->walks;
    if (rounds->reading.ticket && rounds->task_count == 0 && rounds->reading.keys.count == 0 && !is_expanding)
        round_clear(&rounds->reading);
    if (rounds == rule->queries)
        expire_queries(core, rounds);
    else
        expire_lookups(core, rule->rule, rounds);
    if (!rounds->reading.ticket && rounds->waiting.ticket && core->now_ms >= rounds->begun_ms + interval_ms &&
        !awaits_lookups(core, rule, rounds)) {
        struct round empty = rounds->reading;
        rounds->reading = rounds->waiting;
        rounds->waiting = empty;
        position_copy(&rounds->position, &core->timeline.position);
        rounds->sequence = core->timeline.sequence;
        rounds->begun_ms = core->now_ms;
        rounds->was_settled = timeline_is_settled(&core->timeline);
    }
    hand_out(core, rule, rounds);
    return rounds->waiting.ticket && !rounds->reading.ticket;
}

/* Lookups get the free connections first. */
bool queries_tick(struct core *core)
{
    bool is_waiting = expansions_tick(core);
    size_t first = core->query_turn, count = core->rule_count;
    answers_trim(core);
    for (int are_queries = 0; are_queries < 2; are_queries++) {
        for (size_t i = 0; i < count; i++) {
            struct rule_state *rule = &core->rules[(first + i) % count];
            is_waiting = advance(core, rule, are_queries ? rule->queries : rule->lookups) || is_waiting;
        }
    }
    return is_waiting;
}

static bool has_round_from(const struct rounds *rounds, int64_t time_ms)
{
    return rounds && ((rounds->waiting.ticket && rounds->waiting.born_ms <= time_ms) ||
                      (rounds->reading.ticket && rounds->reading.born_ms <= time_ms));
}

bool queries_have_round_from(const struct rule_state *rule, int64_t time_ms)
{
    return has_round_from(rule->queries, time_ms) || has_round_from(rule->lookups, time_ms);
}

static bool holds_up(const struct round *round, uint64_t ticket, bool or_deleted)
{
    return round->ticket && round->ticket <= ticket && !(or_deleted && round->is_overdue);
}

static bool have_passed(const struct rounds *rounds, uint64_t ticket, bool or_deleted)
{
    return !rounds ||
           !(holds_up(&rounds->waiting, ticket, or_deleted) || holds_up(&rounds->reading, ticket, or_deleted));
}

bool queries_passed(const struct core *core, uint64_t ticket, bool or_deleted)
{
    for (size_t i = 0; i < core->rule_count; i++)
        if (!have_passed(core->rules[i].queries, ticket, or_deleted) ||
            !have_passed(core->rules[i].lookups, ticket, or_deleted))
            return false;
    return true;
}

int64_t rounds_since_ms(const struct rounds *rounds)
{
    return rounds ? earlier(rounds->waiting.since_ms, rounds->reading.since_ms) : NOT_STALE;
}
