/* Whole queries: WITH, set operations, and the clauses of a block. */
#include <stdio.h>

#include "sql/select_parser.h"

static const char HINTS[] = "HIGH_PRIORITY STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_CACHE "
                            "SQL_NO_CACHE SQL_CALC_FOUND_ROWS";

static struct select *new_select(struct parser *parser, enum select_kind kind)
{
    struct select *select = arena_alloc(parser->arena, 1, sizeof *select);
    select->kind = kind;
    return select;
}

static void add_part(struct parser *parser, struct select *whole, struct select *part)
{
    *PUSH(parser, whole->parts, whole->part_count) = part;
}

static void add_item(struct parser *parser, struct select *block, struct expr *expr, const char *alias)
{
    *PUSH(parser, block->items, block->item_count) = (struct select_item){expr, alias};
}

void parse_sort_list(struct parser *parser, struct expr_list *list)
{
    do {
        expr_list_add(parser, list, parse_expr(parser));
        parser_accept(parser, "ASC DESC");
    } while (parser_accept(parser, ","));
}

static void parse_items(struct parser *parser, struct select *block)
{
    for (;;) {
        if (parser_accept(parser, "DISTINCT DISTINCTROW"))
            block->is_distinct = true;
        else if (!lexer_accept(&parser->lexer, HINTS) && !parser_accept(parser, "ALL"))
            break; /* A hint changes no result, so it may be in a version comment. */
    }
    do {
        const char *start = parser_here(parser);
        struct expr *expr = parser_accept(parser, "*") ? expr_finish(parser, expr_new(parser, EXPR_STAR, NULL), start)
                                                       : parse_expr(parser);
        add_item(parser, block, expr, parse_alias(parser));
    } while (parser_accept(parser, ","));
}

static void parse_group(struct parser *parser, struct select *block)
{
    block->has_rollup = parser_accept_pair(parser, "ROLLUP CUBE", "(");
    parse_sort_list(parser, &block->group);
    if (block->has_rollup)
        parser_expect(parser, ")");
    else
        block->has_rollup = parser_accept_pair(parser, "WITH", "ROLLUP");
}

static void parse_named_windows(struct parser *parser, struct select *block)
{
    do {
        const char *name = parse_name(parser);
        parser_expect(parser, "AS");
        struct window *window = parse_window(parser);
        window->name = name;
        *PUSH(parser, block->windows, block->window_count) = window;
    } while (parser_accept(parser, ","));
}

static struct select *parse_block(struct parser *parser)
{
    struct select *block = parser->block = new_select(parser, SELECT_BLOCK);
    parser_expect(parser, "SELECT");
    parse_items(parser, block);
    bool may_aggregate = block->may_aggregate;
    if (parser_accept(parser, "FROM") && !parser_accept(parser, "DUAL"))
        block->from = parse_from(parser);
    if (parser_accept(parser, "WHERE"))
        block->where = parse_expr(parser);
    if (parser_accept_pair(parser, "GROUP", "BY"))
        parse_group(parser, block);
    block->may_aggregate = may_aggregate; /* those three clauses come before any aggregation */
    if (parser_accept(parser, "HAVING"))
        block->having = parse_expr(parser);
    if (parser_accept(parser, "WINDOW"))
        parse_named_windows(parser, block);
    return block;
}

/* `TABLE t` is SELECT * FROM t. */
static struct select *parse_whole_table(struct parser *parser, const char *start)
{
    struct select *block = parser->block = new_select(parser, SELECT_BLOCK);
    add_item(parser, block, expr_finish(parser, expr_new(parser, EXPR_STAR, NULL), start), NULL);
    block->from = parse_from(parser);
    return block;
}

