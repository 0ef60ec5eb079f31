#include "rules/rule.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "memcached_key.h"

static uint64_t fingerprint(const struct rule_config *config)
{
    struct buf text = {0};
    buf_printf(&text, "%s\n%s\n%s\n%d %d %d %" PRId64 "\n%s", config->table.database, config->table.name,
               config->template, config->action + 8 * config->as_hash, config->prefill, config->colons, config->ttl_ms,
               config->value ? config->value : "");
    for (size_t i = 0; i < config->columns.count; i++)
        buf_printf(&text, "\n%s", config->columns.at[i]);
    uint64_t hash = XXH3_64bits(text.data, text.size);
    buf_free(&text);
    return hash | 1;
}

static bool literals_fit(const struct template *key)
{
    struct buf text = {0};
    for (size_t i = 0; i < key->field_count; i++)
        buf_add_slice(&text, buf_slice(&key->fields[i].before));
    buf_add_slice(&text, buf_slice(&key->after));
    bool fits = memcached_is_key(text.data, text.size);
    buf_free(&text);
    return fits;
}

/* No row's text may change the meaning of a URL or a header. */
static bool escape_fields(struct template *key)
{
    for (struct field *field = key->fields; field < key->fields + key->field_count; field++) {
        bool is_safe = false;
        for (size_t i = 0; i < field->filter_count; i++)
            is_safe = is_safe || field->filters[i] != FILTER_LOWER;
        if (!is_safe && field->filter_count == FIELD_MAX_FILTERS)
            return false;
        if (!is_safe)
            field->filters[field->filter_count++] = FILTER_URLENCODE;
    }
    return true;
}

static bool parse_templates(struct rule *rule, struct error *error)
{
    const struct rule_config *config = rule->config;
    if (!template_parse(&rule->key, config->template, error))
        return WRAP(error, "key \"%s\"", config->key);
    if (!config->key[0] || (rule->key.field_count ? rule->key.fields[0].before.size : rule->key.after.size) == 0)
        return MISCONFIGURED(error,
                             "the key must start with literal text, as in \"%s:%s\", so that a resync can tell "
                             "its keys from others",
                             config->table.name, config->key);
    if (config->for_http && !escape_fields(&rule->key))
        return MISCONFIGURED(error, "a field of the key has too many filters: end them with |urlencode");
    if ((config->for_memcached || config->for_http) && !literals_fit(&rule->key))
        return MISCONFIGURED(
            error, "the key has a space or a control character, or is over 250 bytes, so no cache can hold it");
    if (config->value && !template_parse(&rule->value, config->value, error))
        return WRAP(error, "value");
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

static bool check_alone(const struct rules *rules, const struct rule *rule, struct error *error)
{
    for (const struct rule *other = rules->at; rule_stores(rule) && other < rule; other++)
        if (rule_stores(other) && strcmp(other->config->template, rule->config->template) == 0 &&
            share_a_cache(other->config, rule->config))
            return MISCONFIGURED(error, "rule \"%s\" stores the same key in the same cache: give each its own prefix",
                                 other->config->name);
    return true;
}

static bool check_path(const struct config *config, const struct rule_config *rule, struct error *error)
{
    for (size_t i = 0; rule->for_http && i < rule->cache_count; i++) {
        const struct cache_config *cache = &config->caches[rule->caches[i]];
        if (cache->http.path[0] != '/' && (cache->prefix.size ? cache->prefix.data : rule->key)[0] != '/')
            return MISCONFIGURED(error, "the key is a URL's path in cache \"%s\", so it must start with /",
                                 cache->name);
    }
    return true;
}

bool rules_load(struct rules *rules, const struct config *config, struct error *error)
{
    *rules = (struct rules){xcalloc(config->rule_count, sizeof *rules->at), config->rule_count};
    for (uint32_t i = 0; i < rules->count; i++) {
        struct rule *rule = &rules->at[i];
        *rule = (struct rule){.config = &config->rules[i], .index = i, .fingerprint = fingerprint(&config->rules[i])};
        if (!rule->config->is_outbox && (!parse_templates(rule, error) || !check_alone(rules, rule, error) ||
                                         !check_path(config, rule->config, error)))
            return WRAP(error, "%s: rule \"%s\"", rule->config->where, rule->config->name);
    }
    return true;
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        template_free(&rules->at[i].key);
        template_free(&rules->at[i].value);
    }
    free(rules->at);
    *rules = (struct rules){0};
}
