/* A cache's `prefix_key`, whose value takes the place of {value} in its prefix. */
#include "base/alloc.h"
#include "config/sections.h"
#include "memcached_key.h"

/* Returns whether the text has the mark. If not, all of it is the start. */
static bool split(const char *text, const char *mark, struct slice *start, struct slice *end)
{
    const char *at = strstr(text, mark);
    *start = (struct slice){text, at ? (size_t)(at - text) : strlen(text)};
    *end = slice_of(at ? at + strlen(mark) : "");
    return at != NULL;
}

bool read_prefix_key(struct parser *parser, const config_setting_t *group, const char *text, const char *key,
                     struct cache_config *cache)
{
    struct prefix_config prefix = {text ? text : "", .written_key = key};
    bool has_value = split(prefix.written, "{value}", &prefix.start, &prefix.end);
    if (!key) /* in a cluster, braces are a hash tag */
        return !has_value || cache->cluster ||
               REJECT(parser, group, "prefix",
                      "{value} stands for the value of another key: add prefix_key = \"that key\"");
    prefix.has_scope = split(key, "{scope}", &prefix.key_start, &prefix.key_end);
    if (!has_value || strstr(prefix.end.data, "{value}"))
        return REJECT(parser, group, "prefix_key",
                      "the prefix must say, once, where that key's value goes: write prefix = \"{value}:\"");
    if (!key[0] || strstr(prefix.key_end.data, "{scope}") ||
        (cache->kind == CACHE_MEMCACHED && !memcached_is_key(key, strlen(key))))
        return REJECT(parser, group, "prefix_key",
                      "prefix_key is a key that the cache can hold, with one {scope} at most");
    if (prefix.has_scope && prefix.end.data[0] != ':')
        return REJECT(parser, group, "prefix", "with {scope}, a ':' must mark where {value} ends");
    if (cache->cluster || cache->publish)
        return REJECT(parser, group, "prefix_key", "prefix_key works with neither cluster nor publish: remove one");
    cache->prefix_key = memcpy(parser_own(parser, xcalloc(1, sizeof prefix)), &prefix, sizeof prefix);
    cache->prefix = slice_of("");
    cache->client = CLIENT_NONE; /* a key's server depends on its prefix, so every server gets every delete */
    cache->framework = false;
    return true;
}
