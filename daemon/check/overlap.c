#include "check/overlap.h"

#include "check/common_key.h"

static const struct cache_config *shared_cache(const struct config *config, const struct rule *a, const struct rule *b)
{
    for (size_t i = 0; i < a->config->cache_count; i++)
        if (rule_uses_cache(b->config, a->config->caches[i]) && !config->caches[a->config->caches[i]].is_broken)
            return &config->caches[a->config->caches[i]];
    return NULL;
}

/*
 * The rules of one table pattern are checked against each other when they are made, and `owns` on both sides is how
 * shards divide keys. A delete rule with the keys of a storing rule is meant to clear them. Two bumps of one key only
 * make it newer.
 */
static bool may_share(const struct rule *a, const struct rule *b, const struct pattern *x, const struct pattern *y)
{
    if (rules_are_written_as_one(a, b) || (x->owns && y->owns) || !(rule_stores(a) || rule_stores(b)))
        return true;
    return !(rule_writes(a) && rule_writes(b)) && (x->structure != y->structure || pattern_equal(x, y));
}

/* Loading the rules has refused these. */
static bool is_reported(const struct rule *later, const struct rule *earlier)
{
    return rule_stores(later) && rule_writes(earlier) && !later->table_pattern && !earlier->table_pattern &&
           strcmp(later->config->template, earlier->config->template) == 0;
}

static void report(const struct inspection *inspection, const struct rule *later, const struct rule *earlier,
                   const char *cache, struct slice key, bool types_differ)
{
    const struct rule *blamed = inspection_is_new(inspection, later->index) ? later : earlier;
    const struct rule_config *own = blamed->config, *other = (blamed == later ? earlier : later)->config;
    unsigned line = origin_line(&own->origin, "key");
    struct buf both = {0};
    buf_printf(&both, "its key %s overlaps %s of rule \"%s\" (line %u): both can make %.*s in cache \"%s\"", own->key,
               other->key, other->name, origin_line(&other->origin, "key"), SLICE_ARGS(key), cache);
    if (types_differ)
        problems_warn(inspection->problems, line,
                      "rule \"%s\": %s, as different types, and Redis will refuse one: give each its own prefix",
                      own->name, buf_text(&both));
    else if (rule_writes(later) && rule_writes(earlier))
        inspection_blame(inspection, blamed, line, "%s, and would overwrite each other: give each its own prefix",
                         buf_text(&both));
    else if (inspection->is_thorough)
        problems_warn(inspection->problems, line,
                      "rule \"%s\": %s, so a resync of either deletes keys of the other: give each its own prefix",
                      own->name, buf_text(&both));
    buf_free(&both);
}

/* Returns whether it found an error. */
static bool check_pair(const struct inspection *inspection, const struct rule *later, const struct rule *earlier)
{
    const struct pattern *x = inspection_pattern(inspection, later->index);
    const struct pattern *y = inspection_pattern(inspection, earlier->index);
    if (!x || !y || !template_may_meet(&pattern_of_key(x)->template, &pattern_of_key(y)->template) ||
        may_share(later, earlier, x, y) || is_reported(later, earlier))
        return false;
    const struct cache_config *cache = shared_cache(inspection->config, later, earlier);
    bool types_differ = x->structure != y->structure;
    struct buf key = {0};
    bool overlap = cache && (types_differ ? common_key_find(pattern_of_key(x), pattern_of_key(y), &key)
                                          : common_key_find(x, y, &key));
    if (overlap)
        report(inspection, later, earlier, cache->name, member_split(buf_slice(&key)).key, types_differ);
    buf_free(&key);
    return overlap && !types_differ && rule_writes(later) && rule_writes(earlier);
}

/* Reports one error for each rule. One for each pair would turn a mistake in a thousand rules into half a million. */
void overlap_check(const struct inspection *inspection)
{
    for (uint32_t later = 0; later < inspection_rule_count(inspection); later++)
        for (uint32_t earlier = 0; earlier < later; earlier++)
            if (check_pair(inspection, inspection_rule(inspection, later), inspection_rule(inspection, earlier)))
                break;
}
