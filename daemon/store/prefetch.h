/*
 * Has the processor fetch the items of keys that are about to be used. A lookup waits for memory two or three times,
 * which is most of what it costs. Here the waits of many keys overlap. It takes no lock and changes nothing.
 */
#pragma once

#include "store/store.h"

enum { PREFETCH_KEYS = 32 };

struct prefetch {
    const struct store *store;
    unsigned lines; /* how many cache lines of each item to fetch */
    unsigned count;
    uint64_t hashes[PREFETCH_KEYS];
};

/* A write needs only the old item's header and key. A read needs its value too. */
enum prefetch_purpose { PREFETCH_FOR_WRITES = 1, PREFETCH_FOR_READS = 5 };

void prefetch_begin(struct prefetch *prefetch, const struct store *store, enum prefetch_purpose purpose);
/* Any bytes will do for a key. */
void prefetch_add(struct prefetch *prefetch, struct slice key);
/* More keys may be added afterwards. */
void prefetch_finish(struct prefetch *prefetch);
