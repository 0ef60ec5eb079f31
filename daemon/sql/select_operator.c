/*
 * Operators, from the loosest to the tightest, as the servers' grammars have them. Their manuals differ from that:
 * IN, LIKE and BETWEEN bind more tightly than a comparison, so `a = b IN (c)` is `a = (b IN (c))`.
 */
#include "base/alloc.h"
#include "sql/select_parser.h"

enum level {
    LEVEL_OR,
    LEVEL_XOR,
    LEVEL_AND,
    LEVEL_COMPARISON,
    LEVEL_BIT_OR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_BIT_XOR,
    LEVEL_SUFFIX,
};

struct infix {
    const char *spelling, *name;
    enum level level;
};

/* A symbol comes before any that it starts with. */
static const struct infix INFIXES[] = {
    {"OR", "OR", LEVEL_OR},         {"||", "OR", LEVEL_OR},
    {"XOR", "XOR", LEVEL_XOR},      {"AND", "AND", LEVEL_AND},
    {"&&", "AND", LEVEL_AND},       {"<<", "<<", LEVEL_SHIFT},
    {">>", ">>", LEVEL_SHIFT},      {"<=>", "<=>", LEVEL_COMPARISON},
    {"<=", "<=", LEVEL_COMPARISON}, {">=", ">=", LEVEL_COMPARISON},
    {"<>", "<>", LEVEL_COMPARISON}, {"!=", "<>", LEVEL_COMPARISON},
    {"<", "<", LEVEL_COMPARISON},   {">", ">", LEVEL_COMPARISON},
    {"=", "=", LEVEL_COMPARISON},   {"|", "|", LEVEL_BIT_OR},
    {"&", "&", LEVEL_BIT_AND},      {"->>", "->>", LEVEL_SUFFIX},
    {"->", "->", LEVEL_SUFFIX},     {"+", "+", LEVEL_SUM},
    {"-", "-", LEVEL_SUM},          {"*", "*", LEVEL_PRODUCT},
    {"/", "/", LEVEL_PRODUCT},      {"%", "%", LEVEL_PRODUCT},
    {"MOD", "%", LEVEL_PRODUCT},    {"DIV", "DIV", LEVEL_PRODUCT},
    {"^", "^", LEVEL_BIT_XOR},
};

struct expr *expr_new(struct parser *parser, enum expr_kind kind, const char *name)
{
    struct expr *expr = arena_alloc(parser->arena, 1, sizeof *expr);
    expr->kind = kind;
    expr->name = name;
    return expr;
}

void expr_list_add(struct parser *parser, struct expr_list *list, struct expr *expr)
{
    *PUSH(parser, list->items, list->count) = expr;
}

struct expr *expr_finish(struct parser *parser, struct expr *expr, const char *start)
{
    expr->text = parser_text_from(parser, start);
    return expr;
}

/* A new node with its first operand. */
static struct expr *apply(struct parser *parser, enum expr_kind kind, const char *name, struct expr *operand)
{
    struct expr *expr = expr_new(parser, kind, name);
    expr_list_add(parser, &expr->operands, operand);
    return expr;
}

static struct expr *finish_negated(struct parser *parser, struct expr *expr, bool is_negated, const char *start)
{
    expr_finish(parser, expr, start);
    return is_negated ? expr_finish(parser, apply(parser, EXPR_NOT, "NOT", expr), start) : expr;
}

/* Takes the next operator if it is of that level, and returns its name; or NULL. */
static const char *accept_infix(struct parser *parser, enum level level)
{
    bool is_symbol = parser->lexer.token.kind == TOKEN_SYMBOL;
    for (const struct infix *infix = INFIXES; infix < INFIXES + COUNT(INFIXES); infix++) {
        size_t size = strlen(infix->spelling);
        if (is_symbol ? strncmp(parser_here(parser), infix->spelling, size) != 0 : !parser_at(parser, infix->spelling))
            continue;
        if (infix->level != level)
            return NULL;
        parser_take(parser, size);
        return infix->name;
    }
    return NULL;
}

/* Whether INTERVAL here starts a length of time, and not the function INTERVAL(n, a, b). */
static bool at_interval(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    if (!lexer_accept(&ahead, "INTERVAL"))
        return false;
    for (size_t depth = lexer_accept(&ahead, "("); depth > 0 && ahead.token.kind != TOKEN_END; lexer_advance(&ahead)) {
        if (depth == 1 && lexer_at(&ahead, ","))
            return false;
        depth = depth + lexer_at(&ahead, "(") - lexer_at(&ahead, ")");
    }
    return true;
}

