/*
 * What a cache server shows of itself, and what a difference between two such readings means for stoker's keys.
 *
 * Only a server that may hold older values needs a resync, which deletes keys. One that has merely lost keys needs
 * only a prefill. Redis counts its flushes and swaps for the whole server, so a rise is only a reason to look whether
 * the database that stoker uses still has its keys.
 */
#pragma once

#include "config/config.h"

/* Only the start of an earlier sample is looked for in a later one, as new keys push the rest of it out. */
enum { IDENTITY_SAMPLE_SIZE = 24, IDENTITY_SAMPLE_SOUGHT = 8 };

/* The signs that the checkpoint keeps, in its order. A sign that a server lacks is 0. */
enum identity_sign {
    SIGN_INCARNATION,   /* differs for each server process */
    SIGN_HISTORY,       /* Redis's replication id. A backup or a first replica changes it too. */
    SIGN_PROMOTED_FROM, /* the replication id of the master that the server last followed */
    SIGN_ROLE_CHANGES,  /* how many REPLICAOF commands it has run */
    SIGN_FLUSHES,       /* how many; for Redis, only a number that changes with each */
    SIGN_FLUSHED_AT,    /* memcached's time of its last flush, which outlasts `stats reset` */
    SIGN_SWAPS,
    SIGN_COUNT
};

/* A zeroed struct is a server that has not been seen. */
struct identity {
    uint64_t digest; /* changes with any restart, flush or failover. A checkpoint of format 1 has nothing else. */
    uint64_t signs[SIGN_COUNT];
    bool is_saved; /* it comes from a checkpoint, which lacks `flush_is_pending` and `has_twin` */

    bool flush_is_pending; /* memcached has been told to flush later */
    uint64_t commands;     /* how many Redis has run; it falls when the counters are reset */
    uint64_t keys;         /* in stoker's Redis database */
    bool has_twin;         /* another database has from half to twice as many */
    size_t sample_count;
    uint64_t sample[IDENTITY_SAMPLE_SIZE]; /* hashes of the first names that SCAN gives */
};

/* In rising order of what it takes to repair. */
enum cache_change {
    CHANGE_NONE,
    CHANGE_LOST_KEYS, /* keys may be missing, but those that are there are right */
    CHANGE_EMPTIED,   /* every key was removed */
    CHANGE_REPLACED,  /* another process, or other contents: keys may be missing, or old */
};

/* The identity of whatever tells nothing of itself, such as a proxy. */
#define IDENTITY_OPAQUE                                                                                                \
    {                                                                                                                  \
        .digest = 1, .signs = { [SIGN_INCARNATION] = 1 }                                                               \
    }

enum cache_change identity_compare(const struct cache_config *config, const struct identity *before,
                                   const struct identity *now);
/* Adds a master's identity to that of its cluster, which starts zeroed. */
void identity_add(struct identity *cluster, const struct identity *master);

static inline enum cache_change change_max(enum cache_change a, enum cache_change b)
{
    return a > b ? a : b;
}
