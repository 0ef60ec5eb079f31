/* The SELECT parser. An input is the SQL. Derived watches are sound only if the tree loses nothing, so check that. */
#include "fuzz/fuzz.h"
#include "sql/lexer.h"
#include "sql/select.h"

/* A tree's expressions in short: how many are parameters, and each one's kind, name and number of operands. */
struct census {
    size_t parameters;
    struct buf shape;
};

static void count(const struct expr *expr, void *context)
{
    struct census *census = context;
    census->parameters += expr->kind == EXPR_PARAMETER;
    buf_printf(&census->shape, "%d %zu %s;", expr->kind, expr->operands.count, expr->name ? expr->name : "");
}

static size_t count_parameters(const char *sql)
{
    size_t count = 0;
    for (struct lexer lexer = lexer_start(slice_of(sql), true); lexer.token.kind != TOKEN_END;)
        if (lexer_accept(&lexer, ":"))
            count += lexer.token.kind == TOKEN_WORD;
        else
            lexer_advance(&lexer);
    return count;
}

/* Lookups are made of the text of nodes, so a node's text in brackets must parse to the same node. */
static void check_text(const struct expr *expr)
{
    struct buf sql = {0};
    struct error error;
    struct census before = {0}, after = {0};
    buf_printf(&sql, "SELECT (%.*s)", SLICE_ARGS(expr->text));
    struct arena arena = {0};
    const struct select *again = select_parse(&arena, sql.data, &error);
    expr_visit(expr, count, &before);
    REQUIRE(again);
    const struct expr *parsed = again->items[0].expr;
    /* Under the NOT of `a NOT IN (b)`, the IN has the same text. */
    expr_visit(parsed->kind == EXPR_NOT && expr->kind != EXPR_NOT ? parsed->operands.items[0] : parsed, count, &after);
    REQUIRE(slice_equal(buf_slice(&before.shape), buf_slice(&after.shape)));
    arena_free(&arena);
    buf_free(&before.shape);
    buf_free(&after.shape);
    buf_free(&sql);
}

/* Operands lie in order within their parent's text. */
static void check_node(const struct expr *expr, void *context)
{
    const char *from = expr->text.data, *end = from + expr->text.size;
    for (size_t i = 0; i < expr->operands.count; i++) {
        struct slice text = expr->operands.items[i]->text;
        REQUIRE(text.size > 0 && text.data >= from && text.data + text.size <= end);
        from = text.data + text.size;
    }
    bool ends_the_sql = end == context; /* so it may lack a closing quote */
    if (expr->kind != EXPR_STAR && !ends_the_sql && expr->text.size < SELECT_MAX_DEPTH / 2)
        check_text(expr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *sql = xstrndup((const char *)data, size);
    struct error error = {0};
    struct arena arena = {0};
    const struct select *tree = select_parse(&arena, sql, &error);
    REQUIRE(tree || error.text[0]);
    if (tree) {
        struct census census = {0};
        const struct expr whole = {EXPR_SUBQUERY, slice_of(sql), .select = (struct select *)tree};
        expr_visit(&whole, count, &census);
        REQUIRE(census.parameters == count_parameters(sql));
        expr_visit(&whole, check_node, sql + strlen(sql));
        buf_free(&census.shape);
    }
    arena_free(&arena);
    free(sql);
    return 0;
}
