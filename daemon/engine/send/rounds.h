/*
 * The keys whose queries, and the lookups, that are still to be run. A rule's are run in rounds, one round at a time,
 * each key once in a round however often it was written. A round begins with all that has been waiting, and is read
 * once the stream's position at that moment is visible.
 *
 * A key keeps its old value meanwhile, which spares a hot key its misses. A round that is overdue has its keys deleted.
 */
#pragma once

#include "core/ledger.h"
#include "model/position.h"

/* A zeroed struct is empty. */
struct round {
    struct buf keys;    /* EFFECT_QUERYs and EFFECT_LOOKUPs, with their rule as origin */
    size_t taken;       /* bytes of them that jobs have been given */
    struct ledger open; /* those that have not been answered */
    struct ledger done; /* the others, if a lookup could find them again */
    uint64_t ticket;    /* grows from round to round */
    int64_t born_ms;
    int64_t lookups_since_ms; /* when the oldest that may be open was added, or 0 */
    bool overdue, has_lookups;
};

struct rule_rounds {
    struct round waiting, reading;
    struct round failed; /* deleted keys, which wait again at `retry_at_ms` */
    int64_t retry_at_ms, retry_pause_ms;
    struct position position; /* at which `reading` began, and when */
    int64_t begun_ms;
    bool was_settled;
    size_t jobs;
    uint64_t reads, failures;
    int64_t log_ms;
};

/* A zeroed struct is empty. */
struct rounds {
    struct rule_rounds **at; /* by rule; NULL for one that has had no key */
    size_t count;
    size_t waiting_size;
    uint64_t tickets; /* the latest */
};

void rounds_free(struct rounds *rounds);
struct rule_rounds *rounds_of(struct rounds *rounds, uint32_t rule);

/* Adds the effect to one of its rule's rounds, unless its key is open or done there. Returns whether it did. */
bool rounds_add(struct rounds *rounds, struct round *round, const struct effect *effect);
/* Makes the waiting round the one to read. */
void rounds_begin(struct rounds *rounds, struct rule_rounds *rule);
/* Whether the stream should wait. */
bool rounds_are_full(const struct rounds *rounds);
/* Whether every round up to a ticket is over. With `or_deleted`, it is enough that it has left no key stale. */
bool rounds_passed(const struct rounds *rounds, uint64_t ticket, bool or_deleted);
/* Whether the rule has keys that stay deleted until their query succeeds. */
bool rounds_are_failing(const struct rounds *rounds, uint32_t rule);

bool round_is_open(const struct round *round, struct slice key);
void round_close(struct round *round, struct slice key);
/* Takes the open lookups out; they can be added again. Returns whether there were any. */
bool round_drop_lookups(struct round *round);
void round_clear(struct round *round);