/* MySQL writes ROW(1, 2), and names the columns by number. MariaDB writes (1, 2), and names them by their text. */
static struct select *parse_values_row(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct select *block = parser->block = new_select(parser, SELECT_BLOCK);
    bool is_numbered = parser_accept(parser, "ROW");
    parser_expect(parser, "(");
    do {
        enum { NAME_SIZE = sizeof "column_" + MAX_DIGITS };
        char *name = is_numbered ? arena_alloc(parser->arena, 1, NAME_SIZE) : NULL;
        if (name)
            snprintf(name, NAME_SIZE, "column_%zu", block->item_count);
        add_item(parser, block, parse_expr(parser), name);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    block->text = parser_text_from(parser, start);
    return block;
}

static struct select *parse_values(struct parser *parser)
{
    struct select *rows = new_select(parser, SELECT_UNION);
    do
        add_part(parser, rows, parse_values_row(parser));
    while (parser_accept(parser, ","));
    return rows;
}

static struct select *parse_part(struct parser *parser)
{
    const char *start = parser_here(parser);
    if (parser_at(parser, "("))
        return parse_subquery(parser);
    struct select *part = parser_accept(parser, "TABLE")    ? parse_whole_table(parser, start)
                          : parser_accept(parser, "VALUES") ? parse_values(parser)
                                                            : parse_block(parser);
    part->text = parser_text_from(parser, start);
    return part;
}

/* A run of one set operator becomes one node. INTERSECT binds more tightly than UNION and EXCEPT. */
static struct select *parse_set_operations(struct parser *parser, bool only_intersect)
{
    const char *start = parser_here(parser);
    struct select *whole = only_intersect ? parse_part(parser) : parse_set_operations(parser, true), *run = NULL;
    while (parser_at(parser, only_intersect ? "INTERSECT" : "UNION EXCEPT")) {
        enum select_kind kind = only_intersect               ? SELECT_INTERSECT
                                : parser_at(parser, "UNION") ? SELECT_UNION
                                                             : SELECT_EXCEPT;
        parser_advance(parser);
        bool is_distinct = parser_accept(parser, "DISTINCT") || !parser_accept(parser, "ALL");
        if (!run || run->kind != kind || run->is_distinct != is_distinct) {
            run = new_select(parser, kind);
            run->is_distinct = is_distinct;
            add_part(parser, run, whole);
            whole = run;
        }
        add_part(parser, run, only_intersect ? parse_part(parser) : parse_set_operations(parser, true));
        run->text = parser_text_from(parser, start);
    }
    return whole;
}

static void parse_with(struct parser *parser, struct select *select)
{
    select->is_recursive = parser_accept(parser, "RECURSIVE");
    do {
        struct common_table table = {.name = parse_name(parser)};
        if (parser_at(parser, "("))
            table.columns = parse_names(parser);
        parser_expect(parser, "AS");
        table.select = parse_subquery(parser);
        *PUSH(parser, select->with, select->with_count) = table;
    } while (parser_accept(parser, ","));
}

/* MariaDB's OFFSET 10 ROWS FETCH FIRST 5 ROWS ONLY */
static void parse_fetch(struct parser *parser, struct select *select)
{
    if (parser_accept(parser, "OFFSET")) {
        select->offset = parse_arithmetic(parser);
        parser_expect(parser, "ROWS ROW");
    }
    if (!parser_accept_pair(parser, "FETCH", "FIRST NEXT"))
        return;
    if (parser_at(parser, "ROWS ROW"))
        parser_fail_expecting(parser, "the number of rows");
    select->limit = parse_arithmetic(parser);
    parser_expect(parser, "ROWS ROW");
    if (!parser_accept_pair(parser, "WITH", "TIES"))
        parser_expect(parser, "ONLY");
}

static void parse_limit(struct parser *parser, struct select *select)
{
    select->limit = parse_arithmetic(parser);
    if (parser_accept(parser, ",")) {
        select->offset = select->limit;
        select->limit = parse_arithmetic(parser);
    } else if (parser_accept(parser, "OFFSET")) {
        select->offset = parse_arithmetic(parser);
    }
}

static void skip_locking(struct parser *parser)
{
    if (parser_accept_pair(parser, "LOCK", "IN") && !parser_accept_pair(parser, "SHARE", "MODE"))
        parser_fail_expecting(parser, "SHARE MODE");
    parser_accept_pair(parser, "FOR", "UPDATE SHARE");
}

static struct select *parse_query(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct select outer = {.kind = SELECT_UNION};
    if (parser_accept(parser, "WITH"))
        parse_with(parser, &outer);
    const char *body_start = parser_here(parser);
    struct select *select = parse_set_operations(parser, false);
    if (select->text.data != body_start) { /* It is in brackets, and may have clauses of its own. */
        if (outer.with_count == 0 && !parser_at(parser, "ORDER LIMIT OFFSET FETCH")) {
            skip_locking(parser);
            return select;
        }
        struct select *inner = select;
        select = new_select(parser, SELECT_UNION);
        add_part(parser, select, inner);
    }
    select->with = outer.with;
    select->with_count = outer.with_count;
    select->is_recursive = outer.is_recursive;
    parser->block = select;
    if (parser_accept_pair(parser, "ORDER", "BY"))
        parse_sort_list(parser, &select->order);
    if (parser_accept(parser, "LIMIT"))
        parse_limit(parser, select);
    else
        parse_fetch(parser, select);
    skip_locking(parser);
    select->text = parser_text_from(parser, start);
    return select;
}

struct select *parse_subquery(struct parser *parser)
{
    struct select *outer = parser->block;
    parser_enter(parser);
    parser_expect(parser, "(");
    struct select *select = parse_query(parser);
    parser_expect(parser, ")");
    parser_leave(parser);
    parser->block = outer;
    return select;
}

const struct select *select_parse(struct arena *arena, const char *sql, struct error *error)
{
    if (strlen(sql) > SELECT_MAX_SIZE) {
        error_set(error, ERROR_CONFIG, "the SELECT is longer than %d bytes", SELECT_MAX_SIZE);
        return NULL;
    }
    struct parser parser = {lexer_start(slice_of(sql), true), sql, arena, sql, .error = error};
    const struct select *root = parse_query(&parser);
    parser_accept(&parser, ";");
    if (parser.lexer.token.kind != TOKEN_END)
        parser_fail_at(&parser, parser_here(&parser), "unknown syntax");
    const char *too_deep = parser.has_failed ? NULL : select_find_too_deep(root);
    if (too_deep)
        parser_fail_at(&parser, too_deep, "too many levels of nesting");
    return parser.has_failed ? NULL : root;
}
