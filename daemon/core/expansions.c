#include "core/expansions.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "core/passes.h"
#include "core/queries.h"
#include "core/shortened.h"
#include "model/tuple.h"
#include "rules/effects.h"
#include "rules/field_values.h"
#include "rules/partial_key.h"

enum { TIME_SLOTS = 8192, LANDING_MS = 1000, CLOCK_LAG_MS = 100 };
/* A rule's budget gains one read with each expansion, and one in each of these periods. */
enum { MS_PER_READ = 10, MAX_SAVED_READS = 256 };
enum { KEYS_PER_TICK = 4096 };

/* Slots are shared by hash. A collision only makes a time seem later, which costs a read. */
struct expansion_times {
    struct last_expansion {
        uint64_t ticket;
        int64_t visible_ms;      /* by when its commit could be seen */
    } expanded[TIME_SLOTS];      /* by partial key */
    int64_t sent_ms[TIME_SLOTS]; /* by whole key */
};

static size_t slot_of(const struct core *core, struct slice text)
{
    return XXH3_64bits_withSeed(text.data, text.size, core->seed) % TIME_SLOTS;
}

struct expander {
    struct core *core;
    struct rule_state *rule;
    struct plan *plan;
    const struct round *round;
    struct partial_key partial;
    struct renderer renderer;
};

/* `reads_due_ms` is when the budget will be whole again. */
static bool spend_read(const struct core *core, struct rule_state *rule)
{
    int64_t due_ms = rule->reads_due_ms > core->now_ms ? rule->reads_due_ms : core->now_ms;
    if (due_ms >= core->now_ms + MAX_SAVED_READS * MS_PER_READ)
        return false;
    rule->reads_due_ms = due_ms + MS_PER_READ;
    return true;
}

/* A delete needs no later pass of its own, as the partial key's will find the key if it is back. */
static void take_key(struct expander *e, const struct effect *effect, bool is_wanted)
{
    struct effect removal = effect_as_delete(effect);
    if (effect->op == EFFECT_QUERY && is_wanted &&
        (e->rule->rule->config->prefill || queries_is_waiting(e->rule, effect->key) || spend_read(e->core, e->rule)))
        queries_add_found(e->core, e->round, effect, true);
    else
        passes_send_answer(e->core, &removal, e->round->since_ms, false);
}

/* Gives the effect that reads a cached key again, or else a delete. */
static struct effect effect_of_key(struct expander *e, struct slice key)
{
    const struct plan *plan = e->plan;
    uint64_t free_fields = e->partial.free_fields;
    struct effect effect, removal = {EFFECT_DELETE, {plan->rule->index}, .key = key};
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct buf texts[TEMPLATE_MAX_FIELDS];
    size_t count = 0;
    bool is_known =
        plan->action != EFFECT_DELETE && pattern_match_with_colons_in(plan->pattern, ~free_fields, key, fields);
    for (size_t i = 0; is_known && i < plan->rule->key.field_count; i++) {
        if (!(free_fields >> i & 1))
            continue;
        struct buf *text = &texts[count++];
        *text = (struct buf){0};
        buf_add_slice(text, fields[i]);
        is_known = field_reverse(&plan->rule->key.fields[i], &plan->table->columns[plan->key_fields[i]], text);
        e->partial.row[plan->key_fields[i]].text = buf_slice(text);
    }
    is_known = is_known && effect_of_row(plan, e->partial.row, &e->renderer, &effect) && slice_equal(effect.key, key);
    while (count > 0)
        buf_free(&texts[--count]);
    return is_known ? effect : removal;
}

static void take_listed_key(struct expander *e, const struct cache *cache, struct slice key, struct buf *name)
{
    const struct pattern *pattern = e->plan->pattern;
    if (shortened_matches(cache->config, pattern, key)) {
        take_key(e, &(struct effect){EFFECT_DELETE, {e->plan->rule->index}, .key = key}, false);
    } else if (partial_key_name_of(pattern, e->partial.free_fields, key, name) &&
               slice_equal(buf_slice(name), e->partial.name) && !pattern_disowns(pattern, key)) {
        struct effect effect = effect_of_key(e, key);
        take_key(e, &effect, true);
    }
}

