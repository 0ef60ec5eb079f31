/* Calls of functions, many of which have a syntax of their own, and their windows. */
#include "sql/functions.h"
#include "sql/select_parser.h"

/* The words after an argument that start a type or an option, as in CAST(a AS CHAR) and CHAR(a USING utf8mb4). */
static const char OPTIONS[] = "AS AT USING RETURNING LEVEL NULL ERROR DEFAULT";

static bool is_one_of(const struct expr *call, const char *names)
{
    return !call->database && word_is_one_of(slice_of(call->name), names);
}

/* MATCH (a, b) AGAINST (text IN BOOLEAN MODE). The first brackets are optional. */
static void parse_full_text(struct parser *parser, struct expr *call)
{
    bool has_brackets = parser_accept(parser, "(");
    parse_exprs(parser, &call->operands);
    if (has_brackets)
        parser_expect(parser, ")");
    parser_expect(parser, "AGAINST");
    parser_expect(parser, "(");
    expr_list_add(parser, &call->operands, parse_arithmetic(parser));
    if (parser_at(parser, "IN WITH"))
        parser_skip_clause(parser);
    parser_expect(parser, ")");
}

/* Reads what comes before the ordinary arguments. */
static void parse_opening(struct parser *parser, struct expr *call)
{
    if (is_one_of(call, "EXTRACT TIMESTAMPADD TIMESTAMPDIFF GET_FORMAT")) {
        parse_name(parser); /* a unit or a type */
        parser_expect(parser, ", FROM");
    } else if (is_one_of(call, "TRIM") && parser_accept(parser, "LEADING TRAILING BOTH")) {
        parser_accept(parser, "FROM");
    } else if (is_one_of(call, "POSITION")) {
        expr_list_add(parser, &call->operands, parse_arithmetic(parser));
        parser_expect(parser, "IN");
    } else { /* Not only in aggregates: MySQL prints a view's ROLLUP with rollup_sum_switcher(DISTINCT ...). */
        parser_accept(parser, "DISTINCT ALL");
    }
}

static void parse_arguments(struct parser *parser, struct expr *call)
{
    parse_opening(parser, call);
    if (parser_at(parser, ")") || (is_one_of(call, "COUNT") && parser_accept(parser, "*")))
        return;
    do {
        expr_list_add(parser, &call->operands, parse_expr(parser));
        if (parser_accept_pair(parser, "ORDER", "BY"))
            parse_sort_list(parser, &call->operands);
        if (parser_accept(parser, "SEPARATOR"))
            expr_list_add(parser, &call->operands, parse_operand(parser));
        else if (parser_at(parser, OPTIONS) || (is_one_of(call, "CONVERT") && parser_accept(parser, ",")))
            parser_skip_clause(parser);
    } while (parser_accept(parser, ", FROM FOR LIMIT OFFSET"));
}

static void parse_frame_bound(struct parser *parser, struct window *window)
{
    if (parser_accept_pair(parser, "CURRENT", "ROW"))
        return;
    if (!parser_accept(parser, "UNBOUNDED"))
        expr_list_add(parser, &window->order, parse_arithmetic(parser));
    parser_expect(parser, "PRECEDING FOLLOWING");
}

struct window *parse_window(struct parser *parser)
{
    struct window *window = arena_alloc(parser->arena, 1, sizeof *window);
    parser_expect(parser, "(");
    if (parser_at_name(parser) && !parser_at(parser, "ROWS RANGE"))
        window->base = parse_name(parser);
    if (parser_accept_pair(parser, "PARTITION", "BY"))
        parse_sort_list(parser, &window->partition);
    if (parser_accept_pair(parser, "ORDER", "BY"))
        parse_sort_list(parser, &window->order);
    if (parser_accept(parser, "ROWS RANGE")) {
        if (parser_accept(parser, "BETWEEN")) {
            parse_frame_bound(parser, window);
            parser_expect(parser, "AND");
        }
        parse_frame_bound(parser, window);
    }
    parser_expect(parser, ")");
    return window;
}

/* Returns NULL if the call has no window. */
static struct window *parse_over(struct parser *parser, struct expr *call)
{
    if (is_one_of(call, "NTH_VALUE"))
        parser_accept_pair(parser, "FROM", "FIRST LAST");
    parser_accept_pair(parser, "RESPECT IGNORE", "NULLS");
    if (is_one_of(call, "PERCENTILE_CONT PERCENTILE_DISC") && parser_accept_pair(parser, "WITHIN", "GROUP")) {
        parser_expect(parser, "(");
        parser_expect(parser, "ORDER");
        parser_expect(parser, "BY");
        parse_sort_list(parser, &call->operands);
        parser_expect(parser, ")");
    }
    /* MariaDB's ROWNUM() counts the block's rows, as ROW_NUMBER() OVER () does. */
    if (!parser_accept(parser, "OVER"))
        return is_one_of(call, "ROWNUM") ? arena_alloc(parser->arena, 1, sizeof(struct window)) : NULL;
    if (parser_at(parser, "("))
        return parse_window(parser);
    struct window *window = arena_alloc(parser->arena, 1, sizeof *window);
    window->base = parse_name(parser);
    return window;
}

void parse_call(struct parser *parser, struct expr *call)
{
    if (is_one_of(call, "MATCH")) {
        parse_full_text(parser, call);
        return;
    }
    parser_expect(parser, "(");
    parse_arguments(parser, call);
    parser_expect(parser, ")");
    call->window = parse_over(parser, call);
    enum function_kind kind = call->database ? FUNCTION_UNKNOWN : function_kind_of(call->name);
    if (call->window) {
        call->kind = EXPR_WINDOW;
    } else if (kind != FUNCTION_SCALAR) {
        call->kind = kind == FUNCTION_AGGREGATE ? EXPR_AGGREGATE : EXPR_UNKNOWN_CALL;
        parser->block->may_aggregate = true;
    }
}
