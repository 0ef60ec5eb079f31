/*
 * Reads a SELECT. Its rows pass FROM, WHERE, GROUP BY, HAVING, windows, DISTINCT and LIMIT, in that order. Its context
 * goes through those steps backwards, and loses at each what the step does not preserve.
 */
#include <stdlib.h>

#include "rules/derive/reader.h"
#include "rules/derive/types.h"

enum { MAX_NESTING = 64 };

/* Whether all of a row's columns decide if it stays in the result. */
static bool compares_rows(const struct select *select)
{
    return select->is_distinct || select->kind == SELECT_INTERSECT || select->kind == SELECT_EXCEPT;
}

static void note_count(const struct expr *expr, void *context)
{
    struct reader *reader = context;
    const struct term *field = expr->kind == EXPR_PARAMETER ? reader_field(reader, expr->name) : NULL;
    if (field)
        reader->derivation->fields[field->index].is_count = true;
}

/* Reads a list such as GROUP BY, in which a number is a position in the select list. */
static struct terms read_keys(struct reader *reader, struct expr_list list, struct scope *scope,
                              const struct formula *context)
{
    struct terms keys = {0};
    for (size_t i = 0; i < list.count; i++) {
        const struct expr *key = list.items[i];
        size_t position =
            key->kind == EXPR_CONSTANT && key->constant == CONSTANT_INTEGER ? strtoul(key->text.data, NULL, 10) : 0;
        if (position == 0 || position > scope->aliases.count) {
            ARENA_ADD(reader->arena, keys, read_value(reader, key, scope, context));
        } else {
            reader_use(reader, scope->aliases.at[position - 1].source);
            ARENA_ADD(reader->arena, keys, scope->aliases.at[position - 1].value);
        }
    }
    return keys;
}

static void add_alias(struct reader *reader, struct scope *scope, const struct result *result, struct term *value)
{
    struct name alias = result->names.at[result->names.count - 1];
    alias.value = value;
    alias.source->type = value ? value->type : NULL;
    alias.source->is_untyped_constant = value && (value->kind == TERM_FIELD || value->kind == TERM_NULL);
    alias.source->is_never_null = term_is_never_null(value);
    ARENA_ADD(reader->arena, scope->aliases, alias);
}

static void read_star(struct reader *reader, const struct expr *star, struct scope *scope, struct result *result)
{
    struct names names = scope_expand_star(reader->arena, scope, star);
    if (names.count == 0 && star->table)
        reader_fail(reader, "there is no table for %.*s", SLICE_ARGS(star->text));
    for (size_t i = 0; i < names.count && !reader->failed; i++) {
        struct term *output = reader_add_output(reader, result, names.at[i].column);
        ARENA_ADD(reader->arena, output->inputs, names.at[i].source);
        add_alias(reader, scope, result, names.at[i].value);
    }
}

/* What an item names matters only if its output is used. */
static void read_item(struct reader *reader, const struct select_item *item, struct scope *scope,
                      const struct formula *context, struct result *result)
{
    const struct expr *expr = item->expr;
    const char *name = item->alias                 ? item->alias
                       : expr->kind == EXPR_COLUMN ? expr->name
                                                   : arena_text(reader->arena, expr->text);
    struct terms *uses = reader->uses;
    reader->uses = &reader_add_output(reader, result, name)->inputs;
    add_alias(reader, scope, result, read_value(reader, expr, scope, context));
    reader->uses = uses;
}

static const struct formula *output_is(struct arena *arena, struct term *output, struct term *value, bool is_distinct)
{
    return ARENA_NEW(arena, struct formula, FORMULA_OUTPUT, output,
                     .right = is_distinct ? term_of_group(arena, value) : value);
}

/* Returns what each output is. */
static const struct formula *read_items(struct reader *reader, const struct select *select, struct scope *scope,
                                        const struct formula *context, struct result *result)
{
    for (size_t i = 0; i < select->item_count; i++) {
        if (select->items[i].expr->kind == EXPR_STAR)
            read_star(reader, select->items[i].expr, scope, result);
        else
            read_item(reader, &select->items[i], scope, context, result);
    }
    struct formula *outputs = formula_all(reader->arena, NULL, NULL, NULL);
    for (size_t i = 0; i < scope->aliases.count; i++)
        formula_add(
            reader->arena, outputs,
            output_is(reader->arena, scope->aliases.at[i].source, scope->aliases.at[i].value, select->is_distinct));
    return outputs;
}

