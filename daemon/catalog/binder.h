/* What the files that bind a query plan share. */
#pragma once

#include "catalog/bindings.h"
#include "source/query_tables.h"

struct binder {
    struct catalog *catalog;
    const struct rule *rule;
    struct sql *sql;
    struct error *error;

    /* From query_watches_choose() */
    struct derivation *derivation; /* NULL if the query is not understood, or there is none */
    struct query_tables tables;    /* that the query reads, by the server */

    struct plan **watches; /* the plans of the rule's bindings */
    size_t watch_count;
    struct table *fields;
    bool pads_text;
    uint64_t crossed_fields; /* as in a plan */
    struct plan *query_plan;
};

/* The default database of the rule's SQL. Where the config gives none, every table of the query is qualified. */
static inline const char *binder_database(const struct binder *b)
{
    if (rule_database(b->rule))
        return rule_database(b->rule);
    return b->derivation && b->derivation->table_count > 0 ? b->derivation->tables[0]->database : "information_schema";
}

/* What the derivation knows of a field of the key; or NULL. */
static inline const struct derived_field *binder_derived_field(const struct binder *b, const char *name)
{
    for (size_t i = 0; b->derivation && i < b->derivation->field_count; i++)
        if (strcasecmp(b->derivation->fields[i].name, name) == 0)
            return &b->derivation->fields[i];
    return NULL;
}

/*
 * query_watches.c: gives a rule that has a query its bindings. If a table's definition is not at hand, the rule gets a
 * binding of that table with no plan, and is bound again once the definition has been read.
 */
bool query_watches_choose(struct binder *b);

/* key_fields.c: gives `fields` a column for each name in the key, and sets `pads_text` and `crossed_fields`. */
bool key_fields_find(struct binder *b);
