/* A rule with its templates parsed, before it meets a table. */
#pragma once

#include "config/config.h"
#include "rules/template.h"

struct rule {
    const struct rule_config *config;
    uint32_t index;
    struct template key, value;
    uint64_t fingerprint; /* changes with any option that changes what the cache should hold */
};

struct rules {
    struct rule *at;
    size_t count;
};

/* The config must outlive the rules. Free them even if this fails. */
bool rules_load(struct rules *rules, const struct config *config, struct error *error);
void rules_free(struct rules *rules);

/* The fingerprint of the rule in a cache that has this one. Never 0. */
static inline uint64_t rule_fingerprint_in(const struct rule *rule, uint64_t of_cache)
{
    return (rule->fingerprint ^ of_cache) | 1;
}

static inline bool rule_stores(const struct rule *rule)
{
    return rule->config->action != EFFECT_DELETE;
}
