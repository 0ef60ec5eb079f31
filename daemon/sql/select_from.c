/* The FROM clause. */
#include "sql/select_parser.h"

static const char JOIN_WORDS[] = "JOIN INNER CROSS STRAIGHT_JOIN LEFT RIGHT NATURAL";

static struct from *new_from(struct parser *parser, enum from_kind kind)
{
    struct from *from = arena_alloc(parser->arena, 1, sizeof *from);
    from->kind = kind;
    return from;
}

static void skip_index_hints(struct parser *parser)
{
    while (parser_accept_pair(parser, "USE IGNORE FORCE", "INDEX KEY")) {
        if (parser_accept(parser, "FOR") && !parser_accept_pair(parser, "ORDER GROUP", "BY"))
            parser_expect(parser, "JOIN");
        if (!parser_accept_pair(parser, "(", ")"))
            parse_names(parser);
    }
}

static struct from *parse_table(struct parser *parser)
{
    struct from *table = new_from(parser, FROM_TABLE);
    table->name = parse_name(parser);
    if (parser_accept(parser, ".")) {
        table->database = table->name;
        table->name = parse_name(parser);
    }
    table->has_partitions = parser_accept(parser, "PARTITION");
    if (table->has_partitions)
        parse_names(parser);
    table->alias = parse_alias(parser);
    skip_index_hints(parser);
    return table;
}

static struct from *parse_derived(struct parser *parser)
{
    struct from *derived = new_from(parser, FROM_DERIVED);
    derived->is_lateral = parser_accept(parser, "LATERAL");
    derived->select = parse_subquery(parser);
    derived->alias = parse_alias(parser);
    if (!derived->alias)
        parser_fail_expecting(parser, "the derived table's alias");
    if (parser_at(parser, "("))
        derived->columns = parse_names(parser);
    return derived;
}

/* 'path' COLUMNS (name type PATH 'path', NESTED PATH 'path' COLUMNS (...), ...) */
static void parse_json_columns(struct parser *parser, struct name_list *columns)
{
    parser_enter(parser);
    if (parse_operand(parser)->kind != EXPR_CONSTANT)
        parser_fail_expecting(parser, "a string as the path");
    parser_expect(parser, "COLUMNS");
    parser_expect(parser, "(");
    do {
        bool may_nest = parser_at(parser, "NESTED");
        const char *name = parse_name(parser);
        if (may_nest && (parser_accept(parser, "PATH") || parser_at_string(parser))) {
            parse_json_columns(parser, columns);
        } else {
            *PUSH(parser, columns->items, columns->count) = name;
            parser_skip_clause(parser);
        }
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    parser_leave(parser);
}

static struct from *parse_json_table(struct parser *parser)
{
    struct from *table = new_from(parser, FROM_JSON_TABLE);
    table->document = parse_expr(parser);
    parser_expect(parser, ",");
    parse_json_columns(parser, &table->columns);
    parser_expect(parser, ")");
    table->alias = parse_alias(parser);
    if (!table->alias)
        parser_fail_expecting(parser, "the alias of JSON_TABLE");
    return table;
}

static struct from *parse_factor(struct parser *parser)
{
    const char *start = parser_here(parser);
    struct from *from;
    if (parser_at_pair(parser, "LATERAL", "(") || parser_at_subquery(parser)) {
        from = parse_derived(parser);
    } else if (parser_accept_pair(parser, "JSON_TABLE", "(")) {
        from = parse_json_table(parser);
    } else if (parser_accept(parser, "(")) {
        from = parse_from(parser);
        parser_expect(parser, ")");
        return from;
    } else {
        from = parse_table(parser);
    }
    from->text = parser_text_from(parser, start);
    return from;
}

static struct from *parse_join_words(struct parser *parser)
{
    struct from *join = new_from(parser, FROM_INNER_JOIN);
    join->is_natural = parser_accept(parser, "NATURAL");
    if (parser_at(parser, "LEFT RIGHT")) {
        join->kind = parser_at(parser, "LEFT") ? FROM_LEFT_JOIN : FROM_RIGHT_JOIN;
        parser_advance(parser);
        parser_accept(parser, "OUTER");
    } else {
        parser_accept(parser, "INNER CROSS");
    }
    parser_expect(parser, "JOIN STRAIGHT_JOIN");
    return join;
}

static bool parse_join_condition(struct parser *parser, struct from *join)
{
    if (parser_accept(parser, "ON"))
        join->on = parse_expr(parser);
    else if (parser_accept(parser, "USING"))
        join->using = parse_names(parser);
    else if (join->kind != FROM_INNER_JOIN)
        parser_fail_expecting(parser, "ON or USING");
    return join->on || join->using.count > 0;
}

/*
 * `a JOIN b JOIN c ON x` is first read as a JOIN (b JOIN c ON x), since a second ON may follow. When none does, it
 * means (a JOIN b) JOIN c ON x. So `join` moves down to `first`, which is b, and the joins above it start earlier.
 */
static struct from *sink_join(struct from *join, struct from *first, const char *first_end)
{
    struct from *top = join->right, **place = &top;
    const char *start = join->text.data;
    for (; *place != first; place = &(*place)->left)
        (*place)->text = (struct slice){start, (size_t)((*place)->text.data + (*place)->text.size - start)};
    join->right = first;
    join->text.size = (size_t)(first_end - start);
    *place = join;
    return top;
}

/* Reads the joins that follow `left`, which began at `start`. */
static struct from *parse_joins(struct parser *parser, struct from *left, const char *start)
{
    parser_enter(parser);
    while (parser_at(parser, JOIN_WORDS)) {
        struct from *join = parse_join_words(parser);
        const char *first_start = parser_here(parser);
        struct from *first = parse_factor(parser);
        const char *first_end = parser->taken_to;
        join->left = left;
        join->right = join->is_natural ? first : parse_joins(parser, first, first_start);
        bool is_settled = join->is_natural || parse_join_condition(parser, join);
        join->text = parser_text_from(parser, start);
        left = is_settled || parser->has_failed ? join : sink_join(join, first, first_end);
    }
    parser_leave(parser);
    return left;
}

static struct from *parse_joined(struct parser *parser)
{
    const char *start = parser_here(parser);
    return parse_joins(parser, parse_factor(parser), start);
}

/* A comma binds more loosely than any JOIN. */
struct from *parse_from(struct parser *parser)
{
    parser_enter(parser);
    const char *start = parser_here(parser);
    struct from *from = parse_joined(parser);
    while (parser_accept(parser, ",")) {
        struct from *join = new_from(parser, FROM_INNER_JOIN);
        join->left = from;
        join->right = parse_joined(parser);
        join->text = parser_text_from(parser, start);
        from = join;
    }
    parser_leave(parser);
    return from;
}
