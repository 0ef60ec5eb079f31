/* Reads an expression: the columns that it names, the subqueries in it, and the equalities that a condition states. */
#include "rules/derive/computed.h"
#include "rules/derive/reader.h"
#include "rules/derive/types.h"

/* Where an expression stands. */
struct site {
    struct reader *reader;
    struct scope *scope;
    const struct formula *context;
};

static struct term *value_at(struct site site, const struct expr *expr)
{
    return read_value(site.reader, expr, site.scope, site.context);
}

static struct terms read_operands(struct site site, const struct expr *expr)
{
    struct terms terms = {0};
    for (size_t i = 0; i < expr->operands.count; i++)
        ARENA_ADD(site.reader->arena, terms, value_at(site, expr->operands.items[i]));
    return terms;
}

static struct term *read_column(const struct expr *column, void *context)
{
    const struct site *site = context;
    struct term *value;
    if (!scope_find(site->reader->arena, site->scope, column, site->reader->uses, &value)) {
        reader_fail(site->reader, "there is no column %.*s", SLICE_ARGS(column->text));
        site->reader->error->code = DERIVATION_UNKNOWN_COLUMN;
    }
    return value;
}

static struct term *read_filtered_column(const struct expr *column, void *context)
{
    const struct site *site = context;
    struct term *value = read_column(column, context);
    return reader_is_zoned(site->reader, value) ? NULL : value;
}

static struct result read_subquery(struct site site, const struct expr *expr)
{
    struct result result;
    site.reader->level++;
    read_select(site.reader, expr->select, site.scope, site.context, &result);
    site.reader->level--;
    if (expr->kind != EXPR_EXISTS)
        reader_use_all(site.reader, result.relation);
    return result;
}

/* One side of a comparison, which may be a row or a subquery. What holds if it is not NULL is added to `holds`. */
static struct terms read_side(struct site site, const struct expr *expr, struct formula *holds)
{
    struct terms terms = {0};
    if (expr->kind == EXPR_ROW)
        return read_operands(site, expr);
    if (expr->kind == EXPR_SUBQUERY) {
        struct result result = read_subquery(site, expr);
        formula_add(site.reader->arena, holds, result.holds);
        result.relation->is_nullable = true;
        return result.relation->columns;
    }
    ARENA_ADD(site.reader->arena, terms, value_at(site, expr));
    return terms;
}

static bool rely_on_not_null(struct reader *reader, const struct term *term)
{
    bool is_never_null = term_is_never_null(term);
    reader->derivation->relies_on_not_null |= is_never_null && term->kind != TERM_FIELD;
    return is_never_null;
}

/* With `unless_null`, it adds only the equalities between values that are never NULL. */
static void add_equalities(struct reader *reader, struct formula *all, struct terms a, struct terms b, bool unless_null)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        const struct formula *equal = reader_equal(reader, a.at[i], b.at[i]);
        if (!unless_null || (rely_on_not_null(reader, a.at[i]) && rely_on_not_null(reader, b.at[i])))
            formula_add(reader->arena, all, equal);
    }
}

/* `<=>` is an ordinary equality if one side is never NULL. An outer join's NULLs would match it with no row. */
static const struct formula *read_equality(struct site site, const struct expr *expr)
{
    struct arena *arena = site.reader->arena;
    struct formula *all = formula_all(arena, NULL, NULL, NULL);
    struct terms a = read_side(site, expr->operands.items[0], all), b = read_side(site, expr->operands.items[1], all);
    add_equalities(site.reader, all, a, b, false);
    bool is_single = a.count == 1 && b.count == 1;
    if (!expr_is(expr, "<=>") ||
        (is_single && (rely_on_not_null(site.reader, a.at[0]) || rely_on_not_null(site.reader, b.at[0]))))
        return all;
    if (is_single && term_has_row(a.at[0]) && term_has_row(b.at[0]))
        return ARENA_NEW(arena, struct formula, FORMULA_EQUAL, a.at[0], b.at[0], .is_null_safe = true);
    return NULL;
}

/* The server may compare a list of texts and numbers as numbers, and a text then equals more than its own spelling. */
static bool mixes_text_and_numbers(const struct expr *in, const struct terms *sides)
{
    bool has_text = false, has_other = false;
    for (size_t i = 0; i < in->operands.count; i++) {
        const struct expr *expr = in->operands.items[i];
        const struct term *term = sides[i].count == 1 ? sides[i].at[0] : NULL;
        bool is_text = term && term->type && type_is_text(term->type);
        has_text = has_text || is_text;
        has_other = has_other || (!is_text && expr->kind != EXPR_PARAMETER &&
                                  !(expr->kind == EXPR_CONSTANT && expr->constant == CONSTANT_STRING));
    }
    return has_text && has_other;
}

