/* Visits every node of a SELECT's tree. */
#include "sql/select_parser.h"

struct walk {
    expr_visitor *visit; /* NULL in the walk that checks the depth */
    void *context;
    const char *too_deep;
};

static void walk_select(struct walk *walk, const struct select *select, unsigned depth);
static void walk_expr(struct walk *walk, const struct expr *expr, unsigned depth);

/* The parser builds a chain such as a + b + c in a loop, so only a walk can tell how deep the tree is. */
static bool is_too_deep(struct walk *walk, struct slice text, unsigned depth)
{
    if (walk->visit || depth < SELECT_MAX_DEPTH)
        return false;
    walk->too_deep = text.data;
    return true;
}

static void walk_list(struct walk *walk, struct expr_list list, unsigned depth)
{
    for (size_t i = 0; i < list.count; i++)
        walk_expr(walk, list.items[i], depth);
}

static void walk_window(struct walk *walk, const struct window *window, unsigned depth)
{
    walk_list(walk, window->partition, depth);
    walk_list(walk, window->order, depth);
}

static void walk_expr(struct walk *walk, const struct expr *expr, unsigned depth)
{
    if (!expr || is_too_deep(walk, expr->text, depth++))
        return;
    if (walk->visit)
        walk->visit(expr, walk->context);
    walk_list(walk, expr->operands, depth);
    walk_select(walk, expr->select, depth);
    if (expr->window)
        walk_window(walk, expr->window, depth);
}

static void walk_from(struct walk *walk, const struct from *from, unsigned depth)
{
    if (!from || is_too_deep(walk, from->text, depth++))
        return;
    walk_select(walk, from->select, depth);
    walk_expr(walk, from->document, depth);
    walk_from(walk, from->left, depth);
    walk_from(walk, from->right, depth);
    walk_expr(walk, from->on, depth);
}

static void walk_select(struct walk *walk, const struct select *select, unsigned depth)
{
    if (!select || is_too_deep(walk, select->text, depth++))
        return;
    for (size_t i = 0; i < select->with_count; i++)
        walk_select(walk, select->with[i].select, depth);
    for (size_t i = 0; i < select->part_count; i++)
        walk_select(walk, select->parts[i], depth);
    for (size_t i = 0; i < select->item_count; i++)
        walk_expr(walk, select->items[i].expr, depth);
    walk_from(walk, select->from, depth);
    walk_expr(walk, select->where, depth);
    walk_list(walk, select->group, depth);
    walk_expr(walk, select->having, depth);
    for (size_t i = 0; i < select->window_count; i++)
        walk_window(walk, select->windows[i], depth);
    walk_list(walk, select->order, depth);
    walk_expr(walk, select->limit, depth);
    walk_expr(walk, select->offset, depth);
}

void expr_visit(const struct expr *expr, expr_visitor *visit, void *context)
{
    walk_expr(&(struct walk){.visit = visit, .context = context}, expr, 0);
}

const char *select_find_too_deep(const struct select *select)
{
    struct walk walk = {0};
    walk_select(&walk, select, 0);
    return walk.too_deep;
}
