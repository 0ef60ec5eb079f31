/*
 * Runs the queries and lookups that changes call for. A rule's queries run in rounds, one round at a time, each key
 * once in a round however often it was written. A round begins with all that has been waiting, and is read once the
 * stream's position at that moment is visible. Lookups have rounds of their own, so they never wait behind queries.
 *
 * A key keeps its old value meanwhile, which spares a hot key its misses. But a round that is a second old, or too
 * large, is *overdue*: its keys are deleted, and all but a few leave it, to be read when there is time (warmup.h).
 */
#pragma once

#include "core/passes.h"

/* Takes an EFFECT_QUERY or an EFFECT_LOOKUP. It `is_final` unless the change's second pass is still to come. */
void queries_add(struct core *core, const struct effect *effect, int64_t since_ms, bool is_final);
/* Likewise takes the second pass of a transaction, for which the first pass's answers may do (answers.h). */
void queries_add_second(struct core *core, const struct effect *effect, uint64_t sequence);
/* Takes an EFFECT_QUERY that a lookup of this round has found. */
void queries_add_found(struct core *core, const struct round *lookups, const struct effect *effect, bool is_final);
/* Whether the key is in the round of queries that has yet to begin. */
bool queries_is_waiting(const struct rule_state *rule, struct slice key);
/* Whether the effect is a query or a lookup that should wait if it can, as its round might become overdue. */
bool queries_are_busy(const struct core *core, const struct effect *effect);
/* Returns whether any round is waiting to begin. */
bool queries_tick(struct core *core);
void queries_free(struct core *core);

/* For a query or a lookup of the round that will get no answer. A query's key is deleted, and read again as `next`
 * says. */
void queries_give_up(struct core *core, const struct round *round, const struct entry *entry, enum next_read next);
/* Resyncs the rule, as nothing else can tell which keys its lookups would have found. */
void queries_give_up_lookups(struct core *core, struct rule_id rule, int64_t since_ms, const char *why);

/* Whether every round up to a ticket is over. With `or_deleted`, it is enough that it has left no key stale. */
bool queries_passed(const struct core *core, uint64_t ticket, bool or_deleted);
/* Of the oldest change that the rounds have yet to see to. They may be NULL. */
int64_t rounds_since_ms(const struct rounds *rounds);

/* Whether the effect is a lookup of a transaction for which its rule gave up lookups, and is resynced instead. */
static inline bool queries_is_needless(const struct core *core, const struct effect *effect, uint64_t sequence)
{
    return effect->op == EFFECT_LOOKUP && sequence <= core->rules[effect->rule.index].resynced_until;
}

/* Whether a query or a lookup that was added by then may still be unanswered. */
bool queries_have_round_from(const struct rule_state *rule, int64_t time_ms);