static struct expr *parse_interval(struct parser *parser)
{
    const char *start = parser_here(parser);
    parser_advance(parser);
    struct expr *interval = apply(parser, EXPR_OTHER, "INTERVAL", parse_expr(parser));
    parse_name(parser); /* the unit */
    return expr_finish(parser, interval, start);
}

static struct expr *parse_comparison(struct parser *parser);

/* In `INTERVAL 1 DAY + a = b`, the servers add the day to the whole comparison. */
static struct expr *parse_leading_interval(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct expr *interval = parse_interval(parser);
    if (!parser_accept(parser, "+"))
        return interval;
    struct expr *sum = apply(parser, EXPR_OTHER, "+", interval);
    expr_list_add(parser, &sum->operands, parse_comparison(parser));
    return expr_finish(parser, sum, start);
}

static struct expr *parse_suffixed(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct expr *expr = parse_operand(parser);
    const char *arrow = accept_infix(parser, LEVEL_SUFFIX);
    if (arrow) {
        expr = apply(parser, EXPR_OTHER, arrow, expr);
        expr_list_add(parser, &expr->operands, parse_operand(parser));
        expr_finish(parser, expr, start);
    }
    while (parser_accept(parser, "COLLATE")) {
        if (parser_at_string(parser))
            parser_advance(parser);
        else
            parse_name(parser);
        expr = expr_finish(parser, apply(parser, EXPR_OTHER, "COLLATE", expr), start);
    }
    return expr;
}

