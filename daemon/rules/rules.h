/* All the rules. Their number only grows, so a rule's index and address last. For one thread. */
#pragma once

#include "rules/rule.h"

struct rules {
    struct rule **at;
    size_t count;
    struct family **families;
    size_t family_count;
};

/* The config must outlive the rules. Free them even if this fails. */
bool rules_load(struct rules *rules, const struct config *config, struct error *error);
void rules_free(struct rules *rules);

/* Adds a rule for each family that this table belongs to, unless it has one. Returns whether it added any. */
bool rules_extend(struct rules *rules, struct slice database, struct slice name);
