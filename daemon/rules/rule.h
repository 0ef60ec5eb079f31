/* A rule with its templates and queries parsed, before it meets a table. Immutable, and shared between threads. */
#pragma once

#include "rules/table_pattern.h"
#include "rules/watch.h"

struct rule {
    const struct rule_config *config;
    uint32_t index;
    struct template key, value;
    struct query query, keys;
    struct watch **watches; /* those of the config; the catalog has the ones in force */
    uint64_t fingerprint;   /* changes with any option that changes what the cache should hold */
    bool retired;           /* by a reload; for the engine's thread */
    const struct table_pattern *table_pattern;
    struct member_config *member; /* for a rule that a table pattern has made, the memory behind `config` */
};

/* The config must outlive the rule. Free it even if this fails. */
bool rule_init(struct rule *rule, const struct rule_config *config, struct error *error);
void rule_free(struct rule *rule);

uint64_t rule_fingerprint(const struct rule_config *config);

/* The fingerprint of the rule in a cache that has this one. Never 0. */
static inline uint64_t rule_fingerprint_in(const struct rule *rule, uint64_t of_cache)
{
    return (rule->fingerprint ^ of_cache) | 1;
}

/* The default database of its SQL; NULL if the config gives none. */
static inline const char *rule_database(const struct rule *rule)
{
    const struct rule_config *config = rule->config;
    return config->database || config->watch_count == 0 ? config->database : config->watches->table.database;
}

/* Bit i is set if the key's field i has `values`. */
uint64_t rule_listed_fields(const struct rule *rule);

/* Whether the embedded store's index can find its keys by their tied fields. A digest of several hides them. */
static inline bool rule_has_index(const struct rule *rule)
{
    return !rule->config->for_other_caches && !template_hashed_fields(&rule->key);
}

/* Whether the keys that differ only in this field can be found in all of its caches, so that the field may be free. */
static inline bool rule_can_enumerate(const struct rule *rule, size_t field)
{
    return rule_has_index(rule) || rule_listed_fields(rule) >> field & 1;
}

/* Its entry in the config file, which for one table of a table pattern is the pattern's. */
static inline const struct rule_config *rule_as_written(const struct rule *rule)
{
    return rule->table_pattern ? rule->table_pattern->config : rule->config;
}

/* Whether they are the same rule, or two tables' of one table pattern. */
static inline bool rules_are_written_as_one(const struct rule *a, const struct rule *b)
{
    return a == b || (a->table_pattern && a->table_pattern == b->table_pattern);
}

static inline bool rule_stores(const struct rule *rule)
{
    return rule->config->action != EFFECT_DELETE;
}

/* Whether it leaves anything in a cache: values, or versions. */
static inline bool rule_writes(const struct rule *rule)
{
    return rule_stores(rule) || rule->config->bumps;
}

/* What its stored values are. */
static inline enum encoding rule_encoding(const struct rule *rule)
{
    enum form form = rule->config->form;
    return form == FORM_HASH ? ENCODING_HASH : form == FORM_LIST ? ENCODING_LIST : rule->config->encoding;
}