static const char *accept_prefix(struct parser *parser)
{
    static const char *const prefixes[] = {"-", "+", "~", "!", "BINARY"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (parser_accept(parser, prefixes[i]))
            return prefixes[i];
    return NULL;
}

static struct expr *parse_prefixed(struct parser *parser)
{
    parser_enter(parser);
    const char *start = parser_here(parser), *prefix = accept_prefix(parser);
    struct expr *expr;
    if (!prefix)
        expr = at_interval(parser) ? parse_leading_interval(parser) : parse_suffixed(parser);
    else if (*prefix == '!')
        expr = expr_finish(parser, apply(parser, EXPR_NOT, "NOT", parse_prefixed(parser)), start);
    else
        expr = expr_finish(parser, apply(parser, EXPR_OTHER, prefix, parse_prefixed(parser)), start);
    parser_leave(parser);
    return expr;
}

static struct expr *parse_binary(struct parser *parser, enum level level)
{
    if (level == LEVEL_SUFFIX)
        return parse_prefixed(parser);
    const char *start = parser_here(parser);
    struct expr *expr = parse_binary(parser, level + 1);
    for (const char *name; (name = accept_infix(parser, level)); expr_finish(parser, expr, start)) {
        expr = apply(parser, EXPR_OTHER, name, expr);
        parser_enter(parser);
        bool adds_time = level == LEVEL_SUM && at_interval(parser);
        expr_list_add(parser, &expr->operands, adds_time ? parse_interval(parser) : parse_binary(parser, level + 1));
        parser_leave(parser);
    }
    return expr;
}

struct expr *parse_arithmetic(struct parser *parser)
{
    return parse_binary(parser, LEVEL_BIT_OR);
}

static struct expr *parse_in(struct parser *parser, struct expr *left)
{
    struct expr *in = apply(parser, EXPR_IN, "IN", left);
    if (parser_at_subquery(parser)) {
        in->select = parse_subquery(parser);
        return in;
    }
    parser_expect(parser, "(");
    parse_exprs(parser, &in->operands);
    parser_expect(parser, ")");
    return in;
}

static struct expr *parse_predicate(struct parser *parser);

static struct expr *parse_between(struct parser *parser, struct expr *left)
{
    struct expr *between = apply(parser, EXPR_OTHER, "BETWEEN", left);
    expr_list_add(parser, &between->operands, parse_predicate(parser));
    parser_expect(parser, "AND");
    expr_list_add(parser, &between->operands, parse_predicate(parser));
    return between;
}

static struct expr *parse_match(struct parser *parser, const char *name, struct expr *left)
{
    struct expr *match = apply(parser, EXPR_OTHER, name, left);
    expr_list_add(parser, &match->operands, parse_arithmetic(parser));
    if (parser_accept(parser, "ESCAPE"))
        expr_list_add(parser, &match->operands, parse_arithmetic(parser));
    /* MySQL refuses `a LIKE b NOT IN (c)`, and MariaDB groups it otherwise than it does without the NOT. */
    if (parser_at(parser, "NOT"))
        parser_fail_expecting(parser, "brackets");
    return match;
}

/* Returns NULL if no IN, BETWEEN or the like follows. */
static struct expr *parse_test_of(struct parser *parser, struct expr *left)
{
    if (parser_accept(parser, "IN"))
        return parse_in(parser, left);
    if (parser_accept(parser, "BETWEEN"))
        return parse_between(parser, left);
    if (parser_accept(parser, "LIKE"))
        return parse_match(parser, "LIKE", left);
    if (parser_accept(parser, "REGEXP RLIKE"))
        return parse_match(parser, "REGEXP", left);
    if (parser_accept_pair(parser, "SOUNDS", "LIKE"))
        return parse_match(parser, "SOUNDS LIKE", left);
    if (parser_accept_pair(parser, "MEMBER", "OF") ||
        (parser_at_pair(parser, "MEMBER", "(") && parser_accept(parser, "MEMBER")))
        return parse_match(parser, "MEMBER OF", left);
    return NULL;
}

static struct expr *parse_predicate(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct expr *expr = parse_arithmetic(parser);
    for (;;) {
        bool is_negated = parser_at_pair(parser, "NOT", "IN BETWEEN LIKE REGEXP RLIKE") && parser_accept(parser, "NOT");
        parser_enter(parser);
        struct expr *test = parse_test_of(parser, expr);
        parser_leave(parser);
        if (!test)
            return expr;
        expr = finish_negated(parser, test, is_negated, start);
    }
}

static struct expr *parse_is(struct parser *parser, struct expr *left, const char *start)
{
    bool is_negated = parser_accept(parser, "NOT");
    const char *name = parser_at(parser, "TRUE") ? "IS TRUE" : parser_at(parser, "FALSE") ? "IS FALSE" : "IS NULL";
    parser_expect(parser, "NULL UNKNOWN TRUE FALSE");
    return finish_negated(parser, apply(parser, EXPR_OTHER, name, left), is_negated, start);
}

/* `= ANY` is IN, and `<> ALL` is NOT IN. */
static struct expr *parse_quantified(struct parser *parser, struct expr *left, const char *name, const char *start)
{
    bool is_all = parser_at(parser, "ALL");
    parser_advance(parser);
    if (strcmp(name, is_all ? "<>" : "=") == 0) {
        struct expr *in = apply(parser, EXPR_IN, "IN", left);
        in->select = parse_subquery(parser);
        return finish_negated(parser, in, is_all, start);
    }
    struct expr *expr = apply(parser, EXPR_OTHER, is_all ? "ALL" : "ANY", left);
    expr_list_add(parser, &expr->operands, parse_prefixed(parser));
    return expr_finish(parser, expr, start);
}

static struct expr *parse_comparison(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct expr *expr = parse_predicate(parser);
    for (;;) {
        const char *name = accept_infix(parser, LEVEL_COMPARISON);
        if (name && parser_at_pair(parser, "ANY SOME ALL", "(")) {
            expr = parse_quantified(parser, expr, name, start);
        } else if (name) {
            bool is_equality = strcmp(name, "=") == 0 || strcmp(name, "<=>") == 0;
            expr = apply(parser, is_equality ? EXPR_EQUAL : EXPR_OTHER, name, expr);
            expr_list_add(parser, &expr->operands, parse_predicate(parser));
            expr_finish(parser, expr, start);
        } else if (parser_accept(parser, "IS")) {
            expr = parse_is(parser, expr, start);
        } else {
            return expr;
        }
    }
}

static struct expr *parse_negation(struct parser *parser)
{
    const char *start = parser_here(parser);
    if (!parser_accept(parser, "NOT"))
        return parse_comparison(parser);
    parser_enter(parser);
    struct expr *operand = parse_negation(parser);
    parser_leave(parser);
    return expr_finish(parser, apply(parser, EXPR_NOT, "NOT", operand), start);
}

/* A run of one logical operator becomes one node, so that a long one adds no depth. */
static struct expr *parse_logic(struct parser *parser, enum level level)
{
    static const enum expr_kind kinds[] = {[LEVEL_OR] = EXPR_OR, [LEVEL_XOR] = EXPR_OTHER, [LEVEL_AND] = EXPR_AND};
    if (level == LEVEL_COMPARISON)
        return parse_negation(parser);
    const char *start = parser_here(parser);
    struct expr *first = parse_logic(parser, level + 1);
    const char *name = accept_infix(parser, level);
    if (!name)
        return first;
    struct expr *run = apply(parser, kinds[level], name, first);
    do
        expr_list_add(parser, &run->operands, parse_logic(parser, level + 1));
    while (accept_infix(parser, level));
    return expr_finish(parser, run, start);
}

struct expr *parse_expr(struct parser *parser)
{
    return parse_logic(parser, LEVEL_OR);
}

void parse_exprs(struct parser *parser, struct expr_list *list)
{
    do
        expr_list_add(parser, list, parse_expr(parser));
    while (parser_accept(parser, ","));
}
