#include "rules/derive/formula.h"

enum { MAX_CASES = 32, MAX_TERM_STEPS = 2000 };

void formula_add(struct arena *arena, struct formula *formula, const struct formula *part)
{
    ARENA_ADD(arena, formula->parts, part);
}

struct formula *formula_all(struct arena *arena, const struct formula *a, const struct formula *b,
                            const struct formula *c)
{
    struct formula *all = ARENA_NEW(arena, struct formula, .kind = FORMULA_ALL);
    formula_add(arena, all, a);
    formula_add(arena, all, b);
    formula_add(arena, all, c);
    return all;
}

const struct formula *formula_around(struct arena *arena, struct formula outer, const struct formula *part)
{
    struct formula *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = outer;
    formula_add(arena, copy, part);
    return copy;
}

/* The FORMULA_NULLED and FORMULA_GROUPED around a part, from the inside out. */
struct wrapping {
    const struct formula *formula;
    const struct wrapping *outer;
};

/* A FORMULA_ANY or a FORMULA_IF_REAL that a case has not yet taken in. */
struct pending {
    const struct formula *formula;
    const struct wrapping *wrapping;
};

struct partial_case {
    struct facts facts;
    struct {
        struct pending *at;
        size_t count;
    } pending;
};

struct expansion {
    struct arena *arena;
    size_t relation_count;
    bool *is_real; /* for each relation, whether the current case says that it has a row */
    unsigned steps_left;
    struct cases cases;
};

static bool has_key(const struct formula *grouped, const struct term *term)
{
    for (size_t i = 0; i < grouped->keys.count; i++)
        if (term_equal(grouped->keys.at[i], term))
            return true;
    return false;
}

/* A group by a table's primary key has only one row of that table. */
static bool has_primary_key(const struct formula *grouped, const struct relation *relation)
{
    const struct table *table = relation->table;
    bool has = table && table->has_primary_key;
    for (size_t i = 0; has && i < table->uniques[0].count; i++)
        has = has_key(grouped, relation->columns.at[table->uniques[0].at[i]]);
    return has;
}

static struct term *apply_wrapping(struct arena *arena, const struct formula *wrapping, struct term *term)
{
    if (!term || (term->relation && has_primary_key(wrapping, term->relation)))
        return term;
    if (has_key(wrapping, term))
        return term_of_group(arena, term);
    if (term->relation && term->relation->id >= wrapping->range.first && term->relation->id < wrapping->range.end)
        return wrapping->kind == FORMULA_NULLED ? term_null(arena) : NULL;
    struct terms operands = {0};
    for (size_t i = 0; i < term->operands.count; i++)
        ARENA_ADD(arena, operands, apply_wrapping(arena, wrapping, term->operands.at[i]));
    return operands.count ? term_with_operands(arena, term, operands) : term;
}

static void add_fact(struct arena *arena, struct partial_case *partial, struct formula fact,
                     const struct wrapping *wrapping)
{
    for (; wrapping; wrapping = wrapping->outer) {
        if (fact.kind != FORMULA_OUTPUT)
            fact.left = apply_wrapping(arena, wrapping->formula, fact.left);
        fact.right = apply_wrapping(arena, wrapping->formula, fact.right);
    }
    ARENA_ADD(arena, partial->facts, fact);
}

static void take_in(struct arena *arena, struct partial_case *partial, const struct formula *formula,
                    const struct wrapping *wrapping)
{
    if (!formula)
        return;
    if (formula->kind <= FORMULA_FILTER) {
        add_fact(arena, partial, *formula, wrapping);
        return;
    }
    if (formula->kind == FORMULA_ANY || formula->kind == FORMULA_IF_REAL) {
        ARENA_ADD(arena, partial->pending, (struct pending){formula, wrapping});
        return;
    }
    if (formula->kind == FORMULA_NULLED || formula->kind == FORMULA_GROUPED)
        wrapping = ARENA_NEW(arena, struct wrapping, formula, wrapping);
    const struct formula *whole = formula->kind == FORMULA_OTHERS ? formula->parts.at[0] : formula;
    for (size_t i = 0; i < whole->parts.count; i++)
        if (whole == formula || i != formula->skipped)
            take_in(arena, partial, whole->parts.at[i], wrapping);
}

