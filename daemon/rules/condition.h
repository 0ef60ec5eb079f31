/*
 * A `where` or an `owns`: a small part of SQL, bound to a table. It is judged here when the answer is certain to be the
 * server's, and is otherwise left to the server.
 */
#pragma once

#include "base/error.h"
#include "model/row.h"

enum node_kind {
    NODE_COLUMN,
    NODE_NUMBER,
    NODE_STRING,
    NODE_NULL,
    NODE_OPAQUE, /* a constant that only the server reads */
    NODE_MODULO,
    NODE_COMPARISON,
    NODE_IS_NULL,
    NODE_NOT,
    NODE_AND,
    NODE_OR,
};

enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4 };

struct node {
    enum node_kind kind;
    unsigned left, right; /* earlier nodes */
    unsigned column;
    unsigned orders; /* those for which a comparison is true */
    char *text;      /* of a constant */
};

/* Immutable once built. */
struct condition {
    struct table *table;
    struct node *nodes; /* the last is the whole */
    size_t node_count;
    struct column_list columns;
    struct buf sql; /* the same condition, with its names quoted */
};

/* Returns NULL on an error. With no table, only the syntax is checked, and the result is only good for freeing. */
struct condition *condition_new(const char *text, struct table *table, struct error *error);
void condition_free(struct condition *condition);

enum judgement { MATCH_NO, MATCH_YES, MATCH_UNSURE };

/* A NULL condition matches every row. */
enum judgement condition_judge(const struct condition *condition, const struct value *row);
/* Whether every part of it can be judged for this row, even one that does not decide the whole. */
bool condition_is_sure(const struct condition *condition, const struct value *row);
