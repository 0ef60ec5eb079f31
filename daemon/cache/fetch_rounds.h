/*
 * Fetching or deleting many keys in few round trips. A server may have to hold a whole round's answers in memory, so a
 * round starts as one group of keys, and grows only while the answers are small.
 */
#pragma once

#include "cache/browse.h"
#include "cache/link.h"

/* Up to a hundred of a fetch's keys. */
struct fetch_group {
    const struct fetch *fetch;
    size_t from, to;
    void *context; /* the protocol's */
};

/* Appends the commands that ask for a group. */
typedef void group_ask_fn(struct buf *out, const struct cache_config *config, const struct fetch_group *group);
/* Reads their answers. */
typedef bool group_read_fn(struct link *link, const struct fetch_group *group, struct error *error);

bool fetch_in_rounds(struct link *link, const struct fetch *fetch, group_ask_fn *ask, group_read_fn *read,
                     void *context, struct error *error);
