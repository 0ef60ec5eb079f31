#include "rules/rules.h"

#include "base/alloc.h"
#include "memcached_key.h"

/* An HTTP cache gives a '*' whatever meaning it has there. */
static bool check_literals(const struct rule_config *written, struct slice text, struct error *error)
{
    if (slice_has(text, '*') && !written->for_http && !written->literal_star)
        return MISCONFIGURED(error,
                             "'*' in a key is no wildcard. Write a {column} there, list the keys as key = [...], or "
                             "retire a family of keys with action = \"bump\". If the application's key has a '*', "
                             "set literal_star = true");
    return !(written->for_memcached || written->for_http) || text.size == 0 || memcached_is_key(text.data, text.size) ||
           MISCONFIGURED(error,
                         "the key has a space or a control character, or is over 250 bytes, so no cache can hold it");
}

static bool check_key(const struct config *config, const struct rule *rule, struct error *error)
{
    const struct rule_config *written = rule->config;
    struct buf literals = {0};
    for (size_t i = 0; i <= rule->key.field_count; i++)
        buf_add_slice(&literals, template_literal(&rule->key, i));
    bool valid = check_literals(written, buf_slice(&literals), error);
    buf_free(&literals);
    if (!valid)
        return false;
    for (size_t i = 0; written->for_http && i < written->cache_count; i++) {
        const struct cache_config *cache = &config->caches[written->caches[i]];
        if (cache->http.path[0] != '/' && (cache->prefix.size ? cache->prefix.data : written->key)[0] != '/')
            return MISCONFIGURED(error, "the key is a URL's path in cache \"%s\", so it must start with /",
                                 cache->name);
    }
    return true;
}

static bool share_a_cache(const struct rule_config *a, const struct rule_config *b)
{
    for (size_t i = 0; i < a->cache_count; i++)
        for (size_t j = 0; j < b->cache_count; j++)
            if (a->caches[i] == b->caches[j])
                return true;
    return false;
}

/* Two rules may not write the same keys, unless each has an `owns` to divide them. */
static bool check_alone(const struct config *config, const struct rule_config *rule, struct error *error)
{
    for (const struct rule_config *other = config->rules; rule->action != EFFECT_DELETE && other < rule; other++)
        if ((other->action != EFFECT_DELETE || other->bumps) && strcmp(other->template, rule->template) == 0 &&
            share_a_cache(other, rule) && !(other->owns && rule->owns))
            return MISCONFIGURED(error, "rule \"%s\" stores the same key in the same cache: give each its own prefix",
                                 other->name);
    return true;
}

static bool add_rule(struct rules *rules, const struct rule_config *config, struct error *error)
{
    struct rule *rule = *APPEND(rules->at, rules->count) = xcalloc(1, sizeof *rule);
    rule->index = (uint32_t)rules->count - 1;
    if (rule_init(rule, config, error))
        return true;
    rule_free(rule);
    free(rules->at[--rules->count]);
    return false;
}

static bool add_table_pattern(struct rules *rules, const struct config *config, const struct rule_config *written,
                              struct error *error)
{
    struct table_pattern *table_pattern = *APPEND(rules->table_patterns, rules->table_pattern_count) =
        xcalloc(1, sizeof *table_pattern);
    bool valid = table_pattern_init(table_pattern, written, error);
    struct rule example = {.member = valid ? table_pattern_example(table_pattern) : NULL};
    valid = valid && rule_init(&example, &example.member->config, error) && check_key(config, &example, error);
    rule_free(&example);
    if (valid)
        return true;
    table_pattern_free(table_pattern);
    free(rules->table_patterns[--rules->table_pattern_count]);
    return false;
}

static bool load(struct rules *rules, const struct config *config, const struct rule_config *written,
                 struct error *error)
{
    if (written->kind == RULE_OUTBOX)
        return add_rule(rules, written, error);
    if (table_pattern_is_wanted(written))
        return add_table_pattern(rules, config, written, error);
    return add_rule(rules, written, error) && check_key(config, rules->at[rules->count - 1], error);
}

void rules_salvage(struct rules *rules, const struct config *config, struct problems *problems)
{
    struct error error;
    *rules = (struct rules){0};
    for (const struct rule_config *rule = config->rules; rule < config->rules + config->rule_count; rule++) {
        if (rule->kind != RULE_OUTBOX && !config->caches[rule->caches[0]].is_broken &&
            !check_alone(config, rule, &error))
            problems_add(problems, error.kind, origin_line(&rule->origin, "key"), "rule \"%s\": %s", rule->name,
                         error.text);
        if (!load(rules, config, rule, &error))
            problems_add(problems, error.kind, rule->origin.line, "rule \"%s\": %s", rule->name, error.text);
    }
}

bool rules_load(struct rules *rules, const struct config *config, struct error *error)
{
    struct problems problems = {.path = config->path};
    rules_salvage(rules, config, &problems);
    bool loaded = problems_conclude(&problems, error);
    problems_free(&problems);
    return loaded;
}

bool rules_can_extend(const struct rules *rules, struct slice database, struct slice name)
{
    for (size_t i = 0; i < rules->table_pattern_count; i++)
        if (table_pattern_lacks_member(rules->table_patterns[i], database, name))
            return true;
    return false;
}

bool rules_extend(struct rules *rules, struct slice database, struct slice name)
{
    size_t count = rules->count;
    for (size_t i = 0; i < rules->table_pattern_count; i++) {
        struct table_pattern *table_pattern = rules->table_patterns[i];
        if (!table_pattern_lacks_member(table_pattern, database, name))
            continue;
        struct member_config *member = table_pattern_member(table_pattern, database, name);
        add_rule(rules, &member->config, &(struct error){0}); /* cannot fail, as the example did not */
        rules->at[rules->count - 1]->member = member;
        rules->at[rules->count - 1]->table_pattern = table_pattern;
    }
    return rules->count > count;
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        rule_free(rules->at[i]);
        free(rules->at[i]);
    }
    for (size_t i = 0; i < rules->table_pattern_count; i++) {
        table_pattern_free(rules->table_patterns[i]);
        free(rules->table_patterns[i]);
    }
    free(rules->at);
    free(rules->table_patterns);
    *rules = (struct rules){0};
}
