/* Some keys of one rule, each with what the database and the cache say of it. */
#pragma once

#include "cache/browse.h"
#include "reads/scan.h"

struct probe {
    struct slice key;          /* first, so that a slice can stand in for a probe in a comparison */
    struct slice tuple;        /* empty if the row has to be found from the key */
    uint64_t expected, cached; /* digests of the values; 0 for none */
    uint64_t version;          /* of the cached value */
    bool has_row;              /* set by probes_read_database(), for a row rule */
};

/* A zeroed struct is empty. */
struct probes {
    struct probe *at;
    size_t count;
};

/* Copies the probe, with its key and tuple. */
void probes_add(struct probes *probes, const struct probe *probe);
void probes_free(struct probes *probes);
void probes_replace(struct probes *probes, size_t index, const struct probe *probe);

/* What `expected` is for a key that should have this effect. */
uint64_t probe_expectation(const struct effect *effect);
/* Orders the probes by key, and keeps each key once. */
void probes_sort(struct probes *probes);
/* Sorts the probes, and sets `expected`. */
bool probes_read_database(struct probes *probes, const struct plan *plan, struct sql *sql, struct error *error);
/* Sets `cached` and `version`. Each key is looked for on its cache_home(). */
bool probes_read_cache(struct probes *probes, const struct plan *plan, struct cache_server server, struct error *error);
bool probes_delete(const struct probes *probes, struct cache_server server, struct error *error);
