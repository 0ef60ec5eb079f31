/* A rule bound to one definition of its table. Immutable, and shared between threads by reference count. */
#pragma once

#include "rules/pattern.h"
#include "rules/rule.h"

struct plan {
    atomic_int references;
    const struct rule *rule;
    struct table *table;
    enum effect_op action; /* the rule's, or a delete if the rule can no longer store */
    uint32_t ttl;
    struct pattern *pattern;                                                     /* NULL for the outbox */
    unsigned key_fields[TEMPLATE_MAX_FIELDS], value_fields[TEMPLATE_MAX_FIELDS]; /* the column of each field */
    struct column_list key_columns;                                              /* each once */
    struct column_list json_columns;                                             /* in the table's order */
    struct buf *json_names;          /* for each of those, the text before its value */
    struct column_list used_columns; /* by key and value together */
    const struct column_list *order; /* the unique key to read the table by; a rule that stores has one */
    size_t text_field_count;         /* key fields that a resync matches up to a ':' */
    bool reversible;                 /* a key tells the values of its fields */
};

/*
 * Sets `*plan` and returns true if the rule fits the table. If it does not, `*plan` is NULL, unless the key can still
 * be made: then it is a plan that deletes.
 */
bool plan_bind(struct plan **plan, const struct rule *rule, struct table *table, struct error *error);

struct plan *plan_retain(struct plan *plan);
void plan_release(struct plan *plan);
