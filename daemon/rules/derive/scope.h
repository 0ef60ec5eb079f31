/* What the names of columns stand for in each part of a query. */
#pragma once

#include "rules/derive/terms.h"
#include "sql/select.h"

struct name {
    const char *database, *table; /* NULL if it cannot be qualified by them */
    const char *column;
    struct term *source; /* a column or an output */
    struct term *value;  /* the same; but for an alias in a select list, what that stands for */
    bool is_invisible;   /* to `*` and NATURAL */
};

struct names {
    struct name *at;
    size_t count;
};

/* The columns of a FROM clause or a part of it, in the order of `*`. They differ after USING or NATURAL. */
struct from_names {
    struct names qualified, unqualified;
};

struct scope {
    struct scope *outer;
    struct from_names columns;
    struct names aliases; /* of the select list, so far as it is read */
    bool sees_aliases;    /* as GROUP BY, HAVING and ORDER BY do; a subquery always sees them */
    bool is_having;
    size_t references; /* how many names have been found here */

    const struct select *with; /* whose WITH clause applies; or NULL */
    size_t with_count;         /* how many of its tables can be seen */

    struct block *block; /* of a SELECT's own clauses, other than FROM; else NULL */
};

/*
 * Returns false if nothing has the name. It adds all that the name may stand for to `sources`, and sets `*value` to
 * NULL if that is more than one thing.
 */
bool scope_find(struct arena *arena, struct scope *scope, const struct expr *column, struct terms *sources,
                struct term **value);
/* The columns that `*` or `table.*` stands for. */
struct names scope_expand_star(struct arena *arena, const struct scope *scope, const struct expr *star);

/*
 * The names of a join. It adds the columns that USING or NATURAL compares to `pairs`, two for each comparison. Returns
 * false if a side lacks a column of USING.
 */
bool names_join(struct arena *arena, const struct from *join, const struct from_names *left,
                const struct from_names *right, struct from_names *joined, struct terms *pairs);
