/*
 * What is known to hold for some rows, one from each relation that it names. A formula has no negation, so leaving a
 * part out only widens it. A NULL formula says nothing.
 */
#pragma once

#include "rules/derive/terms.h"

enum formula_kind {
    FORMULA_EQUAL,   /* `left` = `right`, so neither is NULL */
    FORMULA_OUTPUT,  /* the output `left` is `right`, which may be NULL */
    FORMULA_FILTER,  /* `left` is true; it compares columns with constants, in the language of condition.h */
    FORMULA_ALL,     /* of `parts` */
    FORMULA_ANY,     /* of `parts` */
    FORMULA_OTHERS,  /* all the parts of its one part, but for number `skipped` */
    FORMULA_IF_REAL, /* its one part, unless an outer join has put NULLs in place of `range` */
    FORMULA_NULLED,  /* its one part, with NULL for each column of `range` */
    FORMULA_GROUPED, /* what its one part, which holds for one row of `range`, says of all with the same `keys` */
};

/* The relations with ids from `first` up to, but not including, `end`. */
struct range {
    unsigned first, end;
};

struct formula {
    enum formula_kind kind;
    struct term *left, *right;
    bool is_null_safe; /* an equality that also holds between two NULLs, in columns of rows that are sure to exist */
    bool rejects_null; /* a filter that is not true if its column is NULL */
    struct {
        const struct formula **at;
        size_t count;
    } parts;
    size_t skipped;
    struct range range;
    struct terms keys;
};

/* A FORMULA_ALL of up to three parts. It may be used before more are added, as nothing reads it until the end. */
struct formula *formula_all(struct arena *arena, const struct formula *a, const struct formula *b,
                            const struct formula *c);
void formula_add(struct arena *arena, struct formula *formula, const struct formula *part);
/* A copy of `outer` with one part. */
const struct formula *formula_around(struct arena *arena, struct formula outer, const struct formula *part);

/* One way in which a formula can hold: equalities and filters, in which each output is replaced by what it is. */
struct facts {
    struct formula *at;
    size_t count;
};

struct cases {
    struct facts *at;
    size_t count;
};

/* Whenever the formula holds, one of its cases does. Past a few dozen cases, the remaining choices are left out. */
struct cases formula_cases(struct arena *arena, const struct formula *formula, size_t relation_count);