static const struct window *find_window(const struct select *select, const char *name)
{
    for (size_t i = 0; name && i < select->window_count; i++)
        if (strcasecmp(select->windows[i]->name, name) == 0)
            return select->windows[i];
    return NULL;
}

/* Returns the window's PARTITION BY. A chain of named windows that is longer than their list is a circle. */
static struct terms read_window(struct reader *reader, const struct window *window, struct scope *scope,
                                const struct formula *context)
{
    const struct select *select = scope->block->select;
    struct terms keys = {0};
    for (size_t steps = 0; window && steps <= select->window_count; steps++) {
        for (size_t i = 0; i < window->partition.count; i++)
            ARENA_ADD(reader->arena, keys, read_value(reader, window->partition.items[i], scope, context));
        read_keys(reader, window->order, scope, context);
        window = find_window(select, window->base);
    }
    return keys;
}

static const struct formula *grouped(struct arena *arena, const struct formula *formula, struct range range,
                                     struct terms keys)
{
    return formula_around(arena, (struct formula){FORMULA_GROUPED, .range = range, .keys = keys}, formula);
}

/* Whether the block can give a row that stands for no row of FROM, or for several groups. */
static bool has_totals(const struct block *block)
{
    return block->select->has_rollup || (block->is_aggregated && block->select->group.count == 0);
}

/* Reads the clauses after WHERE. It returns the context of a row that passes WHERE, of which `source` holds. */
static const struct formula *read_projection(struct reader *reader, struct scope *scope, struct range range,
                                             const struct formula *source, const struct formula *context,
                                             struct result *result)
{
    struct arena *arena = reader->arena;
    struct block *block = scope->block;
    const struct select *select = block->select;
    struct formula *of_row = formula_all(arena, source, NULL, NULL), *of_group = formula_all(arena, NULL, NULL, NULL);
    block->row_context = of_row;
    if (has_totals(block))
        reader_mark_nullable(reader, range);
    const struct formula *outputs = read_items(reader, select, scope, of_group, result);
    scope->sees_aliases = true;
    struct terms keys = read_keys(reader, select->group, scope, of_row);
    read_keys(reader, select->order, scope, of_group);
    scope->is_having = true;
    const struct formula *having = read_condition(reader, select->having, scope, of_group);
    scope->is_having = false;

    if (!select->limit && !select->offset && !block->counts_rows)
        context = formula_all(arena, context, outputs, NULL);
    for (size_t i = 0; i < block->windows.count; i++)
        context = grouped(arena, context, range, read_window(reader, block->windows.at[i], scope, of_group));
    const struct formula *shown = formula_all(arena, outputs, having, NULL);
    if (block->is_aggregated) {
        keys = has_totals(block) ? (struct terms){0} : keys;
        context = grouped(arena, context, range, keys);
        having = grouped(arena, having, range, keys);
        shown = grouped(arena, shown, range, keys);
    }
    formula_add(arena, of_row, context);
    formula_add(arena, of_group, has_totals(block) ? context : of_row);
    result->holds = has_totals(block) ? NULL : formula_all(arena, shown, source, NULL);
    return formula_all(arena, context, block->counts_rows ? NULL : having, NULL);
}

static void read_block(struct reader *reader, const struct select *select, struct scope *outer,
                       const struct formula *context, struct result *result)
{
    struct arena *arena = reader->arena;
    struct formula *of_from = formula_all(arena, NULL, NULL, NULL), *of_where = formula_all(arena, NULL, NULL, NULL);
    struct rows rows = read_from(reader, select->from, outer, outer, of_from);
    struct block block = {select, .is_aggregated = select->may_aggregate || select->group.count > 0};
    struct scope scope = {outer, rows.names, .block = &block};
    const struct formula *where = read_condition(reader, select->where, &scope, of_where);
    context = read_projection(reader, &scope, rows.range, formula_all(arena, where, rows.holds, NULL), context, result);
    formula_add(arena, of_where, formula_all(arena, context, rows.holds, NULL));
    formula_add(arena, of_from, formula_all(arena, context, where, NULL));
}

