/* What the connections of one serving thread share, whichever protocol they speak. */
#pragma once

#include "base/buf.h"
#include "store/fills.h"
#include "store/slot.h"

/* Clients parse the version and choose features by it, so it is that of the memcached whose replies these are. */
#define MEMCACHED_VERSION "1.6.45"

/* memcached sorts items into classes by size. The store shows all of its items as being in one. */
enum { ONLY_SLAB_CLASS = 1, SLAB_CLASSES = 64 };

/* The counters that `stats` prints under these names, and `stats reset` zeroes. */
// clang-format off
#define SERVICE_COUNTERS(X) \
    X(total_connections) X(rejected_connections) X(stalled_connections) X(memory_waits) \
    X(cmd_get) X(get_hits) X(get_misses) X(cmd_meta) \
    X(cmd_set) X(cas_hits) X(cas_misses) X(cas_badval) X(store_too_large) \
    X(cmd_touch) X(touch_hits) X(touch_misses) \
    X(delete_hits) X(delete_misses) \
    X(incr_hits) X(incr_misses) X(decr_hits) X(decr_misses) \
    X(bytes_read) X(bytes_written)
// clang-format on

/* Each thread has its own, so that counting costs no shared cache line. Any thread may read or zero them. */
struct service_counters {
#define DECLARE(name) _Atomic uint64_t name;
    SERVICE_COUNTERS(DECLARE)
#undef DECLARE
};

/* The services of all of a server's threads, which `stats` adds up. It does not change while they run. */
struct service_group {
    uint32_t started; /* by store_now() */
    unsigned port, max_connections;
    struct service *members[STORE_MAX_THREADS];
    unsigned count;
};

struct service {
    struct store *store;
    struct fills *fills; /* or NULL */
    const struct service_group *group;
    unsigned thread;         /* its index in the group */
    atomic_uint connections; /* with those that are on their way to the thread */
    struct service_counters counters;
    struct buf scratch; /* for a value that is built from the key's old one */
};

static inline void service_join(struct service *service, struct service_group *group)
{
    service->group = group;
    service->thread = group->count;
    group->members[group->count++] = service;
}

static inline unsigned service_group_connections(const struct service_group *group)
{
    unsigned total = 0;
    for (unsigned i = 0; i < group->count; i++)
        total += group->members[i]->connections;
    return total;
}
