/* The `rules`, and the `outbox`, which becomes one more rule. */
#include "base/alloc.h"
#include "base/nearest.h"
#include "config/sections.h"

/* A changed key is stale until its query runs again. A read-through rule runs few queries, so it can do so sooner. */
enum { READ_THROUGH_INTERVAL_MS = 5 };

static bool parse_action(struct parser *parser, const config_setting_t *group, const char *text,
                         struct rule_config *rule)
{
    enum { BUMP = EFFECT_REPLACE + 1 };
    static const char *const names[] = {
        [EFFECT_DELETE] = "delete", [EFFECT_SET] = "set", [EFFECT_REPLACE] = "replace", [BUMP] = "bump", NULL};
    unsigned index;
    if (!option_choose(parser, group, "action", text, names, &index))
        return false;
    rule->bumps = index == BUMP;
    rule->action = rule->bumps ? EFFECT_DELETE : index;
    return true;
}

static void check_prefill(struct parser *parser, const config_setting_t *group, struct rule_config *rule)
{
    if (rule->prefill && rule->action != EFFECT_SET)
        parser_blame(parser, group, "prefill", "prefill needs action = \"set\"");
    if (rule->refresh_ms && !rule->prefill)
        parser_blame(parser, group, "refresh", "refresh repeats the prefill: add prefill = true");
    if (rule->keys && rule->kind != RULE_WATCHES) {
        parser_blame(parser, group, "keys", "keys is an SQL query, for a rule with a watch: did you mean key?");
        rule->keys = NULL;
    }
}

/* If there is no such cache, returns the index of the broken one that follows the last. */
static size_t find_cache(struct parser *parser, const config_setting_t *group, const char *name)
{
    const struct config *config = parser->config;
    struct nearest nearest = {.wanted = name};
    bool knows_all = config->cache_count > 0;
    for (size_t i = 0; i < config->cache_count; i++) {
        if (strcmp(config->caches[i].name, name) == 0)
            return i;
        nearest_offer(&nearest, config->caches[i].name);
        knows_all = knows_all && (config->caches[i].name[0] || !config->caches[i].is_broken);
    }
    if (nearest.best)
        parser_blame(parser, group, "caches", "no cache is named \"%s\": did you mean \"%s\"?", name, nearest.best);
    else if (knows_all)
        parser_blame(parser, group, "caches", "no cache is named \"%s\": use a name from the caches list", name);
    return config->cache_count;
}

static bool suits(struct parser *parser, const config_setting_t *group, const struct cache_config *cache,
                  const struct rule_config *rule)
{
    bool writes = rule->action != EFFECT_DELETE || rule->bumps;
    if (writes && cache->prefix_key)
        return REJECT(parser, group, "caches", "cache \"%s\" has a prefix_key, so it takes delete rules only",
                      cache->name);
    if (writes && cache->kind == CACHE_MEMCACHED && cache->servers.count > 1 && !cache->client)
        parser_blame(parser, group, "caches",
                     "cache \"%s\" has several servers, and stoker cannot tell where your application "
                     "looks for a key: name the cache's client",
                     cache->name);
    if (writes && cache->kind == CACHE_HTTP)
        return REJECT(parser, group, "caches", "cache \"%s\" is an HTTP cache, which takes delete rules only",
                      cache->name);
    return rule->cache_count == 0 || rule->for_http == (cache->kind == CACHE_HTTP) ||
           REJECT(parser, group, "caches", "keys for an HTTP cache are percent-encoded: give it a rule of its own");
}

static void add_cache(struct parser *parser, const config_setting_t *group, size_t index, struct rule_config *rule)
{
    const struct cache_config *cache = &parser->config->caches[index];
    if (cache->is_broken || !suits(parser, group, cache, rule))
        return;
    rule->for_http = cache->kind == CACHE_HTTP;
    rule->for_memcached = rule->for_memcached || cache->kind == CACHE_MEMCACHED || cache->kind == CACHE_EMBEDDED;
    rule->for_unprefixed = rule->for_unprefixed || (cache->prefix.size == 0 && !cache->prefix_key);
    rule->for_other_caches = rule->for_other_caches || cache->kind != CACHE_EMBEDDED;
    for (size_t i = 0; i < rule->cache_count; i++)
        if (rule->caches[i] == index)
            return;
    rule->caches[rule->cache_count++] = index;
}

