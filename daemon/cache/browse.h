/* Reading a cache server, for the threads that may wait. Each call makes its own connections. Keys have no prefix. */
#pragma once

#include "cache/setup.h"
#include "model/effect.h"
#include "model/member.h"

struct lister {
    /* Returns false to stop. It must be quick: the server may be waiting. */
    bool (*visit)(void *context, struct slice key);
    /* Whether to visit the members of this key too, should it be such a structure. NULL stands for no. */
    bool (*wants_members)(void *context, struct slice key, enum structure structure);
    void *context;
};

/* What a server has under one key. */
struct holding {
    struct address server; /* that was asked: with Sentinel or Cluster, the key's master */
    uint64_t digest;       /* 0 if the key is absent */
    struct buf value;      /* as an effect of the fetch's encoding has it */
};

enum { DIGEST_OF_ANOTHER_TYPE = 2 }; /* of Redis key. No value has it, as their digests are odd. */

struct fetch {
    const struct slice *keys;
    size_t count;
    enum encoding encoding;
    /* For each key that is cached. `version` changes with every write, or is 0 where the server keeps none. */
    void (*found)(void *context, size_t index, uint64_t digest, uint64_t version);
    void *context;
    struct buf *values;    /* NULL, or the values that are found are appended */
    uint32_t *flags;       /* NULL, or set to the item flags of each value that memcached has, before it is `found` */
    struct address *asked; /* NULL, or set to the server that was asked last */
};

/* A proxy and an HTTP cache cannot be listed. */
bool browse_can_list(struct cache_server server, bool *listable, struct error *error);
/* Visits every key that is there throughout, at least once. */
bool browse_list(struct cache_server server, const struct lister *lister, struct error *error);
bool browse_fetch(struct cache_server server, const struct fetch *fetch, struct error *error);
/* Fetches one key with its value. Free `holding->value` even if this fails. */
bool browse_read(struct cache_server server, struct slice key, enum encoding encoding, struct holding *holding,
                 struct error *error);
bool browse_delete(struct cache_server server, const struct slice *keys, size_t count, struct error *error);
/* Writes nothing. Sets `refusal` if a Redis server forbids scripts; one that cannot be asked leaves it alone. */
void browse_try_scripts(struct cache_server server, struct slice key, struct error *refusal);

/* For the protocols: a fetch has found this value. */
void browse_report(const struct fetch *fetch, size_t index, struct slice value, uint64_t version);

/* What a fetch finds for a key that this set or replace has written. Never 0. */
uint64_t browse_digest(const struct effect *effect);
