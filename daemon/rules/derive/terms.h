/* The values that a query speaks of, with their names resolved. A NULL term is a value of which nothing is known. */
#pragma once

#include "rules/derive/derivation.h"
#include "sql/arena.h"

struct terms {
    struct term **at;
    size_t count;
};

/* A source of rows: a place where the query reads a table, or a SELECT. */
struct relation {
    unsigned id;                   /* in the order of reading, so a part of a FROM clause has a range of them */
    unsigned level;                /* how many subqueries and optional sides of outer joins are around it */
    struct table *table;           /* NULL for a SELECT */
    struct terms columns;          /* of the table, or of the result */
    bool is_nullable;              /* an outer join or an empty group can put NULLs in place of its row */
    const struct formula *context; /* of a table: a row that cannot meet this does not affect the result */
};

enum term_kind {
    TERM_COLUMN,     /* column `index` of a table's place */
    TERM_OUTPUT,     /* column `index` of a SELECT */
    TERM_FIELD,      /* field `index` of the key */
    TERM_NULL,       /* SQL's NULL */
    TERM_EXPRESSION, /* deterministic SQL around its operands; with none, a constant */
    TERM_SPELLING,   /* equal to its one operand, but spelt as in any one row of the same group */
};

struct term {
    enum term_kind kind;
    const struct column *type; /* or NULL */
    struct relation *relation;
    unsigned index;
    struct terms operands;
    const char **pieces;      /* of an expression: the SQL before each operand, and after the last */
    bool is_call;             /* of an expression that is no filter or constant */
    enum date_part part;      /* of an expression that only takes this part of its operand */
    bool is_of_one_table;     /* of a spelling: the whole group comes from the operand's column */
    bool is_never_null;       /* of a column or an output, if its relation has a row */
    bool is_untyped_constant; /* of an output that is a parameter or NULL */
    bool is_used;             /* of a column or an output: the query's result depends on it */
    struct terms inputs;      /* of an output: the columns and outputs that it is computed from */
};

struct term *term_null(struct arena *arena);
struct term *term_constant(struct arena *arena, struct slice sql, const struct column *type);
/* The expression `open` operand `separator` operand ... `close`. NULL if an operand is. */
struct term *term_compose(struct arena *arena, const char *open, const char *separator, const char *close,
                          struct terms operands);
/* A copy of an expression or a spelling, with other operands. It is unknown or SQL's NULL if one of those is. */
struct term *term_with_operands(struct arena *arena, const struct term *term, struct terms operands);
/* What a group shows for a value by which it is grouped. */
struct term *term_of_group(struct arena *arena, struct term *key);

bool term_equal(const struct term *a, const struct term *b);
bool term_is_constant(const struct term *term);
/* Whether it is a column of a table that no outer join, as far as the query has been read, can leave out. */
bool term_has_row(const struct term *term);
bool term_is_never_null(const struct term *term);
/* The place of a table from whose row alone the term can be computed; or NULL. */
const struct relation *term_place(const struct term *term);
void term_mark_used(struct term *term);

/* Writes a term that has a place. `write_column` writes each of its columns. */
void term_write(struct buf *sql, const struct term *term,
                void (*write_column)(struct buf *sql, const struct column *column, const void *context),
                const void *context);
