#include "rules/derive/scope.h"

static bool has_qualifiers(const struct name *name, const struct expr *written)
{
    return (!written->table || (name->table && strcasecmp(name->table, written->table) == 0)) &&
           (!written->database || !name->database || strcasecmp(name->database, written->database) == 0);
}

struct search {
    struct arena *arena;
    const struct expr *column;
    struct terms *sources;
    struct term *value;
    bool found;
};

/* Returns whether there is a sure match. Whether `P.id` names a column of `p` depends on the server's settings. */
static bool search_names(struct search *search, struct names names)
{
    const struct expr *column = search->column;
    bool is_sure = false;
    for (size_t i = 0; i < names.count; i++) {
        const struct name *name = &names.at[i];
        if (strcasecmp(name->column, column->name) != 0 || !has_qualifiers(name, column))
            continue;
        ARENA_ADD(search->arena, *search->sources, name->source);
        search->value = !search->found || term_equal(search->value, name->value) ? name->value : NULL;
        search->found = true;
        is_sure = is_sure || !column->table || strcmp(name->table, column->table) == 0;
    }
    return is_sure;
}

/* HAVING sees only those columns of FROM that are selected or grouped by, so the search goes on past the others. */
bool scope_find(struct arena *arena, struct scope *scope, const struct expr *column, struct terms *sources,
                struct term **value)
{
    struct search search = {arena, column, .sources = sources};
    bool is_sure = false;
    for (struct scope *at = scope; at && !is_sure; at = at->outer) {
        size_t known = sources->count;
        is_sure = search_names(&search, column->table ? at->columns.qualified : at->columns.unqualified) &&
                  (column->table || !at->is_having);
        if (!column->table && (at->sees_aliases || at != scope))
            is_sure = search_names(&search, at->aliases) || is_sure;
        at->references += sources->count - known;
    }
    *value = search.value;
    return search.found;
}

struct names scope_expand_star(struct arena *arena, const struct scope *scope, const struct expr *star)
{
    struct names all = star->table ? scope->columns.qualified : scope->columns.unqualified, exact = {0}, alike = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (all.at[i].is_invisible || !has_qualifiers(&all.at[i], star))
            continue;
        struct names *list = !star->table || strcmp(all.at[i].table, star->table) == 0 ? &exact : &alike;
        ARENA_ADD(arena, *list, all.at[i]);
    }
    return exact.count ? exact : alike;
}

static const struct name *find_name(struct names names, const char *column)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(names.at[i].column, column) == 0)
            return &names.at[i];
    return NULL;
}

static bool is_compared(const struct from *join, const struct name *first, const struct name *second)
{
    for (size_t i = 0; i < join->using.count; i++)
        if (strcasecmp(join->using.items[i], first->column) == 0)
            return true;
    return join->is_natural && !first->is_invisible && !second->is_invisible;
}

static void add_names(struct arena *arena, struct names *list, struct names more, struct names except)
{
    for (size_t i = 0; i < more.count; i++)
        if (!find_name(except, more.at[i].column))
            ARENA_ADD(arena, *list, more.at[i]);
}

/* The common columns come first, and have the values of the side that an outer join preserves. */
bool names_join(struct arena *arena, const struct from *join, const struct from_names *left,
                const struct from_names *right, struct from_names *joined, struct terms *pairs)
{
    bool swaps = join->kind == FROM_RIGHT_JOIN && (join->is_natural || join->using.count);
    struct names first = (swaps ? right : left)->unqualified, second = (swaps ? left : right)->unqualified;
    struct names common = {0}, none = {0};
    for (size_t i = 0; (join->is_natural || join->using.count) && i < first.count; i++) {
        const struct name *other = find_name(second, first.at[i].column);
        if (other && is_compared(join, &first.at[i], other)) {
            ARENA_ADD(arena, common, first.at[i]);
            ARENA_ADD(arena, *pairs, first.at[i].source);
            ARENA_ADD(arena, *pairs, other->source);
        }
    }
    *joined = (struct from_names){0};
    add_names(arena, &joined->qualified, left->qualified, none);
    add_names(arena, &joined->qualified, right->qualified, none);
    add_names(arena, &joined->unqualified, common, none);
    add_names(arena, &joined->unqualified, first, common);
    add_names(arena, &joined->unqualified, second, common);
    return common.count >= join->using.count;
}
