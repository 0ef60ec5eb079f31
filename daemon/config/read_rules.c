#include "base/alloc.h"
#include "base/member.h"
#include "config/sections.h"

static bool parse_action(struct reader *reader, const config_setting_t *group, const char *text, enum effect_op *action)
{
    static const char *const names[] = {[EFFECT_DELETE] = "delete", [EFFECT_SET] = "set", [EFFECT_REPLACE] = "replace"};
    for (*action = 0; *action < COUNT(names); ++*action)
        if (strcasecmp(text, names[*action]) == 0)
            return true;
    return REJECT(reader, group, "action", "action is \"delete\", \"set\" or \"replace\", not \"%s\"", text);
}

static bool check_action(struct reader *reader, const config_setting_t *group, const struct rule_config *rule)
{
    static const char *const storing_only[] = {"columns", "value", "ttl"};
    for (size_t i = 0; rule->action == EFFECT_DELETE && i < COUNT(storing_only); i++)
        if (config_setting_get_member(group, storing_only[i]))
            return REJECT(reader, group, storing_only[i],
                          "a delete rule stores nothing: remove %s, or add action = \"set\"", storing_only[i]);
    if (rule->action != EFFECT_DELETE && (rule->columns.count > 0) == (rule->value != NULL))
        return REJECT(reader, group, NULL,
                      "a rule that stores needs either columns (a list, or \"*\") or a value template");
    if (rule->prefill && rule->action != EFFECT_SET)
        return REJECT(reader, group, "prefill", "prefill needs action = \"set\"");
    if (rule->refresh_ms && !rule->prefill)
        return REJECT(reader, group, "refresh", "refresh repeats the prefill: add prefill = true");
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
    if (rule->action != EFFECT_DELETE && cache->kind == CACHE_MEMCACHED && cache->servers.count > 1 && !cache->client)
        return REJECT(reader, group, "caches",
                      "cache \"%s\" has several servers, and stoker cannot tell where your application "
                      "looks for a key: name the cache's client",
                      name);
    if (rule->action != EFFECT_DELETE && cache->kind == CACHE_HTTP)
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
    struct buf where = {0};
    buf_printf(&where, "%s:%u", reader->path, config_setting_source_line(group));
    rule->where = reader_own(reader, where.data);
    for (size_t i = 0; rule->name && i < reader->config->rule_count; i++)
        if (strcmp(reader->config->rules[i].name, rule->name) == 0)
            return REJECT(reader, group, "name", "two rules are named \"%s\": rename one", rule->name);
    if (!rule->name)
        rule->name = first_key;
    return true;
}

/* How a rule is kept in Redis, if not as a string. */
struct structure_options {
    char *as, *field, *member, *score;
};

static bool parse_structure(struct reader *reader, const config_setting_t *group,
                            const struct structure_options *written, struct rule_config *rule,
                            enum structure *structure)
{
    rule->as_hash = written->as && strcasecmp(written->as, "hash") == 0;
    rule->has_score = written->score != NULL;
    *structure = written->field    ? STRUCTURE_HASH
                 : written->score  ? STRUCTURE_SORTED_SET
                 : written->member ? STRUCTURE_SET
                                   : STRUCTURE_NONE;
    if (written->as && !rule->as_hash && strcasecmp(written->as, "string") != 0)
        return REJECT(reader, group, "as", "as is \"string\" or \"hash\"; for a shared structure, set field or member");
    if (rule->as_hash + (written->field != NULL) + (written->member != NULL) > 1 ||
        (written->score && !written->member))
        return REJECT(reader, group, NULL, "a rule has one of as = \"hash\", field, member, or member and score");
    if (rule->as_hash && (rule->action != EFFECT_SET || rule->value))
        return REJECT(reader, group, "as", "as = \"hash\" needs action = \"set\" and columns");
    if (*structure && (rule->ttl_ms || rule->action == EFFECT_REPLACE))
        return REJECT(reader, group, NULL,
                      "a part of a shared structure has no ttl, and cannot be replaced: use action = \"set\"");
    if (!written->member)
        return true;
    if (rule->action != EFFECT_SET || !rule->prefill || rule->value || rule->columns.count > 0)
        return REJECT(reader, group, "member",
                      "a set must be whole, and holds no values: a rule with a member has action = "
                      "\"set\" and prefill = true, and no value or columns");
    rule->value = written->score ? written->score : reader_own(reader, xstrdup(""));
    return true;
}

static bool check_structure(struct reader *reader, const config_setting_t *group, const struct rule_config *rule,
                            enum structure structure)
{
    return (!structure && !rule->as_hash) || (!rule->for_http && !rule->for_memcached) ||
           REJECT(reader, group, "caches", "only Redis has hashes and sets: give the other caches a rule of their own");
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
    struct rule_config rule = {0};
    struct texts keys = {0}, caches = {0};
    struct structure_options shared = {0};
    enum structure structure;
    char *table, *action;
    const struct option options[] = {
        {"name", OPTION_TEXT, .target = &rule.name},
        {"table", OPTION_TEXT, &table, .required = true},
        {"key", OPTION_TEMPLATES, &keys, .required = true},
        {"action", OPTION_TEXT, &action, .fallback = "delete"},
        {"columns", OPTION_TEMPLATES, .target = &rule.columns},
        {"value", OPTION_TEMPLATE, .target = &rule.value},
        {"ttl", OPTION_DURATION, &rule.ttl_ms, NULL, "0s", .highest = "3650d"},
        {"caches", OPTION_TEXTS, .target = &caches},
        {"prefill", OPTION_FLAG, .target = &rule.prefill},
        {"refresh", OPTION_DURATION, &rule.refresh_ms, NULL, "1s", .highest = "3650d"},
        {"colons", OPTION_FLAG, .target = &rule.colons},
        {"as", OPTION_TEXT, .target = &shared.as},
        {"field", OPTION_TEMPLATE, .target = &shared.field},
        {"member", OPTION_TEMPLATE, .target = &shared.member},
        {"score", OPTION_TEMPLATE, .target = &shared.score},
        {0},
    };
    if (!options_read(reader, group, options) || !parse_table_name(reader, group, "table", table, &rule.table) ||
        !parse_action(reader, group, action, &rule.action) ||
        !parse_structure(reader, group, &shared, &rule, &structure) || !check_action(reader, group, &rule) ||
        !find_caches(reader, group, caches, &rule) || !check_structure(reader, group, &rule, structure) ||
        !name_rule(reader, group, keys.at[0], &rule))
        return false;
    for (size_t i = 0; i < keys.count; i++) {
        rule.key = keys.at[i];
        rule.template = join_template(reader, rule.key, structure, shared.field ? shared.field : shared.member);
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
    char *table;
    const struct option options[] = {
        {"table", OPTION_TEXT, &table, .fallback = "stoker.outbox"},
        {"caches", OPTION_TEXTS, .target = &caches},
        {0},
    };
    if (!setting)
        return true;
    if (!config_setting_is_group(setting))
        return REJECT(reader, setting, NULL, "outbox is one group: write outbox = { table = \"stoker.outbox\"; };");
    rule.key = rule.template = reader_own(reader, xstrdup(""));
    if (!options_read(reader, setting, options) || !parse_table_name(reader, setting, "table", table, &rule.table) ||
        !find_caches(reader, setting, caches, &rule) ||
        !name_rule(reader, setting, reader_own(reader, xstrdup("outbox")), &rule))
        return false;
    *APPEND(reader->config->rules, reader->config->rule_count) = rule;
    return true;
}