/* A partial key's way through a store's index, one shard at a time. */
struct group_walk {
    struct group_walk *next;
    struct plan *plan;
    struct cache *cache;
    struct buf partial_key; /* one effect */
    uint32_t next_shard;
    struct buf keys;   /* of the last shard, as a tuple */
    struct slice rest; /* those that have yet to be taken */
};

/* Spends one of the budget on each key. Returns whether the walk has ended. */
static bool walk_on(struct expander *e, struct group_walk *walk, size_t *budget)
{
    struct buf name = {0};
    bool is_open = true;
    for (struct slice key; is_open && *budget > 0;) {
        if (walk->rest.size > 0 && tuple_next(&walk->rest, &key)) {
            take_listed_key(e, walk->cache, key, &name);
            --*budget;
        } else {
            buf_reset(&walk->keys);
            is_open = walk->cache->groups->list(walk->cache, e->partial.name, walk->next_shard++, &walk->keys);
            walk->rest = buf_slice(&walk->keys);
        }
    }
    buf_free(&name);
    return !is_open;
}

static void expand_from_index(struct expander *e, struct cache *cache, const struct effect *partial_key, size_t *budget)
{
    struct group_walk walk = {e->rule->walks, .cache = cache};
    if (walk_on(e, &walk, budget)) {
        buf_free(&walk.keys);
        return;
    }
    walk.plan = plan_retain(e->plan);
    effect_append(&walk.partial_key, partial_key);
    e->rule->walks = xcalloc(1, sizeof walk);
    *e->rule->walks = walk;
}

static void drop_first_walk(struct rule_state *rule)
{
    struct group_walk *walk = rule->walks;
    rule->walks = walk->next;
    plan_release(walk->plan);
    buf_free(&walk->partial_key);
    buf_free(&walk->keys);
    free(walk);
}

static void continue_walks(struct core *core, struct rule_state *rule, size_t *budget)
{
    while (rule->walks && *budget > 0) {
        struct group_walk *walk = rule->walks;
        struct expander e = {core, rule, walk->plan, .round = &rule->lookups->reading};
        struct slice stored = buf_slice(&walk->partial_key);
        struct effect partial_key;
        effect_next(&stored, &partial_key);
        partial_key_read(&e.partial, e.plan, &partial_key);
        if (walk_on(&e, walk, budget))
            drop_first_walk(rule);
        renderer_free(&e.renderer);
    }
}

bool expansions_tick(struct core *core)
{
    bool has_work = false;
    for (size_t i = 0; i < core->rule_count; i++) {
        struct rule_state *rule = &core->rules[i];
        rule->walk_budget = KEYS_PER_TICK;
        continue_walks(core, rule, &rule->walk_budget);
        has_work = has_work || rule->walks;
    }
    return has_work;
}

void expansions_free(struct core *core)
{
    for (size_t i = 0; i < core->rule_count; i++)
        while (core->rules[i].walks)
            drop_first_walk(&core->rules[i]);
    free(core->expansion_times);
}

static void add_groupings(const struct plan *plan, struct key_grouping **groupings, size_t *count)
{
    for (size_t i = 0; plan && i < plan->free_set_count; i++)
        if (plan_expansion(plan, plan->free_sets[i]) == EXPAND_FROM_INDEX)
            *APPEND(*groupings, *count) = (struct key_grouping){plan->pattern, plan->free_sets[i]};
}

/* A walk needs the groups of the plan that it began with, so it ends before those change. */
void expansions_prepare_caches(struct core *core)
{
    for (size_t i = 0; i < core->rule_count; i++)
        continue_walks(core, &core->rules[i], &(size_t){SIZE_MAX});
    for (struct target *target = core->targets; target < core->targets + core->target_count; target++) {
        struct key_grouping *groupings = NULL;
        size_t count = 0;
        if (!target->cache->groups)
            continue;
        FOR_EACH_ROUTE (route, core)
            if (route->rule && route->target == target)
                add_groupings(core->rules[route->rule->index].plan, &groupings, &count);
        target->cache->groups->prepare(target->cache, groupings, count);
        free(groupings);
    }
    if (!core->expansion_times)
        core->expansion_times = xcalloc(1, sizeof *core->expansion_times);
}

