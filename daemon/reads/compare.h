/*
 * Compares one rule's keys in one cache with the database, beside live writes. A key that differs is
 * only a suspect. It counts once the daemon has caught up, twice, with neither the key nor its row having changed.
 */
#pragma once

#include "core/key_hashes.h"
#include "reads/barrier.h"
#include "reads/probes.h"

struct tally {
    uint64_t checked;
    uint64_t stale;    /* cached with another value than its row gives */
    uint64_t missing;  /* not cached, though the rule prefills */
    uint64_t partial;  /* of those, members of a shared structure that is cached */
    uint64_t orphaned; /* cached, with no row */
    uint64_t repaired;
};

/* Set the members before `tally`, and zero the rest. */
struct comparison {
    struct barrier *barrier;
    const struct server *source;
    struct sql *sql;
    const struct plan *plan;
    struct cache_server server;
    bool repairs;                                                     /* by deleting stale and orphaned keys */
    void (*show)(void *context, const struct comparison *comparison); /* now and then; may be NULL */
    /* NULL, or it judges each cached key in place of a comparison of values. */
    bool (*suspects_key)(void *context, const struct probe *probe);
    void (*convict)(void *context, const struct probe *probe); /* for each suspect that counts; may be NULL */
    void *context;
    struct tally tally;

    struct probes batch, suspects;
    struct key_hashes right; /* keys that have been checked already, tagged with their servers */
    bool seeks_missing;
    bool unlisted; /* result: the cache cannot be listed, so orphaned keys were not looked for */
    size_t sample;
    uint64_t listed;
    struct error *error;
};

/*
 * Checks every cached key of the rule on each server of the cache, and if the rule prefills, that no key is missing.
 * With a `sample` other than 0, it checks that many.
 */
bool compare_cache(struct comparison *comparison, size_t sample, struct error *error);
/* Checks those of a tuple of keys that are the rule's, and cached. */
bool compare_keys(struct comparison *comparison, struct slice keys, struct error *error);
/* Checks the cached keys of `count` rows from a random place, or else from `cursor`, which moves on. */
bool compare_server(struct comparison *comparison, size_t count, struct buf *cursor, struct error *error);
