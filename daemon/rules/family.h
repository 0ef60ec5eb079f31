/*
 * A rule whose table is a pattern, such as "shop_{tenant}.orders". It stands for one ordinary rule for each table that
 * matches, with the captures written in. So each table has its own keys, debts and resyncs.
 */
#pragma once

#include "config/config.h"
#include "rules/pattern.h"

struct family {
    const struct rule_config *config;
    size_t leader;         /* the first watch with a pattern, whose tables make members */
    struct pattern *names; /* of those tables */
    bool retired;
};

/* A member's config, with the memory behind it. */
struct member_config {
    struct rule_config config;
    char **owned;
    size_t owned_count;
};

bool family_is_wanted(const struct rule_config *config);
/* Free the family even if this fails. */
bool family_init(struct family *family, const struct rule_config *config, struct error *error);
void family_free(struct family *family);

bool family_matches(const struct family *family, struct slice database, struct slice name);
/* The member for a table that matches. */
struct member_config *family_member(const struct family *family, struct slice database, struct slice name);
/* A member for no real table, by which to check the rest of the rule. */
struct member_config *family_specimen(const struct family *family);
void member_config_free(struct member_config *member);

/* Whether the literal text of the pattern has a capital letter. */
bool family_has_capitals(const struct family *family);
