#include "base/alloc.h"
#include "config/sections.h"

static bool parse_action(struct reader *reader, const config_setting_t *group, const char *text,
                         struct rule_config *rule)
{
    enum { BUMP = EFFECT_REPLACE + 1 };
    static const char *const names[] = {
        [EFFECT_DELETE] = "delete", [EFFECT_SET] = "set", [EFFECT_REPLACE] = "replace", [BUMP] = "bump", NULL};
    unsigned index;
    if (!option_choose(reader, group, "action", text, names, &index))
        return false;
    rule->bumps = index == BUMP;
    rule->action = rule->bumps ? EFFECT_DELETE : index;
    return true;
}

static bool check_prefill(struct reader *reader, const config_setting_t *group, const struct rule_config *rule)
{
    if (rule->prefill && rule->action != EFFECT_SET)
        return REJECT(reader, group, "prefill", "prefill needs action = \"set\"");
    if (rule->refresh_ms && !rule->prefill)
        return REJECT(reader, group, "refresh", "refresh repeats the prefill: add prefill = true");
    if (rule->keys && rule->is_row_rule)
        return REJECT(reader, group, "keys", "keys is an SQL query, for a rule with a watch: did you mean key?");
    return true;
}

static bool add_cache(struct reader *reader, const config_setting_t *group, const char *name, struct rule_config *rule)
{
    const struct config *config = reader->config;
    size_t index = 0;
    while (index < config->cache_count && strcmp(config->caches[index].name, name) != 0)
        index++;
    if (index == config->cache_count)
        return REJECT(reader, group, "caches", "no cache is named \"%s\": use a name from the caches list", name);
    const struct cache_config *cache = &config->caches[index];
    bool writes = rule->action != EFFECT_DELETE || rule->bumps;
    if (writes && cache->kind == CACHE_MEMCACHED && cache->servers.count > 1 && !cache->client)
        return REJECT(reader, group, "caches",
                      "cache \"%s\" has several servers, and stoker cannot tell where your application "
                      "looks for a key: name the cache's client",
                      name);
    if (writes && cache->kind == CACHE_HTTP)
        return REJECT(reader, group, "caches", "cache \"%s\" is an HTTP cache, which takes delete rules only", name);
    if (rule->cache_count > 0 && rule->for_http != (cache->kind == CACHE_HTTP))
        return REJECT(reader, group, "caches", "keys for an HTTP cache are percent-encoded: give it a rule of its own");
    rule->for_http = cache->kind == CACHE_HTTP;
    rule->for_memcached = rule->for_memcached || cache->kind == CACHE_MEMCACHED || cache->kind == CACHE_EMBEDDED;
    for (size_t i = 0; i < rule->cache_count; i++)
        if (rule->caches[i] == index)
            return true;
    rule->caches[rule->cache_count++] = index;
    return true;
}

static bool find_caches(struct reader *reader, const config_setting_t *group, struct texts names,
                        struct rule_config *rule)
{
    const struct config *config = reader->config;
    if (names.count == 0 && config->cache_count > 1)
        return REJECT(reader, group, NULL, "there are several caches: add caches = [\"%s\"] here",
                      config->caches[0].name);
    if (names.count == 0)
        names = (struct texts){&config->caches[0].name, 1};
    rule->caches = reader_own(reader, xcalloc(names.count, sizeof *rule->caches));
    for (size_t i = 0; i < names.count; i++)
        if (!add_cache(reader, group, names.at[i], rule))
            return false;
    return true;
}

static bool name_rule(struct reader *reader, const config_setting_t *group, char *first_key, struct rule_config *rule)
{
    struct buf place = {0};
    buf_printf(&place, "%s:%u", reader->path, config_setting_source_line(group));
    rule->place = reader_own(reader, place.data);
    for (size_t i = 0; rule->name && i < reader->config->rule_count; i++)
        if (strcmp(reader->config->rules[i].name, rule->name) == 0)
            return REJECT(reader, group, "name", "two rules are named \"%s\": rename one", rule->name);
    if (!rule->name)
        rule->name = first_key;
    return true;
}

static char *join_template(struct reader *reader, char *key, enum structure structure, const char *member)
{
    struct buf template = {0};
    if (!structure)
        return key;
    buf_printf(&template, "%s" MEMBER_MARK_FORMAT "%s", key, structure, member);
    return reader_own(reader, template.data);
}