static const struct formula *read_in_list(struct site site, const struct expr *expr)
{
    struct arena *arena = site.reader->arena;
    struct terms *sides = arena_alloc(arena, expr->operands.count, sizeof *sides);
    struct formula *any = ARENA_NEW(arena, struct formula, .kind = FORMULA_ANY),
                   *all = formula_all(arena, any, NULL, NULL);
    sides[0] = read_side(site, expr->operands.items[0], all);
    for (size_t i = 1; i < expr->operands.count; i++) {
        struct formula *match = formula_all(arena, NULL, NULL, NULL);
        sides[i] = read_side(site, expr->operands.items[i], match);
        add_equalities(site.reader, match, sides[0], sides[i], false);
        formula_add(arena, any, match);
    }
    return mixes_text_and_numbers(expr, sides) ? NULL : all;
}

/*
 * Only a row of the subquery that equals the left side can make IN true. But a NULL on either side can turn false into
 * unknown, which matters unless the IN is a condition.
 */
static const struct formula *read_in_subquery(struct site site, const struct expr *expr, bool is_condition)
{
    struct arena *arena = site.reader->arena;
    struct formula *all = formula_all(arena, NULL, NULL, NULL), *matches = formula_all(arena, NULL, NULL, NULL);
    struct terms left = read_side(site, expr->operands.items[0], all);
    site.context = formula_all(arena, site.context, matches, is_condition ? all : NULL);
    struct result result = read_subquery(site, expr);
    add_equalities(site.reader, matches, left, result.relation->columns, !is_condition);
    return formula_all(arena, all, matches, result.holds);
}

/* A part of an AND matters only for rows that meet the other parts. */
static const struct formula *read_connective(struct site site, const struct expr *expr)
{
    struct arena *arena = site.reader->arena;
    struct formula *whole =
        ARENA_NEW(arena, struct formula, .kind = expr->kind == EXPR_AND ? FORMULA_ALL : FORMULA_ANY);
    bool says_nothing = false;
    for (size_t i = 0; i < expr->operands.count; i++) {
        const struct formula *others =
            expr->kind == EXPR_AND ? formula_around(arena, (struct formula){FORMULA_OTHERS, .skipped = i}, whole)
                                   : NULL;
        const struct formula *part = read_condition(site.reader, expr->operands.items[i], site.scope,
                                                    formula_all(arena, site.context, others, NULL));
        formula_add(arena, whole, part);
        says_nothing = says_nothing || (!part && expr->kind == EXPR_OR);
    }
    return says_nothing ? NULL : whole;
}

struct pattern_note {
    struct reader *reader;
    const struct term *text;
};

static void note_pattern(const struct expr *expr, void *context)
{
    const struct pattern_note *note = context;
    if (expr->kind == EXPR_PARAMETER)
        reader_note_comparison(note->reader, reader_field(note->reader, expr->name), note->text, false);
}

/* Learns the types of fields from a comparison that ties none. */
static void note_types(struct reader *reader, const struct expr *expr, struct terms operands)
{
    bool compares = expr->kind == EXPR_IN || expr_is(expr, "= <=> <> < <= > >= BETWEEN");
    for (size_t i = 1; compares && i < operands.count; i++)
        reader_note_comparison(reader, operands.at[0], operands.at[i], false);
    const struct term *text = expr_is(expr, "LIKE REGEXP MATCH") && operands.count > 1 ? operands.at[0] : NULL;
    const struct expr *pattern = text ? expr->operands.items[expr_is(expr, "MATCH") ? operands.count - 1 : 1] : NULL;
    if (text && text->type && text->type->kind == COLUMN_TEXT &&
        (pattern->kind == EXPR_PARAMETER || expr_is(pattern, "CONCAT")))
        expr_visit(pattern, note_pattern, &(struct pattern_note){reader, text});
}

/* A column of a view or a derived table leads to those that it is made from. */
static void widen_searched(const struct term *column, bool is_condition)
{
    if (column->kind == TERM_COLUMN && !(is_condition && column->relation->table->transactional))
        column->relation->context = NULL;
    for (size_t i = 0; i < column->inputs.count; i++)
        widen_searched(column->inputs.at[i], is_condition);
}

/*
 * The relevance that MATCH gives depends on how rare each word is in the whole table. MyISAM even drops a match by a
 * word that half the rows have.
 */
static void read_match(struct site site, const struct expr *expr, bool is_condition)
{
    struct terms operands = read_operands(site, expr);
    note_types(site.reader, expr, operands);
    if (operands.count > 0 && operands.at[0])
        widen_searched(operands.at[0], is_condition);
}

