#include "rules/renew.h"

#include "base/alloc.h"

static bool has_same_caches(const struct rule_config *a, const struct rule_config *b)
{
    return a->cache_count == b->cache_count && memcmp(a->caches, b->caches, a->cache_count * sizeof *a->caches) == 0;
}

bool rule_stores_the_same(const struct rule_config *a, const struct rule_config *b)
{
    return has_same_caches(a, b) && rule_fingerprint(a) == rule_fingerprint(b);
}

/* A pattern's rules have copies of its config, so it is kept only if nothing that they read from those differs. */
static bool is_same_table_pattern(const struct rule_config *a, const struct rule_config *b)
{
    return strcmp(a->name, b->name) == 0 && a->interval_ms == b->interval_ms && a->refresh_ms == b->refresh_ms &&
           rule_stores_the_same(a, b);
}

static bool keep_table_pattern(struct table_pattern *table_pattern, struct rules *fresh)
{
    for (struct table_pattern **other = fresh->table_patterns;
         other < fresh->table_patterns + fresh->table_pattern_count; other++) {
        if (!(*other)->retired && is_same_table_pattern(table_pattern->config, (*other)->config)) {
            table_pattern->config = (*other)->config;
            return (*other)->retired = true;
        }
    }
    return false;
}

static bool keep_rule(struct rule *rule, struct rules *fresh)
{
    for (struct rule **other = fresh->at; other < fresh->at + fresh->count; other++) {
        if (!(*other)->retired && (*other)->fingerprint == rule->fingerprint &&
            has_same_caches((*other)->config, rule->config)) {
            rule->config = (*other)->config;
            return (*other)->retired = true;
        }
    }
    return false;
}

/* Moves the new rules out of `fresh`. Those that it has marked as retired are duplicates, and stay to be freed. */
static size_t take_new(struct rules *rules, struct rules *fresh)
{
    size_t count = fresh->count, table_pattern_count = fresh->table_pattern_count;
    fresh->count = fresh->table_pattern_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct rule *rule = fresh->at[i];
        rule->index = (uint32_t)rules->count;
        *(rule->retired ? &fresh->at[fresh->count++] : APPEND(rules->at, rules->count)) = rule;
    }
    for (size_t i = 0; i < table_pattern_count; i++) {
        struct table_pattern *table_pattern = fresh->table_patterns[i];
        *(table_pattern->retired ? &fresh->table_patterns[fresh->table_pattern_count++]
                                 : APPEND(rules->table_patterns, rules->table_pattern_count)) = table_pattern;
    }
    return count - fresh->count + table_pattern_count - fresh->table_pattern_count;
}

struct renewal rules_renew(struct rules *rules, struct rules *fresh)
{
    struct renewal renewal = {0};
    for (struct table_pattern **table_pattern = rules->table_patterns;
         table_pattern < rules->table_patterns + rules->table_pattern_count; table_pattern++) {
        if ((*table_pattern)->retired)
            continue;
        (*table_pattern)->retired = !keep_table_pattern(*table_pattern, fresh);
        ++*((*table_pattern)->retired ? &renewal.retired : &renewal.kept);
    }
    for (struct rule **rule = rules->at; rule < rules->at + rules->count; rule++) {
        if ((*rule)->retired)
            continue;
        (*rule)->retired = (*rule)->table_pattern ? (*rule)->table_pattern->retired : !keep_rule(*rule, fresh);
        *((*rule)->retired ? &renewal.retired : &renewal.kept) += !(*rule)->table_pattern;
    }
    renewal.added = take_new(rules, fresh);
    return renewal;
}
