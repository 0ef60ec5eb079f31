/*
 * The keys of a route's rows that have ':' in a text field. No pattern can tell them from other applications' keys, so
 * stoker remembers each one that it meets, by a hash. A resync can then remove the key even after its row is gone.
 */
#pragma once

#include "base/buf.h"

enum { MAX_COLON_KEYS = 10000 };

/* A zeroed struct is empty. */
struct colon_keys {
    uint64_t *hashes; /* sorted */
    size_t count;
    struct buf text;    /* the same in hexadecimal, for the checkpoint */
    bool is_incomplete; /* the route has more such keys than these */
};

void colon_keys_add(struct colon_keys *keys, struct slice key);
bool colon_keys_have(const struct colon_keys *keys, struct slice key);
/* Adds the keys of another set's `text`, which may be NULL. */
void colon_keys_load(struct colon_keys *keys, const char *text);
struct colon_keys colon_keys_copy(const struct colon_keys *keys);
void colon_keys_free(struct colon_keys *keys);
