/* Some of the keys that one cache server holds. */
#pragma once

#include "cache/setup.h"

/* Set the first three members, and zero the rest. */
struct sample {
    struct cache_server server;
    size_t max_keys;
    int listing_ms;

    struct texts keys;  /* without the cache's prefix */
    bool is_late;       /* the listing was cut off */
    bool is_listable;   /* it is no proxy, and no HTTP cache */
    struct error error; /* why it was not reached or listed, or empty text */
};

/* Takes a `struct sample`, and fits run_in_parallel(). */
void sample_take(void *context);
void sample_free(struct sample *sample);