static bool was_just_sent(const struct expander *e, struct slice key)
{
    int64_t sent_ms = e->core->expansion_times->sent_ms[slot_of(e->core, key)];
    return e->rule->rule->config->prefill && sent_ms && sent_ms + LANDING_MS > e->round->born_ms;
}

/* A key that was not cached is deleted all the same, as a write of an older value may have been on its way. */
static void expand_from_values(struct expander *e, bool wants_all)
{
    const struct plan *plan = e->plan;
    struct partial_key *partial = &e->partial;
    struct effect effect;
    for (size_t i = 0, count = combination_count(plan->rule, partial->free_fields); i < count; i++) {
        combination_fill(plan, partial->free_fields, i, partial->row);
        if (effect_of_row(plan, partial->row, &e->renderer, &effect))
            take_key(e, &effect,
                     wants_all || (i < partial->cached.size && partial->cached.data[i]) ||
                         was_just_sent(e, effect.key));
    }
}

/* The commit was visible by `visible_ms`. With `wants_all`, even the keys that are not cached are read. */
static void expand(struct expander *e, const struct effect *partial_key, int64_t visible_ms, bool wants_all,
                   size_t *budget)
{
    struct core *core = e->core;
    partial_key_read(&e->partial, e->plan, partial_key);
    struct last_expansion *last = &core->expansion_times->expanded[slot_of(core, e->partial.name)];
    last->ticket = core_next_ticket(core);
    last->visible_ms = visible_ms > last->visible_ms ? visible_ms : last->visible_ms;
    e->rule->reads_due_ms -= MS_PER_READ;
    enum expansion expansion = plan_expansion(e->plan, e->partial.free_fields);
    if (expansion != EXPAND_FROM_INDEX)
        expand_from_values(e, wants_all || expansion == EXPAND_TO_ALL);
    else
        FOR_ROUTES_OF (route, core, e->rule)
            expand_from_index(e, route->target->cache, partial_key, budget);
    renderer_free(&e->renderer);
}

void expansions_expand(struct core *core, const struct task *task, const struct round *round,
                       const struct effect *partial_key)
{
    struct expander e = {core, &core->rules[task->rule.index], task->read.routes->key_plan, .round = round};
    expand(&e, partial_key, task->read.visible_ms, false, &e.rule->walk_budget);
}

/* The source shows a commit before it waits for it, but the core's clock may have been read before that. */
OUT_OF_LINE void expansions_expand_now(struct core *core, const struct effect *partial_key)
{
    struct rule_state *rule = &core->rules[partial_key->rule.index];
    struct round round = {.ticket = core_next_ticket(core), .born_ms = core->now_ms, .since_ms = core_since_ms(core)};
    if (rule->plan && plan_has_free_set(rule->plan, partial_key_free_fields(partial_key)))
        expand(&(struct expander){core, rule, rule->plan, .round = &round}, partial_key, core->now_ms + CLOCK_LAG_MS,
               rule->rule->config->prefill, &(size_t){SIZE_MAX});
}

bool expansions_missed(const struct core *core, const struct rule *rule, struct slice key, const struct task *task,
                       int64_t began_ms)
{
    const struct plan *plan = rule ? core->rules[rule->index].plan : NULL;
    struct buf name = {0};
    bool missed = false;
    for (size_t i = 0; plan && !missed && i < plan->free_set_count; i++) {
        if (!partial_key_name_of(plan->pattern, plan->free_sets[i], key, &name))
            continue;
        const struct last_expansion *last = &core->expansion_times->expanded[slot_of(core, buf_slice(&name))];
        missed = task->ticket < last->ticket && began_ms <= last->visible_ms;
    }
    buf_free(&name);
    return missed;
}

void expansions_note_value(struct core *core, const struct rule *rule, struct slice key)
{
    if (core->expansion_times && rule && rule->config->prefill && rule->config->value_count > 0)
        core->expansion_times->sent_ms[slot_of(core, key)] = core->now_ms;
}