/* Replaces outputs by what they are. If the term is known not to be NULL, all its relations have a row. */
static struct term *resolve(struct expansion *e, struct facts facts, struct term *term, bool is_not_null)
{
    if (!term || e->steps_left == 0)
        return NULL;
    e->steps_left--;
    if (term->relation && is_not_null)
        e->is_real[term->relation->id] = true;
    for (size_t i = 0; term->kind == TERM_OUTPUT && i < facts.count; i++)
        if (facts.at[i].kind == FORMULA_OUTPUT && facts.at[i].left == term && facts.at[i].right)
            return resolve(e, facts, facts.at[i].right, is_not_null);
    struct terms operands = {0};
    for (size_t i = 0; i < term->operands.count; i++)
        ARENA_ADD(e->arena, operands, resolve(e, facts, term->operands.at[i], is_not_null));
    return operands.count ? term_with_operands(e->arena, term, operands) : term;
}

static bool is_null(const struct term *term)
{
    return term && term->kind == TERM_NULL;
}

/* Returns false if the facts cannot hold. */
static bool resolve_facts(struct expansion *e, struct facts facts, struct facts *resolved)
{
    *resolved = (struct facts){0};
    memset(e->is_real, 0, e->relation_count * sizeof *e->is_real);
    for (size_t i = 0; i < facts.count; i++) {
        struct formula fact = facts.at[i];
        if (fact.kind == FORMULA_OUTPUT)
            continue;
        bool rejects_null = fact.kind == FORMULA_EQUAL || fact.rejects_null;
        e->steps_left = MAX_TERM_STEPS;
        fact.left = resolve(e, facts, fact.left, rejects_null);
        fact.right = resolve(e, facts, fact.right, rejects_null);
        if (rejects_null && (is_null(fact.left) || is_null(fact.right)))
            return false;
        ARENA_ADD(e->arena, *resolved, fact);
    }
    return true;
}

static bool is_real(const struct expansion *e, struct range range)
{
    return memchr(e->is_real + range.first, true, range.end - range.first) != NULL;
}

/* Takes in the optional sides of outer joins that are known to have a row. Returns whether there was one. */
static bool take_real_sides(struct expansion *e, struct partial_case *partial)
{
    bool took = false;
    for (size_t i = 0; i < partial->pending.count; i++) {
        struct pending pending = partial->pending.at[i];
        if (pending.formula && pending.formula->kind == FORMULA_IF_REAL && is_real(e, pending.formula->range)) {
            partial->pending.at[i].formula = NULL;
            take_in(e->arena, partial, pending.formula->parts.at[0], pending.wrapping);
            took = true;
        }
    }
    return took;
}

static struct partial_case copy_case(struct arena *arena, const struct partial_case *partial)
{
    struct partial_case copy = {0};
    for (size_t i = 0; i < partial->facts.count; i++)
        ARENA_ADD(arena, copy.facts, partial->facts.at[i]);
    for (size_t i = 0; i < partial->pending.count; i++)
        if (partial->pending.at[i].formula)
            ARENA_ADD(arena, copy.pending, partial->pending.at[i]);
    return copy;
}

/* Turns a partial case into at most `room` complete ones. */
static void complete(struct expansion *e, struct partial_case *partial, size_t room)
{
    struct facts resolved;
    do {
        if (!resolve_facts(e, partial->facts, &resolved))
            return;
    } while (take_real_sides(e, partial));
    for (size_t i = 0; i < partial->pending.count; i++) {
        struct pending choice = partial->pending.at[i];
        if (!choice.formula || choice.formula->kind != FORMULA_ANY || choice.formula->parts.count > room)
            continue;
        partial->pending.at[i].formula = NULL;
        for (size_t j = 0; j < choice.formula->parts.count; j++) {
            struct partial_case branch = copy_case(e->arena, partial);
            take_in(e->arena, &branch, choice.formula->parts.at[j], choice.wrapping);
            complete(e, &branch, room / choice.formula->parts.count);
        }
        return;
    }
    ARENA_ADD(e->arena, e->cases, resolved);
}

struct cases formula_cases(struct arena *arena, const struct formula *formula, size_t relation_count)
{
    struct expansion expansion = {arena, relation_count, .is_real = arena_alloc(arena, relation_count, sizeof(bool))};
    struct partial_case partial = {0};
    take_in(arena, &partial, formula, NULL);
    complete(&expansion, &partial, MAX_CASES);
    return expansion.cases;
}