static bool read_rule(struct reader *reader, const config_setting_t *group)
{
    struct rule_config rule = {.timeout_ms = reader->config->query_timeout_ms};
    struct texts keys = {0}, caches = {0};
    struct watch_options tables = {0};
    struct value_options values = {0};
    enum structure structure;
    char *action;
    const struct option options[] = {
        {"name", OPTION_TEXT, .target = &rule.name},
        {"table", OPTION_TEXT, .target = &tables.table},
        {"watch", OPTION_GROUPS, .target = &tables.watch},
        {"where", OPTION_TEXT, .target = &tables.where},
        {"ignore", OPTION_TEMPLATES, .target = &rule.ignore},
        {"key", OPTION_TEMPLATES, &keys, .required = true},
        {"owns", OPTION_TEXT, .target = &rule.owns},
        {"colons", OPTION_FLAG, .target = &rule.colons},
        {"caches", OPTION_TEXTS, .target = &caches},
        {"action", OPTION_TEXT, &action, .fallback = "delete"},
        {"columns", OPTION_TEMPLATES, .target = &rule.columns},
        {"value", OPTION_TEMPLATE, .target = &rule.value},
        {"query", OPTION_TEXT, .target = &rule.query},
        {"interval", OPTION_DURATION, &rule.interval_ms, "100ms", "1ms", .highest = "1m"},
        {"as", OPTION_TEXT, .target = &values.as},
        {"format", OPTION_TEXT, .target = &values.format},
        {"field", OPTION_TEMPLATE, .target = &values.field},
        {"member", OPTION_TEMPLATE, .target = &values.member},
        {"score", OPTION_TEMPLATE, .target = &values.score},
        {"ttl", OPTION_DURATION, &rule.ttl_ms, NULL, "0s", .highest = "3650d"},
        {"ttl_column", OPTION_TEMPLATE, .target = &rule.ttl_column},
        {"ttl_jitter", OPTION_DURATION, &rule.jitter_ms, NULL, "0s", .highest = "3650d"},
        {"prefill", OPTION_FLAG, .target = &rule.prefill},
        {"keys", OPTION_TEXT, .target = &rule.keys},
        {"refresh", OPTION_DURATION, &rule.refresh_ms, NULL, "1s", .highest = "3650d"},
        {0},
    };
    if (!options_read(reader, group, options) || !parse_action(reader, group, action, &rule) ||
        !read_watches(reader, group, &tables, &rule) || !find_caches(reader, group, caches, &rule) ||
        !read_values(reader, group, &values, &rule, &structure) || !check_prefill(reader, group, &rule) ||
        !name_rule(reader, group, keys.at[0], &rule))
        return false;
    for (size_t i = 0; i < keys.count; i++) {
        rule.key = keys.at[i];
        rule.template = join_template(reader, rule.key, structure, values.field ? values.field : values.member);
        *APPEND(reader->config->rules, reader->config->rule_count) = rule;
    }
    return true;
}

bool read_rules(struct reader *reader, const config_setting_t *setting)
{
    for (size_t i = 0; i < groups_count(setting); i++)
        if (!read_rule(reader, groups_get(setting, i)))
            return false;
    return true;
}

bool read_outbox(struct reader *reader, const config_setting_t *setting)
{
    struct rule_config rule = {.action = EFFECT_SET, .is_outbox = true};
    struct texts caches = {0};
    struct watch_options tables = {0};
    struct value_options values = {0};
    const struct option options[] = {
        {"table", OPTION_TEXT, &tables.table, .fallback = "stoker.outbox"},
        {"format", OPTION_TEXT, .target = &values.format},
        {"caches", OPTION_TEXTS, .target = &caches},
        {0},
    };
    if (!setting)
        return true;
    if (!config_setting_is_group(setting))
        return REJECT(reader, setting, NULL, "outbox is one group: write outbox = { table = \"stoker.outbox\"; };");
    rule.key = rule.template = reader_own(reader, xstrdup(""));
    if (!options_read(reader, setting, options) || !read_watches(reader, setting, &tables, &rule) ||
        !find_caches(reader, setting, caches, &rule) ||
        !read_values(reader, setting, &values, &rule, &(enum structure){0}) ||
        !name_rule(reader, setting, reader_own(reader, xstrdup("outbox")), &rule))
        return false;
    *APPEND(reader->config->rules, reader->config->rule_count) = rule;
    return true;
}
