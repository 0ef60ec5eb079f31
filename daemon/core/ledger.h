/*
 * Each recently touched key's latest effect, oldest first, until it is due for its second pass. Entries lie end to end
 * in a chain of blocks, with a hash index. A superseded entry stays, dead, until the front reaches it.
 */
#pragma once

#include "model/effect.h"

struct ledger_entry {
    uint64_t sequence; /* of the transaction; never below an earlier entry's */
    int64_t sent_ms;   /* the first pass, from which a TTL counts */
    uint32_t target;   /* the cache server: with the effect's key, the entry's identity */
    struct route_id route;
    struct effect effect;
};

/* A zeroed struct is empty. Set `seed` at random, as keys are users' text. */
struct ledger {
    size_t count; /* of live entries */
    size_t bytes; /* allocated */

    struct ledger_block *first, *last;
    struct ledger_record **buckets;
    size_t bucket_count;
    uint64_t seed;
};

void ledger_free(struct ledger *ledger);

/* What ledger_put() would add to `bytes`. */
size_t ledger_cost(const struct ledger *ledger, const struct effect *effect);

/* Copies the entry in, in place of its key's earlier one. */
void ledger_put(struct ledger *ledger, const struct ledger_entry *entry);
void ledger_remove(struct ledger *ledger, uint32_t target, struct slice key);

/* These give an entry that is valid until the ledger next changes, or return false. */
bool ledger_find(const struct ledger *ledger, uint32_t target, struct slice key, struct ledger_entry *entry);
bool ledger_oldest(const struct ledger *ledger, struct ledger_entry *entry);

/* Visits the entries from the oldest on, until `visit` returns false. It must not change the ledger. */
void ledger_each(const struct ledger *ledger, bool (*visit)(void *context, const struct ledger_entry *entry),
                 void *context);

void ledger_remove_oldest(struct ledger *ledger);
