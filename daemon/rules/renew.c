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
static bool is_same_family(const struct rule_config *a, const struct rule_config *b)
{
    return strcmp(a->name, b->name) == 0 && a->interval_ms == b->interval_ms && a->refresh_ms == b->refresh_ms &&
           rule_stores_the_same(a, b);
}

static bool keep_family(struct family *family, struct rules *fresh)
{
    for (struct family **other = fresh->families; other < fresh->families + fresh->family_count; other++) {
        if (!(*other)->retired && is_same_family(family->config, (*other)->config)) {
            family->config = (*other)->config;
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
    size_t count = fresh->count, family_count = fresh->family_count;
    fresh->count = fresh->family_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct rule *rule = fresh->at[i];
        rule->index = (uint32_t)rules->count;
        *(rule->retired ? &fresh->at[fresh->count++] : APPEND(rules->at, rules->count)) = rule;
    }
    for (size_t i = 0; i < family_count; i++) {
        struct family *family = fresh->families[i];
        *(family->retired ? &fresh->families[fresh->family_count++] : APPEND(rules->families, rules->family_count)) =
            family;
    }
    return count - fresh->count + family_count - fresh->family_count;
}

struct renewal rules_renew(struct rules *rules, struct rules *fresh)
{
    struct renewal renewal = {0};
    for (struct family **family = rules->families; family < rules->families + rules->family_count; family++) {
        if ((*family)->retired)
            continue;
        (*family)->retired = !keep_family(*family, fresh);
        ++*((*family)->retired ? &renewal.retired : &renewal.kept);
    }
    for (struct rule **rule = rules->at; rule < rules->at + rules->count; rule++) {
        if ((*rule)->retired)
            continue;
        (*rule)->retired = (*rule)->family ? (*rule)->family->retired : !keep_rule(*rule, fresh);
        *((*rule)->retired ? &renewal.retired : &renewal.kept) += !(*rule)->family;
    }
    renewal.added = take_new(rules, fresh);
    return renewal;
}