const struct formula *read_condition(struct reader *reader, const struct expr *expr, struct scope *scope,
                                     const struct formula *context)
{
    struct site site = {reader, scope, context};
    if (!expr)
        return NULL;
    if (expr->kind != EXPR_AND && computed_is_filter(expr))
        return ARENA_NEW(reader->arena, struct formula, FORMULA_FILTER,
                         computed_filter(reader->arena, expr, read_filtered_column, &site),
                         .rejects_null = computed_filter_rejects_null(expr));
    if (expr->kind == EXPR_AND || expr->kind == EXPR_OR)
        return read_connective(site, expr);
    if (expr->kind == EXPR_EQUAL)
        return read_equality(site, expr);
    if (expr->kind == EXPR_NOT && expr_is(expr->operands.items[0], "<>"))
        return read_equality(site, expr->operands.items[0]);
    if (expr->kind == EXPR_IN)
        return expr->select ? read_in_subquery(site, expr, true) : read_in_list(site, expr);
    if (expr->kind == EXPR_EXISTS)
        return read_subquery(site, expr).holds;
    if (expr_is(expr, "MATCH"))
        read_match(site, expr, true);
    else
        value_at(site, expr);
    return NULL;
}

static size_t count_references(const struct scope *scope, size_t *counts)
{
    size_t depth = 0;
    for (; scope; scope = scope->outer, depth++)
        if (counts)
            counts[depth] = scope->references;
    return depth;
}

/*
 * An aggregate belongs to the nearest block of which it names a column, and is computed from each of that one's rows.
 * An unknown function is taken for one wherever it could be, but nothing is assumed of the rows that it is computed
 * from.
 */
static void read_aggregate(struct site site, const struct expr *expr)
{
    struct arena *arena = site.reader->arena;
    struct block *block = site.scope->block;
    size_t *before = arena_alloc(arena, count_references(site.scope, NULL), sizeof *before);
    struct formula *context = formula_all(arena, NULL, NULL, NULL);
    count_references(site.scope, before);
    read_operands((struct site){site.reader, site.scope, context}, expr);
    struct scope *owner = site.scope;
    while (owner && owner->references == *before++)
        owner = owner->outer;
    block = owner ? owner->block : block;
    if (block && expr->kind == EXPR_AGGREGATE)
        formula_add(arena, context, block->row_context);
    if (block && (block->row_context || expr->kind == EXPR_AGGREGATE))
        block->is_aggregated = true;
}

static bool depends_on_time_zone(const struct reader *reader, const struct expr *call, struct terms operands)
{
    for (size_t i = 0; i < operands.count; i++)
        if (reader_is_zoned(reader, operands.at[i]))
            return true;
    return reader->request->is_run_by_application && expr_is(call, "FROM_UNIXTIME");
}

/* A field with |lower is in lower case already, and ORMs write `LOWER(email) = LOWER(:email)`. */
static bool lowers_folded_field(const struct reader *reader, const struct expr *call, struct terms operands)
{
    const struct term *operand = operands.count == 1 ? operands.at[0] : NULL;
    return expr_is(call, "LOWER LCASE") && operand && operand->kind == TERM_FIELD &&
           reader->fields[operand->index].is_folded;
}

static bool decodes_field(const struct expr *call, struct terms operands)
{
    bool decodes = expr_is(call, "UNHEX UUID_TO_BIN FROM_BASE64 INET_ATON INET6_ATON REPLACE") && operands.count > 0 &&
                   operands.at[0] && operands.at[0]->kind == TERM_FIELD;
    for (size_t i = 1; decodes && i < operands.count; i++)
        decodes = operands.at[i] && term_is_constant(operands.at[i]);
    return decodes;
}

static struct term *read_call(struct site site, const struct expr *expr)
{
    struct terms operands = read_operands(site, expr);
    struct block *block = site.scope->block;
    note_types(site.reader, expr, operands);
    if (block && expr->kind == EXPR_WINDOW)
        ARENA_ADD(site.reader->arena, block->windows, expr->window);
    if (block && expr_is(expr, ":="))
        block->counts_rows = true;
    bool decodes = decodes_field(expr, operands);
    site.reader->has_decoding |= decodes;
    if ((decodes && site.reader->skips_decoding) || lowers_folded_field(site.reader, expr, operands))
        return operands.at[0];
    struct term *term = computed_call(site.reader->arena, expr, operands);
    if (!term || !depends_on_time_zone(site.reader, expr, operands))
        return term;
    site.reader->derivation->lacks_time_zone = true;
    return NULL;
}

struct term *read_value(struct reader *reader, const struct expr *expr, struct scope *scope,
                        const struct formula *context)
{
    struct site site = {reader, scope, context};
    struct term *constant = computed_constant(reader->arena, expr);
    if (constant)
        return constant;
    if (expr->kind == EXPR_COLUMN)
        return read_column(expr, &site);
    if (expr->kind == EXPR_PARAMETER)
        return reader_field(reader, expr->name);
    if (expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_UNKNOWN_CALL)
        read_aggregate(site, expr);
    else if (expr->kind == EXPR_IN && expr->select)
        read_in_subquery(site, expr, false);
    else if (expr_is(expr, "MATCH"))
        read_match(site, expr, false);
    else if (expr->select)
        read_subquery(site, expr);
    else
        return read_call(site, expr);
    return NULL;
}