static void find_caches(struct parser *parser, const config_setting_t *group, struct texts names,
                        struct rule_config *rule)
{
    const struct config *config = parser->config;
    rule->caches = parser_own(parser, xcalloc(names.count + 1, sizeof *rule->caches));
    if (names.count == 0 && config->cache_count > 1)
        parser_blame(parser, group, NULL, "there are several caches: add caches = [\"%s\"] here",
                     config->caches[0].name);
    else if (names.count == 0)
        add_cache(parser, group, 0, rule);
    for (size_t i = 0; i < names.count; i++)
        add_cache(parser, group, find_cache(parser, group, names.at[i]), rule);
    if (rule->cache_count == 0)
        rule->caches[rule->cache_count++] = config->cache_count;
}

static void name_rule(struct parser *parser, const config_setting_t *group, char *first_key, struct rule_config *rule)
{
    rule->origin = parser_origin(parser, group);
    rule->place = parser_own(parser, xasprintf("%s:%u", parser->config->path, rule->origin.line));
    for (size_t i = 0; rule->name && i < parser->config->rule_count; i++)
        if (strcmp(parser->config->rules[i].name, rule->name) == 0)
            parser_blame(parser, group, "name", "two rules are named \"%s\": rename one", rule->name);
    if (!rule->name)
        rule->name = first_key;
}

/* The rule's own table comes first. */
static void place_watches(struct parser *parser, const config_setting_t *listed, struct rule_config *rule)
{
    size_t own = rule->watch_count - groups_count(listed);
    for (size_t i = 0; i < rule->watch_count; i++)
        rule->watches[i].origin = i < own ? rule->origin : parser_origin(parser, groups_get(listed, i - own));
}

/* What is left of a rule whose values make no sense: its keys and tables can still be checked. */
static void reduce_to_keys(struct rule_config *rule)
{
    rule->action = EFFECT_DELETE;
    rule->bumps = rule->prefill = rule->read_through = rule->has_score = false;
    rule->keys = NULL;
    if (rule->watch_count > 0)
        rule->query = NULL;
}

static char *join_template(struct parser *parser, char *key, enum structure structure, const char *member)
{
    return structure ? parser_own(parser, xasprintf("%s" MEMBER_MARK_FORMAT "%s", key, structure, member)) : key;
}

/* The options of a rule that need more work before they go into its `struct rule_config`. */
struct written {
    struct texts keys, caches;
    char *action;
    struct watch_options tables;
    struct value_options values;
    const config_setting_t *field_values;
};

static bool read_options(struct parser *parser, const config_setting_t *group, struct rule_config *rule,
                         struct written *written)
{
    const struct option options[] = {
        {"name", OPTION_TEXT, .target = &rule->name},
        {"table", OPTION_TEXT, .target = &written->tables.table},
        {"watch", OPTION_GROUPS, .target = &written->tables.watch},
        {"where", OPTION_TEXT, .target = &written->tables.where},
        {"on", OPTION_TEXTS, .target = &written->tables.on},
        {"ignore", OPTION_TEMPLATES, .target = &rule->ignore},
        {"key", OPTION_TEMPLATES, &written->keys, .required = true},
        {"owns", OPTION_TEXT, .target = &rule->owns},
        {"values", OPTION_GROUPS, .target = &written->field_values},
        {"colons", OPTION_FLAG, .target = &rule->colons},
        {"claim_keys", OPTION_FLAG, .target = &rule->claim_keys},
        {"literal_star", OPTION_FLAG, .target = &rule->literal_star},
        {"seldom_cached", OPTION_FLAG, .target = &rule->seldom_cached},
        {"caches", OPTION_TEXTS, .target = &written->caches},
        {"action", OPTION_TEXT, &written->action, .fallback = "delete"},
        {"columns", OPTION_TEMPLATES, .target = &rule->columns},
        {"value", OPTION_TEMPLATE, .target = &rule->value},
        {"query", OPTION_TEXT, .target = &rule->query},
        {"database", OPTION_TEXT, .target = &rule->database},
        {"interval", OPTION_DURATION, &rule->interval_ms, "100ms", "1ms", .highest = "1m"},
        {"as", OPTION_TEXT, .target = &written->values.as},
        {"format", OPTION_TEXT, .target = &written->values.format},
        {"field", OPTION_TEMPLATE, .target = &written->values.field},
        {"member", OPTION_TEMPLATE, .target = &written->values.member},
        {"score", OPTION_TEMPLATE, .target = &written->values.score},
        {"ttl", OPTION_DURATION, &rule->ttl_ms, NULL, "0s", .highest = "3650d"},
        {"ttl_column", OPTION_TEMPLATE, .target = &rule->ttl_column},
        {"ttl_jitter", OPTION_DURATION, &rule->jitter_ms, NULL, "0s", .highest = "3650d"},
        {"prefill", OPTION_FLAG, .target = &rule->prefill},
        {"read_through", OPTION_FLAG, .target = &rule->read_through},
        {"keys", OPTION_TEXT, .target = &rule->keys},
        {"refresh", OPTION_DURATION, &rule->refresh_ms, NULL, "1s", .highest = "3650d"},
        {0},
    };
    return options_salvage(parser, group, options);
}

