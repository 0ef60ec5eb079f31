/* Puts the places of a graph in an order, and finds each one's shortest paths to the fields through earlier places. */
#pragma once

#include "rules/derive/equalities.h"

struct path {
    bool exists;
    unsigned cost;
    const struct vertex *end; /* which spells the field */
    place_set through;        /* the places that it reads; none if the field is the row's own */
};

struct paths {
    unsigned order[MAX_PLACES]; /* which ends with place 0 */
    unsigned count;
    size_t field_count;
    struct path *of[MAX_PLACES]; /* for each place in the order, one for each field */
};

void paths_find(struct paths *paths, struct arena *arena, const struct graph *graph, size_t field_count);
/* The places that a lookup for this one reads. */
place_set paths_through(const struct paths *paths, unsigned place);
