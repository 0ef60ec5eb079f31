#include "rules/derive/terms.h"

#include "rules/derive/types.h"

struct term *term_null(struct arena *arena)
{
    return ARENA_NEW(arena, struct term, .kind = TERM_NULL);
}

struct term *term_constant(struct arena *arena, struct slice sql, const struct column *type)
{
    const char **pieces = arena_alloc(arena, 1, sizeof *pieces);
    pieces[0] = arena_text(arena, sql);
    return ARENA_NEW(arena, struct term, TERM_EXPRESSION, type, .pieces = pieces);
}

struct term *term_with_operands(struct arena *arena, const struct term *term, struct terms operands)
{
    for (size_t i = 0; i < operands.count; i++)
        if (!operands.at[i] || operands.at[i]->kind == TERM_NULL)
            return operands.at[i];
    struct term *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = *term;
    copy->operands = operands;
    return copy;
}

struct term *term_compose(struct arena *arena, const char *open, const char *separator, const char *close,
                          struct terms operands)
{
    const char **pieces = arena_alloc(arena, operands.count + 1, sizeof *pieces);
    for (size_t i = 0; i < operands.count; i++) {
        if (!operands.at[i] || operands.at[i]->kind == TERM_NULL)
            return NULL;
        pieces[i] = i ? separator : open;
    }
    pieces[operands.count] = close;
    return ARENA_NEW(arena, struct term, TERM_EXPRESSION, .operands = operands, .pieces = pieces);
}

struct term *term_of_group(struct arena *arena, struct term *key)
{
    if (!key || key->kind == TERM_FIELD || key->kind == TERM_NULL || key->kind == TERM_SPELLING ||
        type_likeness(key->type, key->type) == LIKENESS_EXACT)
        return key;
    struct term *term =
        ARENA_NEW(arena, struct term, TERM_SPELLING, key->type, .is_of_one_table = key->kind == TERM_COLUMN);
    ARENA_ADD(arena, term->operands, key);
    return term;
}

bool term_equal(const struct term *a, const struct term *b)
{
    if (!a || !b || a->kind != b->kind || a->relation != b->relation || a->index != b->index ||
        a->operands.count != b->operands.count || a->is_of_one_table != b->is_of_one_table)
        return false;
    for (size_t i = 0; i < a->operands.count; i++)
        if (!term_equal(a->operands.at[i], b->operands.at[i]))
            return false;
    for (size_t i = 0; a->kind == TERM_EXPRESSION && i <= a->operands.count; i++)
        if (strcmp(a->pieces[i], b->pieces[i]) != 0)
            return false;
    return true;
}

bool term_is_constant(const struct term *term)
{
    return term->kind == TERM_EXPRESSION && term->operands.count == 0;
}

bool term_has_row(const struct term *term)
{
    return term && term->kind == TERM_COLUMN && !term->relation->is_nullable;
}

bool term_is_never_null(const struct term *term)
{
    return term && (term->kind == TERM_FIELD || (term->is_never_null && !term->relation->is_nullable));
}

static bool find_place(const struct term *term, const struct relation **place)
{
    if (term->kind == TERM_COLUMN && !*place)
        *place = term->relation;
    if (term->kind != TERM_EXPRESSION)
        return term->kind == TERM_COLUMN && term->relation == *place;
    for (size_t i = 0; i < term->operands.count; i++)
        if (!find_place(term->operands.at[i], place))
            return false;
    return true;
}

const struct relation *term_place(const struct term *term)
{
    const struct relation *place = NULL;
    return term && find_place(term, &place) ? place : NULL;
}

void term_mark_used(struct term *term)
{
    if (term->is_used)
        return;
    term->is_used = true;
    for (size_t i = 0; i < term->inputs.count; i++)
        term_mark_used(term->inputs.at[i]);
}

void term_write(struct buf *sql, const struct term *term,
                void (*write_column)(struct buf *sql, const struct column *column, const void *context),
                const void *context)
{
    if (term->kind == TERM_COLUMN) {
        write_column(sql, term->type, context);
        return;
    }
    for (size_t i = 0; i < term->operands.count; i++) {
        buf_add_text(sql, term->pieces[i]);
        term_write(sql, term->operands.at[i], write_column, context);
    }
    buf_add_text(sql, term->pieces[term->operands.count]);
}
