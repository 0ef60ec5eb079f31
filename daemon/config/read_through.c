/* Checks that a rule with `read_through` can work. What depends on its key's fields is checked in rules/rule.c. */
#include "config/sections.h"

void check_read_through(struct parser *parser, const config_setting_t *group, const struct rule_config *rule)
{
    const struct config *config = parser->config;
    if (!rule->read_through)
        return;
    if (rule->action == EFFECT_DELETE) {
        parser_blame(parser, group, "read_through", "read_through stores what it reads: add action = \"set\"");
        return;
    }
    for (size_t i = 0; i < rule->cache_count && rule->caches[i] < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[rule->caches[i]];
        if (cache->kind != CACHE_EMBEDDED) {
            parser_blame(parser, group, "read_through",
                         "stoker sees the misses only of its embedded store, and cache \"%s\" is not one: use a cache "
                         "with type = \"embedded\", or remove read_through",
                         cache->name);
            return;
        }
    }
    if (rule->cache_count > 1)
        parser_blame(parser, group, "read_through", "read_through takes one cache: give each a rule of its own");
}
