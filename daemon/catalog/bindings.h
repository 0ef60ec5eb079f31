/* What the catalog says of a rule. A rule that it has not yet taken in has no plan, and is not broken. */
#pragma once

#include "catalog/catalog.h"

/* The plan by which the rule's keys are matched and read: its query plan, or a row rule's only one. May be NULL. */
struct plan *catalog_plan(const struct catalog *catalog, uint32_t rule);
/* Whether the rule's keys could go stale as things stand. A table that does not exist has no keys to keep. */
bool catalog_rule_is_broken(const struct catalog *catalog, uint32_t rule);

/* The first thing found that keeps a rule from fitting its tables. */
struct rule_fault {
    const struct watched *watched; /* the table whose watch is at fault; NULL if it is the rule as a whole */
    struct error error;            /* its text does not name the rule */
};

/* Returns whether the rule does not fit its tables, or lacks one. */
bool catalog_find_fault(const struct catalog *catalog, uint32_t rule, struct rule_fault *fault);
/* Fails with that fault, after the rule's place in the config and its name. */
bool catalog_check_rule(const struct catalog *catalog, uint32_t rule, struct error *error);

/*
 * Steps through the rules that depend on a table: those that watch it, read it as a view, or watch what it cascades to,
 * in that order. A rule may come more than once. Start with a zeroed `dependent`.
 */
struct dependent {
    uint32_t rule;
    enum { DEPENDS_BY_WATCH, DEPENDS_BY_VIEW, DEPENDS_BY_CASCADE } how;
    size_t next;
};
bool catalog_next_dependent(const struct catalog *catalog, const struct watched *watched, struct dependent *dependent);

bool catalog_is_outbox(const struct catalog *catalog, const struct watched *watched);

/* One of the bindings that a rule has in force. */
static inline struct binding *catalog_binding(const struct catalog *catalog, uint32_t rule, size_t index)
{
    return &catalog->bindings[catalog->bound[rule].bindings.at[index]];
}

/* The table of its first binding, or NULL. */
static inline const struct watched *catalog_first_table(const struct catalog *catalog, uint32_t rule)
{
    return rule < catalog->rule_count && catalog->bound[rule].bindings.count
               ? catalog_binding(catalog, rule, 0)->watched
               : NULL;
}

/* The rule of one of a table's bindings. */
static inline const struct rule *catalog_rule_at(const struct catalog *catalog, const struct watched *watched,
                                                 size_t index)
{
    return catalog->rules->at[watched_binding(catalog, watched, index)->rule];
}
