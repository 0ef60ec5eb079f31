/*
 * A rule whose table is a pattern, such as "shop_{tenant}.orders". It stands for one ordinary rule for each table that
 * matches, with the captures written in. Each such rule is a *member*, and has its own keys, queue and resyncs.
 */
#pragma once

#include "config/config.h"
#include "rules/pattern.h"

struct table_pattern {
    const struct rule_config *config;
    /*
     * The tables that make members: those of the first watch with a pattern, or else of the query. With an empty name,
     * any table of a database that matches does.
     */
    struct table_name leader;
    struct pattern *names; /* of those tables */
    void *members;         /* a search tree of the names that have made one */
    bool retired;
};

/* A member's config, with the memory behind it. */
struct member_config {
    struct rule_config config;
    struct table_name leader; /* with the captures written in */
    char **owned;
    size_t owned_count;
};

bool table_pattern_is_wanted(const struct rule_config *config);
/* Free the table pattern even if this fails. */
bool table_pattern_init(struct table_pattern *table_pattern, const struct rule_config *config, struct error *error);
void table_pattern_free(struct table_pattern *table_pattern);

/* Whether the table matches, and has no member yet. */
bool table_pattern_lacks_member(const struct table_pattern *table_pattern, struct slice database, struct slice name);
/* Makes the member for such a table. */
struct member_config *table_pattern_member(struct table_pattern *table_pattern, struct slice database,
                                           struct slice name);
/* A member for no real table, by which to check the rest of the rule. */
struct member_config *table_pattern_example(const struct table_pattern *table_pattern);
void member_config_free(struct member_config *member);

/* Whether the literal text of the pattern has a capital letter. */
bool table_pattern_has_capitals(const struct table_pattern *table_pattern);
