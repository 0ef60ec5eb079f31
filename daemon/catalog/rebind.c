/* Replaces a rule's bindings and plans. */
#include "catalog/bindings.h"

#include "base/alloc.h"

static void unbind(struct binding *binding)
{
    plan_release(binding->plan);
    free(binding->problem);
    binding->plan = NULL;
    binding->problem = NULL;
}

void catalog_bind(struct catalog *catalog, struct binding *binding)
{
    struct table *table = binding->watched->table;
    struct error error;
    unbind(binding);
    if (table && binding->watch &&
        !plan_bind(&binding->plan, catalog->rules->at[binding->rule], binding->watch, table, &error))
        binding->problem = error_copy(&error);
}

static void set_watch(struct catalog *catalog, struct binding *binding, struct watch *watch)
{
    if (binding->watch == watch)
        return;
    watch_release(binding->watch);
    binding->watch = watch_retain(watch);
    if (binding->watched->stale)
        unbind(binding);
    else
        catalog_bind(catalog, binding);
    catalog_touch(catalog, binding->watched);
}

static void remove_at(struct column_list *list, size_t index)
{
    memmove(list->at + index, list->at + index + 1, (--list->count - index) * sizeof *list->at);
}

/* A binding of the same table is used again, since it knows what a pending alteration has done. */
static unsigned take_binding(struct catalog *catalog, uint32_t rule, struct column_list *spare, struct watched *watched)
{
    for (size_t i = 0; i < spare->count; i++) {
        unsigned index = spare->at[i];
        if (catalog->bindings[index].watched == watched) {
            remove_at(spare, i);
            return index;
        }
    }
    *APPEND(watched->bindings.at, watched->bindings.count) = (unsigned)catalog->binding_count;
    *APPEND(catalog->bindings, catalog->binding_count) =
        (struct binding){rule, watched, .was_broken = catalog->bound[rule].problem != NULL};
    catalog_touch(catalog, watched);
    return (unsigned)catalog->binding_count - 1;
}

static void retire_binding(struct catalog *catalog, unsigned index)
{
    struct binding *binding = &catalog->bindings[index];
    struct column_list *siblings = &binding->watched->bindings;
    for (size_t i = siblings->count; i-- > 0;) {
        struct binding *sibling = &catalog->bindings[siblings->at[i]];
        sibling->is_altered |= sibling->rule == binding->rule && binding->is_altered;
        if (sibling == binding)
            remove_at(siblings, i);
    }
    set_watch(catalog, binding, NULL);
    catalog_touch(catalog, binding->watched);
}

void catalog_set_watches(struct catalog *catalog, uint32_t rule, const struct table_watch *watches, size_t count)
{
    struct column_list *bindings = &catalog->bound[rule].bindings, spare = *bindings;
    *bindings = (struct column_list){0};
    for (size_t i = 0; i < count; i++) {
        unsigned index = take_binding(catalog, rule, &spare, watches[i].watched);
        *APPEND(bindings->at, bindings->count) = index;
        set_watch(catalog, &catalog->bindings[index], watches[i].watch);
    }
    for (size_t i = 0; i < spare.count; i++)
        retire_binding(catalog, spare.at[i]);
    free(spare.at);
}

/* A rule that breaks, or is whole again, is resynced through a change of its first table. */
void catalog_set_query_plan(struct catalog *catalog, uint32_t rule, struct plan *query_plan,
                            const struct error *problem)
{
    struct bound_rule *bound = &catalog->bound[rule];
    struct bound_rule former = *bound;
    *bound = (struct bound_rule){former.bindings,
                                 former.is_row_rule,
                                 plan_retain(query_plan),
                                 error_copy(problem),
                                 .was_locked = former.was_locked,
                                 .confusion = former.confusion};
    for (size_t i = 0; i < bound->bindings.count; i++) {
        struct watched *watched = catalog_binding(catalog, rule, i)->watched;
        watched->changed |= i == 0 && !former.problem != !problem;
        catalog_touch(catalog, watched);
    }
    plan_release(former.query_plan);
    free(former.problem);
}
