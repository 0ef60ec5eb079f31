/* The client's side of memcached's classic text protocol, which the embedded store speaks too. */
#pragma once

#include "base/effect.h"
#include "cache/link.h"

bool memcached_key_fits(struct slice key);

struct memcached_facts {
    uint64_t life;        /* changes with a restart or a flush_all */
    size_t max_item;      /* of key, value and overhead together */
    int64_t clock_offset; /* the server's Unix time less ours */
};

bool memcached_probe(struct link *link, struct memcached_facts *facts, struct error *error);

/* Appends the command for a delete, set or replace. Each gets one line in reply. */
void memcached_format(struct buf *out, const struct effect *effect, const struct memcached_facts *facts);

enum memcached_reply { MEMCACHED_DONE, MEMCACHED_REFUSED, MEMCACHED_GARBLED };
enum memcached_reply memcached_judge(struct slice line);

/* Visits every key that is there throughout, until `visit` returns false. `visit` must be quick: the server waits. */
bool memcached_list(struct link *link, bool (*visit)(void *context, struct slice key), void *context,
                    struct error *error);

/* `version` changes with every write to the key. */
typedef void memcached_found_fn(void *context, size_t index, struct slice value, uint64_t version);

/* Reports those of the keys that are cached. */
bool memcached_fetch(struct link *link, const struct slice *keys, size_t count, memcached_found_fn *found,
                     void *context, struct error *error);

bool memcached_delete(struct link *link, struct slice key, struct error *error);
