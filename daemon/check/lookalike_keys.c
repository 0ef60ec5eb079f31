#include "check/lookalike_keys.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cache/lookalikes.h"
#include "cache/redis/keyspace.h"
#include "rules/pattern_index.h"

enum { LISTING_MS = 2000, CACHE_MS = 6000 };

struct search {
    const struct inspection *inspection;
    const struct cache_setup *setup;
    struct pattern_index index; /* of the cache's rules */
    bool *is_open;              /* for each rule: it has no key, and no warning yet */
    size_t open_count;
    bool is_prefix_right;
    int64_t until_ms;
};

/* What holds for one table of a pattern holds for all. */
static void close_rule(struct search *search, const struct rule *rule)
{
    if (!search->is_open[rule->index])
        return;
    for (uint32_t i = 0; i < inspection_rule_count(search->inspection); i++) {
        if (search->is_open[i] && rules_are_written_as_one(rule, inspection_rule(search->inspection, i))) {
            search->is_open[i] = false;
            search->open_count--;
        }
    }
}

/* Returns whether the key fits some rule. Those of a rule that writes may be stoker's own, and prove no prefix. */
static bool note_key(struct search *search, struct slice key)
{
    const struct column_list *near = pattern_index_find(&search->index, key);
    bool fits = false;
    for (size_t i = 0; i < near->count; i++) {
        const struct rule *rule = inspection_rule(search->inspection, near->at[i]);
        const struct pattern *pattern = inspection_pattern(search->inspection, rule->index);
        if (!pattern_match(pattern_of_key(pattern), key, NULL))
            continue;
        fits = true;
        search->is_prefix_right = search->is_prefix_right || !rule_writes(rule);
        close_rule(search, rule);
    }
    return fits;
}

/* The groups whose keys fit no rule. They borrow from `all`; free only their array. */
static struct key_groups find_others(struct search *search, const struct key_groups *all, bool is_own_db)
{
    struct slice prefix = search->setup->config->prefix;
    struct key_groups others = {0};
    for (size_t i = 0; i < all->count; i++) {
        bool fits = false;
        for (size_t j = 0; is_own_db && j < all->at[i].example_count; j++) {
            struct slice key = slice_of(all->at[i].examples[j].key);
            fits = (slice_starts(key, prefix) && note_key(search, slice_after(key, prefix.size))) || fits;
        }
        if (!fits)
            *APPEND(others.at, others.count) = all->at[i];
    }
    return others;
}

/* A rule that writes may be meant to have keys of its own, beside similar ones of the application's. */
static void judge_rule(struct search *search, const struct rule *rule, const struct key_groups *others, int64_t db)
{
    const struct inspection *inspection = search->inspection;
    const struct rule_config *config = rule_as_written(rule);
    const struct cache_config *cache = search->setup->config;
    struct buf text = {0};
    if (lookalikes_describe(&(struct lookalike_search){inspection_pattern(inspection, rule->index), cache, others, db,
                                                       search->is_prefix_right, rule_writes(rule)},
                            &text)) {
        problems_warn(inspection->problems, origin_line(&config->origin, "key"),
                      "rule \"%s\": no key sampled in cache \"%s\" fits %s, but there are %s", config->name,
                      cache->name, config->key, buf_text(&text));
        close_rule(search, rule);
    }
    buf_free(&text);
}

static bool goes_on(const struct search *search)
{
    return search->open_count > 0 && clock_ms() < search->until_ms;
}

static void search_database(struct search *search, int64_t db)
{
    struct whole_cache whole;
    struct key_groups all = {0};
    whole_cache_init(&whole, search->setup, db);
    key_groups_sample(&all, &whole.setup, LISTING_MS, &(struct error){0});
    struct key_groups others = find_others(search, &all, db == search->setup->config->db);
    for (uint32_t i = 0; i < inspection_rule_count(search->inspection) && goes_on(search); i++)
        if (search->is_open[i])
            judge_rule(search, inspection_rule(search->inspection, i), &others, db);
    free(others.at);
    key_groups_free(&all);
}

static void search_other_databases(struct search *search)
{
    const struct cache_config *cache = search->setup->config;
    struct keyspace keyspace = {0};
    if (cache->kind != CACHE_REDIS || cache->cluster || search->is_prefix_right || !goes_on(search))
        return;
    keyspace_read(&keyspace, search->setup, &(struct error){0});
    for (size_t i = 0; i < keyspace.database_count && goes_on(search); i++)
        if ((int64_t)keyspace.databases[i] != cache->db)
            search_database(search, (int64_t)keyspace.databases[i]);
    free(keyspace.databases);
}

void lookalike_keys_check(const struct inspection *inspection, const struct sample *samples, size_t count)
{
    const struct cache_setup *setup = samples->server.setup;
    struct search search = {inspection, setup, .is_open = xcalloc(inspection_rule_count(inspection) + 1, sizeof(bool)),
                            .until_ms = clock_ms() + CACHE_MS};
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct pattern *pattern = inspection_pattern(inspection, i);
        if (!pattern || !rule_uses_cache(inspection_rule(inspection, i)->config,
                                         (size_t)(setup->config - inspection->config->caches)))
            continue;
        pattern_index_add(&search.index, pattern, i);
        search.is_open[i] = true;
        search.open_count++;
    }
    bool was_listed = true;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        was_listed = was_listed && sample->is_listable && !sample->is_late && !sample->error.text[0];
        for (size_t i = 0; i < sample->keys.count; i++)
            note_key(&search, slice_of(sample->keys.at[i]));
    }
    if (was_listed && goes_on(&search)) {
        search_database(&search, setup->config->db);
        search_other_databases(&search);
    }
    pattern_index_free(&search.index);
    free(search.is_open);
}