static void read_rule(struct parser *parser, const config_setting_t *group)
{
    struct rule_config rule = {.timeout_ms = parser->config->query_timeout_ms};
    struct written written = {0};
    enum structure structure = STRUCTURE_NONE;
    if (!read_options(parser, group, &rule, &written))
        return;
    bool has_action = parse_action(parser, group, written.action, &rule);
    name_rule(parser, group, written.keys.at[0], &rule);
    find_caches(parser, group, written.caches, &rule);
    bool has_tables = read_watches(parser, group, &written.tables, &rule);
    bool has_values = has_action && read_values(parser, group, &written.values, &rule, &structure);
    if (!read_field_values(parser, group, written.field_values, &rule) || !has_tables)
        return;
    if (has_action) {
        check_prefill(parser, group, &rule);
        check_read_through(parser, group, &rule);
        if (rule.read_through && !config_setting_get_member(group, "interval"))
            rule.interval_ms = READ_THROUGH_INTERVAL_MS;
    }
    if (!has_values)
        reduce_to_keys(&rule);
    place_watches(parser, written.tables.watch, &rule);
    const char *member = written.values.field ? written.values.field : written.values.member;
    for (size_t i = 0; i < written.keys.count; i++) {
        rule.key = written.keys.at[i];
        rule.template = join_template(parser, rule.key, structure, member);
        *APPEND(parser->config->rules, parser->config->rule_count) = rule;
    }
}

void read_rules(struct parser *parser, const config_setting_t *setting)
{
    for (size_t i = 0; i < groups_count(setting); i++)
        read_rule(parser, groups_get(setting, i));
}

void read_outbox(struct parser *parser, const config_setting_t *setting)
{
    struct rule_config rule = {.action = EFFECT_SET, .kind = RULE_OUTBOX};
    struct texts caches = {0};
    struct watch_options tables = {0};
    struct value_options values = {0};
    const struct option options[] = {
        {"table", OPTION_TEXT, &tables.table, .fallback = "stoker.outbox"},
        {"format", OPTION_TEXT, .target = &values.format},
        {"caches", OPTION_TEXTS, .target = &caches},
        {0},
    };
    if (setting && !config_setting_is_group(setting))
        parser_blame(parser, setting, NULL, "outbox is one group: write outbox = { table = \"stoker.outbox\"; };");
    if (!setting || !config_setting_is_group(setting) || !options_salvage(parser, setting, options))
        return;
    rule.key = rule.template = parser_own(parser, xstrdup(""));
    name_rule(parser, setting, parser_own(parser, xstrdup("outbox")), &rule);
    find_caches(parser, setting, caches, &rule);
    read_values(parser, setting, &values, &rule, &(enum structure){0});
    if (!read_watches(parser, setting, &tables, &rule))
        return;
    place_watches(parser, NULL, &rule);
    *APPEND(parser->config->rules, parser->config->rule_count) = rule;
}
