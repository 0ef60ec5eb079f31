#include "cli/resync_preview.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "cache/browse.h"
#include "catalog/bindings.h"
#include "cli/database.h"
#include "cli/progress_bar.h"

enum { MAX_EXAMPLES = 3 };

struct count {
    const struct plan *plan;
    bool listable;
    uint64_t keys, listed;
    struct buf examples; /* JSON strings, with commas between */
    struct progress_bar bar;
};

static bool visit(void *context, struct slice key)
{
    struct count *count = context;
    char text[64];
    if (pattern_covers(count->plan->pattern, key) && count->keys++ < MAX_EXAMPLES) {
        buf_add_text(&count->examples, count->examples.size ? ", " : "");
        json_add_string(&count->examples, key);
    }
    if (++count->listed % 1024 == 0) {
        snprintf(text, sizeof text, "listed %" PRIu64 " keys", count->listed);
        progress_bar_show(&count->bar, 0, 0, text);
    }
    return true;
}

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    return pattern_lies_in(((struct count *)context)->plan->pattern, key, structure);
}

static bool count_keys(struct count *count, const struct cache_config *cache, struct error *error)
{
    struct cache_setup setup;
    bool going = cache_setup_init(&setup, cache, error);
    for (struct cache_server server = {&setup, 0}; going && server.index < cache_server_count(cache); server.index++)
        going = browse_can_list(server, &count->listable, error) &&
                (!count->listable || browse_list(server, &(struct lister){visit, wants_members, count}, error));
    cache_setup_free(&setup);
    progress_bar_end(&count->bar);
    return going || WRAP(error, "cache \"%s\"", cache->name);
}

static const char *verb_of(const struct rule_config *rule)
{
    return rule->bumps ? "bump" : rule->action == EFFECT_DELETE ? "delete" : "rewrite";
}

static void add_json(struct buf *out, struct count *count, const struct cache_config *cache)
{
    const struct rule_config *rule = count->plan->rule->config;
    json_begin_object(out, NULL);
    json_text(out, "name", rule->name);
    json_text(out, "key", rule->key);
    json_text(out, "cache", cache->name);
    json_text(out, "action", verb_of(rule));
    json_flag(out, "prefill", rule->prefill);
    json_flag(out, "listable", count->listable);
    json_number(out, "keys", count->keys);
    json_begin_array(out, "examples");
    buf_printf(out, "%s]}", buf_text(&count->examples));
}

static void print_line(struct count *count, const struct cache_config *cache)
{
    const struct rule_config *rule = count->plan->rule->config;
    printf("rule \"%s\" (%s) in cache \"%s\": would ", rule->name, rule->key, cache->name);
    if (count->listable)
        printf("%s %" PRIu64 " keys%s%s", verb_of(rule), count->keys, count->keys ? ", such as " : "",
               buf_text(&count->examples));
    else
        printf("%s the key of each row, as the cache cannot be listed", verb_of(rule));
    puts(rule->prefill ? "; then prefill" : "");
}

static bool preview_rule(const struct invocation *invocation, const struct catalog *catalog, const struct rule *rule,
                         struct buf *json, struct error *error)
{
    bool going = catalog_check_rule(catalog, rule->index, error);
    for (size_t i = 0; going && i < rule->config->cache_count; i++) {
        const struct cache_config *cache = &invocation->config->caches[rule->config->caches[i]];
        struct count count = {.plan = catalog_plan(catalog, rule->index)};
        if (!resync_takes_cache(invocation, cache))
            continue;
        going = count_keys(&count, cache, error);
        if (going && json)
            add_json(json, &count, cache);
        else if (going)
            print_line(&count, cache);
        buf_free(&count.examples);
    }
    return going;
}

bool resync_preview(const struct invocation *invocation, struct error *error)
{
    const struct rules *rules = invocation->rules;
    struct server server;
    struct catalog catalog = {0};
    struct buf text = {0}, *json = command_option(invocation, "json") ? &text : NULL;
    struct sql *sql = database_open(invocation, &server, &catalog, error);
    bool going = sql;
    sql_close(sql);
    for (size_t i = 0; going && i < rules->count; i++)
        going = !resync_takes_rule(invocation, rules->at[i]->config) ||
                preview_rule(invocation, &catalog, rules->at[i], json, error);
    if (going && json)
        printf("{\"rules\":[%s]}\n", buf_text(json));
    buf_free(&text);
    catalog_free(&catalog);
    return going;
}
