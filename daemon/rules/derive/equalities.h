/* The equalities of one case, as a graph: which values of which places are equal, and which of them spell a field. */
#pragma once

#include "rules/derive/reader.h"

/* A set of places, by their index in a graph. Equalities at further places are left out. */
typedef uint64_t place_set;
enum { MAX_PLACES = 64, NO_PLACE = MAX_PLACES };

struct vertex {
    const struct term *term;
    unsigned place;        /* or NO_PLACE for a value that no one row gives, through which equality still passes */
    size_t equal_class;    /* the same for vertices that are equal */
    size_t spelling_class; /* the same for vertices that are also spelt alike */
    uint64_t fields;       /* a bit for each field that it spells */
};

/* An equality between two vertices that is not transitive. */
struct edge {
    size_t ends[2];
    bool is_null_safe;
};

struct place {
    const struct relation *relation;
    struct terms filters;
};

struct graph {
    struct place places[MAX_PLACES];
    unsigned place_count;
    struct {
        struct vertex *at;
        size_t count;
    } vertices;
    struct {
        struct edge *at;
        size_t count;
    } edges;
};

/* `first` becomes place 0. */
void graph_build(struct graph *graph, struct arena *arena, const struct reader *reader, const struct relation *first,
                 struct facts facts);
/* "=" or "<=>" if the two are equal; else NULL. */
const char *graph_comparison(const struct graph *graph, const struct vertex *a, const struct vertex *b);
/* A value of this place, or a constant, that spells the field, and if possible a whole column; or NULL. */
const struct vertex *graph_find_field(const struct graph *graph, unsigned place, size_t field);

static inline place_set place_bit(unsigned place)
{
    return place == NO_PLACE ? 0 : (place_set)1 << place;
}
