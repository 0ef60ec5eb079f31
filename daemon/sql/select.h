/*
 * The syntax tree of a SELECT in the dialect of MySQL or MariaDB, with `:name` parameters. It has what is needed to
 * tell which rows a result depends on. Any other expression is an EXPR_OTHER, which keeps every column, parameter and
 * subquery that it contains as its operands. Names are unquoted, and not resolved.
 *
 * The parser takes some text that a server would reject, so the server remains the judge of that. It reads the text
 * as the default sql_mode does: `||` is OR, double quotes hold a string, and a backslash escapes.
 */
#pragma once

#include "base/error.h"
#include "sql/arena.h"

/* No path from the root passes more nodes than SELECT_MAX_DEPTH, so a walk of the tree may recurse. */
enum { SELECT_MAX_DEPTH = 200, SELECT_MAX_SIZE = 256 * 1024 };

struct expr_list {
    struct expr **items;
    size_t count;
};

struct name_list {
    const char **items;
    size_t count;
};

enum expr_kind {
    EXPR_COLUMN,       /* [[database.]table.]name. It may also name an alias in the select list. */
    EXPR_STAR,         /* [[database.]table.]*, which servers take only as a whole item of a select list */
    EXPR_PARAMETER,    /* `name` has no colon */
    EXPR_CONSTANT,     /* a literal; see `constant`. A minus sign is an EXPR_OTHER. */
    EXPR_VARIABLE,     /* @name or @@name */
    EXPR_AND,          /* two or more operands */
    EXPR_OR,           /* two or more operands */
    EXPR_NOT,          /* one operand. NOT IN, NOT LIKE, NOT BETWEEN and IS NOT are this around the plain form. */
    EXPR_EQUAL,        /* two operands; `name` is "=" or "<=>" */
    EXPR_IN,           /* operand 0 is among the other operands, or else among the rows of `select`. Also `= ANY`. */
    EXPR_EXISTS,       /* `select` */
    EXPR_SUBQUERY,     /* `select` as a value or a row; or as operand 1 of an EXPR_OTHER named "ANY" or "ALL" */
    EXPR_ROW,          /* (a, b) or ROW(a, b) */
    EXPR_AGGREGATE,    /* a built-in one, by `name`. COUNT(*) has no operands; GROUP_CONCAT's include its ORDER BY. */
    EXPR_WINDOW,       /* the function `name` of the operands, OVER `window` */
    EXPR_FUNCTION,     /* a built-in name(operands), also CAST, MATCH and the like, and CURRENT_DATE with no brackets */
    EXPR_UNKNOWN_CALL, /* any other [database.]name(operands), which may or may not be an aggregate */
    /*
     * `name` is the operator: "<", "<=", ">", ">=", "<>", "LIKE", "REGEXP", "BETWEEN", "IS NULL", "IS TRUE",
     * "IS FALSE", "XOR", "+", "-" (one operand or two), "*", "/", "DIV", "%", "COLLATE", "BINARY", "CASE", "INTERVAL",
     * "->>" and so on.
     */
    EXPR_OTHER,
};

enum constant_kind {
    CONSTANT_NULL,
    CONSTANT_INTEGER, /* decimal digits alone */
    CONSTANT_STRING,  /* one string in quotes, with no introducer */
    CONSTANT_OTHER,   /* 1.5, TRUE, 0x1F, _utf8mb4'text', DATE '2020-01-01' */
};

struct window {
    const char *name;           /* in a WINDOW clause; otherwise NULL */
    const char *base;           /* the named window that this one is or extends; or NULL */
    struct expr_list partition; /* its own, without that of `base` */
    struct expr_list order;     /* its ORDER BY, and then the bounds of its frame */
};

struct expr {
    enum expr_kind kind;
    struct slice text;            /* as written, without any parentheses around the whole */
    const char *database, *table; /* NULL unless written */
    const char *name;             /* in upper case for an operator, and for a function with no `database` */
    enum constant_kind constant;
    struct expr_list operands;
    struct select *select;
    struct window *window;
};

enum from_kind {
    FROM_TABLE,      /* a table, a view, or a name from a WITH clause */
    FROM_DERIVED,    /* (select) AS alias */
    FROM_JSON_TABLE, /* JSON_TABLE(document, ...) AS alias */
    FROM_INNER_JOIN, /* also a comma, CROSS JOIN and STRAIGHT_JOIN */
    FROM_LEFT_JOIN,
    FROM_RIGHT_JOIN,
};

struct from {
    enum from_kind kind;
    struct slice text;
    const char *alias; /* NULL unless written */

    const char *database, *name; /* of a FROM_TABLE; `database` is NULL unless written */
    bool has_partitions;         /* PARTITION (...) leaves out some of the table's rows */

    struct select *select; /* of a FROM_DERIVED */
    bool is_lateral;
    struct expr *document;    /* of a FROM_JSON_TABLE; it may name the tables before it */
    struct name_list columns; /* of a FROM_JSON_TABLE, or of a FROM_DERIVED that renames them */

    struct from *left, *right; /* of a join */
    struct expr *on;           /* or NULL */
    struct name_list using;
    bool is_natural;
};

struct select_item {
    struct expr *expr;
    const char *alias; /* NULL unless written */
};

struct common_table {
    const char *name;
    struct name_list columns; /* empty unless written */
    struct select *select;
};

enum select_kind {
    SELECT_BLOCK, /* SELECT ... FROM ... `TABLE t` is one too, and so is each row of VALUES. */
    SELECT_UNION, /* it has a single part in `(SELECT ... LIMIT 9) ORDER BY a`, where both levels have clauses */
    SELECT_INTERSECT,
    SELECT_EXCEPT,
};

struct select {
    enum select_kind kind;
    struct slice text;
    bool is_distinct; /* SELECT DISTINCT, or a set operation without ALL */

    /* Of any kind. */
    struct common_table *with;
    size_t with_count;
    bool is_recursive;           /* WITH RECURSIVE */
    struct expr_list order;      /* an integer constant here or in `group` is a position in the select list */
    struct expr *limit, *offset; /* each may be NULL, or arithmetic on parameters */

    /* Of a set operation. */
    struct select **parts;
    size_t part_count;

    /* Of a SELECT_BLOCK. */
    struct select_item *items;
    size_t item_count;
    struct from *from;           /* NULL without FROM, and for DUAL */
    struct expr *where, *having; /* or NULL */
    struct expr_list group;
    bool has_rollup;
    struct window **windows; /* the WINDOW clause */
    size_t window_count;
    /*
     * Whether the block's own clauses have an EXPR_AGGREGATE or an EXPR_UNKNOWN_CALL where an aggregate can stand, not
     * counting subqueries. But note that the server computes a subquery's aggregate in an outer block if all its
     * columns come from there.
     */
    bool may_aggregate;
};

/*
 * Returns NULL, with an error that says where, if `sql` is not one SELECT that the parser understands in full. The tree
 * is in the arena, and each `text` points into `sql`.
 */
const struct select *select_parse(struct arena *arena, const char *sql, struct error *error);

/* Calls `visit` for every expression at any depth, also in subqueries, parents first. */
typedef void expr_visitor(const struct expr *expr, void *context);
void expr_visit(const struct expr *expr, expr_visitor *visit, void *context);
