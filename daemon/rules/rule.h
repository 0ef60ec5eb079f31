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

static inline bool rule_stores(const struct rule *rule)
{
    return rule->config->action != EFFECT_DELETE;
}
