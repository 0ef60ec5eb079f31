#include "engine/send/rounds.h"

#include "base/alloc.h"
#include "base/clock.h"

enum { MOST_WAITING = 2 << 20 };

void rounds_free(struct rounds *rounds)
{
    for (struct rule_rounds **rule = rounds->at; rule < rounds->at + rounds->count; rule++) {
        if (!*rule)
            continue;
        round_clear(&(*rule)->waiting);
        round_clear(&(*rule)->reading);
        round_clear(&(*rule)->failed);
        position_free(&(*rule)->position);
        free(*rule);
    }
    free(rounds->at);
}

struct rule_rounds *rounds_of(struct rounds *rounds, uint32_t rule)
{
    while (rounds->count <= rule)
        APPEND(rounds->at, rounds->count);
    if (!rounds->at[rule])
        rounds->at[rule] = xcalloc(1, sizeof **rounds->at);
    return rounds->at[rule];
}

bool rounds_add(struct rounds *rounds, struct round *round, const struct effect *effect)
{
    if (round_is_open(round, effect->key) || ledger_find(&round->done, 0, effect->key, &(struct ledger_entry){0}))
        return false;
    if (!round->ticket) {
        round->ticket = ++rounds->tickets;
        round->born_ms = clock_ms();
    }
    if (effect->op == EFFECT_LOOKUP && !round->lookups_since_ms) {
        round->has_lookups = true;
        round->lookups_since_ms = clock_ms();
    }
    effect_append(&round->keys, effect);
    ledger_put(&round->open, &(struct ledger_entry){.effect = {.key = effect->key}});
    if (round == &rounds->at[effect->origin]->waiting)
        rounds->waiting_size += effect_size(effect);
    return true;
}

void rounds_begin(struct rounds *rounds, struct rule_rounds *rule)
{
    rounds->waiting_size -= rule->waiting.keys.size;
    rule->reading = rule->waiting;
    rule->waiting = (struct round){0};
}

bool rounds_are_full(const struct rounds *rounds)
{
    return rounds->waiting_size > MOST_WAITING;
}

static bool holds_up(const struct round *round, uint64_t ticket, bool or_deleted)
{
    return round->ticket && round->ticket <= ticket && !(or_deleted && round->overdue && !round->has_lookups);
}

bool rounds_passed(const struct rounds *rounds, uint64_t ticket, bool or_deleted)
{
    for (struct rule_rounds **rule = rounds->at; rule < rounds->at + rounds->count; rule++)
        if (*rule &&
            (holds_up(&(*rule)->waiting, ticket, or_deleted) || holds_up(&(*rule)->reading, ticket, or_deleted)))
            return false;
    return true;
}

bool rounds_are_failing(const struct rounds *rounds, uint32_t rule)
{
    return rule < rounds->count && rounds->at[rule] && rounds->at[rule]->failed.open.count > 0;
}

bool round_is_open(const struct round *round, struct slice key)
{
    return ledger_find(&round->open, 0, key, &(struct ledger_entry){0});
}

void round_close(struct round *round, struct slice key)
{
    ledger_remove(&round->open, 0, key);
    if (round->has_lookups)
        ledger_put(&round->done, &(struct ledger_entry){.effect = {.key = key}});
}

bool round_drop_lookups(struct round *round)
{
    size_t count = round->open.count;
    struct effect effect;
    for (struct slice rest = buf_slice(&round->keys); effect_next(&rest, &effect);)
        if (effect.op == EFFECT_LOOKUP)
            ledger_remove(&round->open, 0, effect.key);
    round->lookups_since_ms = 0;
    return round->open.count < count;
}

void round_clear(struct round *round)
{
    buf_free(&round->keys);
    ledger_free(&round->open);
    ledger_free(&round->done);
    *round = (struct round){0};
}