/*
 * The type of a column of a set operation, or NULL if it converts the values of some part. A part that gives NULL or
 * a parameter has no type, as in `SELECT :user UNION SELECT friend ...`, and leaves integers as they are.
 */
static const struct column *common_type(const struct result *parts, size_t count, size_t column)
{
    const struct column *type = NULL;
    bool has_parameter = false;
    for (size_t i = 0; i < count; i++) {
        const struct term *output = parts[i].relation->columns.at[column];
        has_parameter = has_parameter || output->is_untyped_constant;
        if (output->is_untyped_constant)
            continue;
        type = type ? type : output->type;
        if (!type_survives_union(type, output->type))
            return NULL;
    }
    return type && (!has_parameter || type->kind == COLUMN_INTEGER) ? type : NULL;
}

/* `links` gets, for each part, what the outputs are in a row that comes from it. */
static void link_column(struct reader *reader, const struct select *select, const struct result *parts,
                        struct term *output, struct formula **links)
{
    output->type = common_type(parts, select->part_count, output->index);
    output->is_never_null = true;
    for (size_t i = 0; i < select->part_count; i++) {
        struct term *value = parts[i].relation->columns.at[output->index];
        ARENA_ADD(reader->arena, output->inputs, value);
        output->is_never_null = output->is_never_null && term_is_never_null(value);
        if (output->type)
            formula_add(reader->arena, links[i],
                        output_is(reader->arena, output, value, compares_rows(select) && !value->is_untyped_constant));
    }
}

static void read_set_operation(struct reader *reader, const struct select *select, struct scope *outer,
                               const struct formula *context, struct result *result)
{
    struct arena *arena = reader->arena;
    struct result *parts = arena_alloc(arena, select->part_count, sizeof *parts);
    struct formula **links = arena_alloc(arena, select->part_count, sizeof *links);
    struct formula *any = ARENA_NEW(arena, struct formula, .kind = FORMULA_ANY);
    for (size_t i = 0; i < select->part_count; i++) {
        links[i] = formula_all(arena, NULL, NULL, NULL);
        read_select(reader, select->parts[i], outer,
                    select->limit || select->offset ? context : formula_all(arena, context, links[i], NULL), &parts[i]);
        for (size_t j = 0; i == 0 && j < parts[0].names.count; j++)
            reader_add_output(reader, result, parts[0].names.at[j].column);
        if (parts[i].names.count != result->names.count)
            reader_fail(reader, "the parts of a UNION, INTERSECT or EXCEPT have different numbers of columns");
        formula_add(arena, any, formula_all(arena, links[i], parts[i].holds, NULL));
    }
    for (size_t i = 0; i < result->names.count && !reader->failed; i++)
        link_column(reader, select, parts, result->relation->columns.at[i], links);
    struct scope scope = {outer, .aliases = result->names, .sees_aliases = true};
    read_keys(reader, select->order, &scope, context);
    result->holds = any;
}

void read_select(struct reader *reader, const struct select *select, struct scope *outer, const struct formula *context,
                 struct result *result)
{
    struct scope scope = {outer, .with = select, .with_count = select->with_count};
    *result = (struct result){.relation = reader_add_relation(reader)};
    if (reader->depth == MAX_NESTING)
        reader_fail(reader, "its subqueries and views are nested over %d deep", MAX_NESTING);
    if (reader->failed)
        return;
    reader->depth++;
    (select->kind == SELECT_BLOCK ? read_block : read_set_operation)(reader, select, &scope, context, result);
    read_unused_common_tables(reader, &scope);
    reader->depth--;
    if (compares_rows(select))
        reader_use_all(reader, result->relation);
    if (select->limit)
        expr_visit(select->limit, note_count, reader);
    if (select->offset)
        expr_visit(select->offset, note_count, reader);
}

void read_text(struct reader *reader, const char *sql, const struct formula *context, struct result *result)
{
    const struct select *select = select_parse(reader->arena, sql, reader->error);
    *result = (struct result){0};
    if (select)
        read_select(reader, select, NULL, context, result);
    else
        reader->failed = true;
}
