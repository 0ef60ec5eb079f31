/*
 * Finds where an install keeps its keys, by looking for one key that it is sure to have. Several sites often share a
 * cache and differ only in their prefix, so the key's value is compared with the install's database. It writes nothing.
 */
#pragma once

#include "cli/preset/install.h"

struct key_search {
    struct install *install;
    struct buf key;    /* what follows the prefix; it may start with {number} */
    struct buf marker; /* text that the key's value has in any install, unless it is compressed; or empty */
    struct buf proof;  /* text that only this install's value has */

    struct candidate *candidates; /* private */
    size_t candidate_count;
};

/* Lists each of `databases` once, for all searches. Sets each install's `has_keys` or `why_not`. */
bool key_searches_run(struct key_search *searches, size_t count, const struct cache_config *cache,
                      const size_t *databases, size_t database_count, struct error *error);
void key_search_free(struct key_search *search);
