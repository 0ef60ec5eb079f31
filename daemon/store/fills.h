/*
 * Read-through, as far as the store knows it. A *fill* is the read of one missed key from the database. The store's
 * server asks for fills, and clients wait for them (misses.h); threads of the daemon take and finish them.
 *
 * A fill starts by leaving a placeholder under its key. Later misses find that and share the fill. Any write or delete
 * overrides the placeholder, and a fill's value is kept only if its placeholder is still there. So a change that the
 * daemon applies after a miss always wins over the value that the miss reads.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "store/store.h"

struct slot;

enum { FILL_MAX_BATCH = 512 };

/* What the store needs of a rule that reads through. It must outlive the fills. */
struct fill_rule {
    int64_t timeout_ms;
    unsigned owner;          /* of its items */
    bool is_batched;         /* one read serves many keys */
    unsigned max_readers;    /* while so many batches of any rules are being read, it gets only one reader */
    unsigned readers;        /* under the queue's lock */
    atomic_bool is_readable; /* otherwise a miss is a plain one */
    /* Keys that were read; misses that shared another's fill; and keys that could not be read in time. */
    _Atomic uint64_t reads, shared, failures;
};

struct fill {
    struct fills *fills;
    struct fill_rule *rule;
    TAILQ_ENTRY(fill) link;
    atomic_int references;
    uint64_t threads; /* a bit for each that waits; it changes only while the placeholder is there, under its lock */
    int64_t deadline_ms;
    atomic_bool is_done;
    struct item *item; /* once it is done: a copy of the value for those who waited, or NULL */
    uint64_t hash;
    struct slice key;
    char bytes[];
};

/* One store's queue of fills. Any thread may use it. */
struct fills;

struct fills *fills_new(struct store *store);
/* No client or reader may be left. Accepts NULL. */
void fills_free(struct fills *fills);

/* For the store's server, whose threads are numbered from 0 */

/* Returns a wakeup that is signalled when a fill that this thread waits for is done. fills_free() closes it. */
int fills_open_wakeup(struct fills *fills, unsigned thread);
/* The rule that reads this key through, or NULL. */
struct fill_rule *fills_find_rule(struct fills *fills, struct slice key);
/* Returns a reference to the fill whose placeholder the slot has; NULL if it has none. */
struct fill *fill_join(const struct slot *slot, unsigned thread);
/* Leaves a placeholder, and returns a reference to its fill; NULL if too many are waiting. Then submit the fill. */
struct fill *fill_start(struct fills *fills, struct fill_rule *rule, struct slot *slot, unsigned thread);
/* Queues the fills together, so that one reader finds all that it can read in one batch. */
void fills_submit(struct fills *fills, struct fill *const *started, size_t count);
void fill_release(struct fill *fill);

/* For the daemon */

/* The finder is called on the server's threads, with a shard's lock held. Set it once. */
typedef struct fill_rule *fill_finder(void *context, struct slice key);
void fills_set_finder(struct fills *fills, fill_finder *finder, void *context);

/*
 * Takes the oldest fill whose rule may have another reader, with more of that rule if it is batched. Returns how many
 * it put in `batch`: 0 after fills_close(), or if there is none and it `waits` not.
 */
size_t fills_take(struct fills *fills, struct fill *batch[FILL_MAX_BATCH], bool waits);
/* Ends every wait in fills_take(), now and later. */
void fills_close(struct fills *fills);

/* Removes the placeholder, so that the fill's value goes only to the clients that are waiting already. */
void fill_forgo_keeping(struct fill *fill);
/* Gives a fill its outcome, at most once. `ttl` is as for store_put(). A fill that gets none is a plain miss. */
void fill_set_value(struct fill *fill, struct slice value, uint32_t flags, uint32_t ttl);
void fill_set_absent(struct fill *fill, uint32_t ttl);
/* Hands a taken batch back to its clients. */
void fills_finish(struct fills *fills, struct fill *const *batch, size_t count);

/*
 * A commit reaches the daemon before other connections can see it, so a SELECT that starts after a key's change may
 * still miss it. These remember the number of each key's latest change. They go by hash, so it may be another key's.
 */
void fills_note_change(struct fills *fills, struct slice key, uint64_t sequence);
uint64_t fill_last_change(const struct fill *fill);
