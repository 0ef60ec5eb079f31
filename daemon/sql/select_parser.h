/*
 * What the parts of the SELECT parser share. It descends recursively, and an error makes the rest of the text look
 * empty. So every loop ends by itself, every parse_ function returns a node, and only select_parse() checks for
 * failure.
 */
#pragma once

#include "sql/lexer.h"
#include "sql/select.h"

struct parser {
    struct lexer lexer;
    const char *taken_to; /* the end of the last token taken */
    struct arena *arena;
    const char *sql;
    struct select *block; /* the one whose clauses are being read */
    unsigned nesting;
    bool has_failed;
    struct error *error;
};

/* Like APPEND, for an array of the tree. */
#define PUSH(parser, array, count)                                                                                     \
    ((array) = arena_grow((parser)->arena, (array), (count), sizeof(*(array))), &(array)[(count)++])

/* Each keeps only the first error. */
void parser_fail_at(struct parser *parser, const char *place, const char *problem);
void parser_fail_expecting(struct parser *parser, const char *expected);
/* Every cycle of calls passes between these two, which bound the stack. */
void parser_enter(struct parser *parser);
void parser_leave(struct parser *parser);

/* Where the current token starts, and the text from such a place to the end of the last token taken. */
const char *parser_here(const struct parser *parser);
struct slice parser_text_from(const struct parser *parser, const char *start);

/* `choices` are keywords or one-character symbols, with spaces between them. */
bool parser_at(const struct parser *parser, const char *choices);
bool parser_at_pair(const struct parser *parser, const char *choices, const char *next_choices);
bool parser_accept(struct parser *parser, const char *choices);
bool parser_accept_pair(struct parser *parser, const char *choices, const char *next_choices);
void parser_expect(struct parser *parser, const char *choices);
void parser_advance(struct parser *parser);
/* Takes `size` bytes as one token, for numbers and operators, which the lexer splits. */
void parser_take(struct parser *parser, size_t size);
/* Steps over text that reads no data, such as a type, up to the next comma or closing bracket of this level. */
void parser_skip_clause(struct parser *parser);

bool token_is_string(struct token token);
bool parser_at_string(const struct parser *parser);
/* Whether the token is a quoted name, or a word that is not a reserved one. */
bool parser_at_name(const struct parser *parser);
/* Whether an opening bracket here holds a query, rather than an expression or a join that starts with one. */
bool parser_at_subquery(const struct parser *parser);

const char *parse_name(struct parser *parser);
/* "(a, b)" */
struct name_list parse_names(struct parser *parser);
/* "[AS] name", or NULL if there is none. */
const char *parse_alias(struct parser *parser);

/* select.c */
struct select *parse_subquery(struct parser *parser);
/* Adds the expressions that follow ORDER BY or GROUP BY. */
void parse_sort_list(struct parser *parser, struct expr_list *list);

/* select_from.c */
struct from *parse_from(struct parser *parser);

/* select_operator.c */
struct expr *expr_new(struct parser *parser, enum expr_kind kind, const char *name);
void expr_list_add(struct parser *parser, struct expr_list *list, struct expr *expr);
/* Gives `expr` the text from `start` on, and returns it. */
struct expr *expr_finish(struct parser *parser, struct expr *expr, const char *start);
struct expr *parse_expr(struct parser *parser);
/* An expression that stops before any comparison, IN or AND. */
struct expr *parse_arithmetic(struct parser *parser);
/* Adds "a, b, c". */
void parse_exprs(struct parser *parser, struct expr_list *list);

/* select_operand.c */
struct expr *parse_operand(struct parser *parser);

/* select_call.c */
/* Reads the brackets and any OVER clause after the name of `call`, and settles its kind. */
void parse_call(struct parser *parser, struct expr *call);
/* "(PARTITION BY ...)" */
struct window *parse_window(struct parser *parser);

/* select_walk.c */
/* The start of a node that lies deeper than SELECT_MAX_DEPTH, or NULL. */
const char *select_find_too_deep(const struct select *select);
