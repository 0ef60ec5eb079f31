#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/printable.h"
#include "catalog/bindings.h"
#include "cli/ask.h"
#include "cli/database.h"
#include "cli/naming.h"
#include "cli/progress_bar.h"
#include "reads/compare.h"

/* One key of one rule, in one cache. */
struct outcome {
    const struct rule *rule;
    const struct cache_config *cache;
    const char *why_not; /* it was not compared, or NULL */
    struct tally tally;
};

struct verification {
    const struct invocation *invocation;
    size_t sample;
    bool repairs;
    struct progress_bar bar;
    struct barrier barrier;
    struct server server;
    struct sql *sql;
    struct catalog catalog;
    struct outcome *results;
    size_t result_count;
};

/* Each rule has an equal share of the bar, which it fills by the server's estimate of its rows. */
static void show_progress(void *context, const struct comparison *comparison)
{
    enum { SHARE = 1000 };
    struct verification *v = context;
    const struct plan *plan = comparison->plan;
    uint64_t rows = plan->table->estimated_rows + 1, checked = comparison->tally.checked;
    char text[200];
    snprintf(text, sizeof text, "%s: %" PRIu64 " keys checked", plan->rule->config->name, checked);
    progress_bar_show(&v->bar, plan->rule->index * SHARE + (checked < rows ? checked : rows) * SHARE / rows,
                      v->catalog.rule_count * SHARE, text);
}

static bool compare(struct verification *v, struct outcome *result, struct error *error)
{
    const struct invocation *invocation = v->invocation;
    const struct rule_config *rule = result->rule->config;
    struct error unasked;
    struct cache_setup setup;
    struct comparison comparison = {&v->barrier,
                                    &v->server,
                                    v->sql,
                                    catalog_plan(&v->catalog, result->rule->index),
                                    {&setup, 0},
                                    .repairs = v->repairs,
                                    .show = show_progress,
                                    .context = v};
    bool compared = cache_setup_init(&setup, result->cache, error) && compare_cache(&comparison, v->sample, error);
    cache_setup_free(&setup);
    progress_bar_end(&v->bar);
    result->tally = comparison.tally;
    if (comparison.unlisted)
        fprintf(stderr, "stoker: cache \"%s\" cannot be listed, so orphaned keys of rule \"%s\" were not looked for\n",
                result->cache->name, rule->name);
    if (result->tally.partial > 0)
        fprintf(stderr, "stoker: rule \"%s\" has structures in cache \"%s\" that lack %" PRIu64 " members%s\n",
                rule->name, result->cache->name, result->tally.partial, v->repairs ? "" : "; --repair adds them");
    if (v->repairs && rule->prefill && result->tally.stale + result->tally.missing > 0 &&
        ask_daemon(invocation->config, &(struct question){"/prefill", rule->name, .cache = result->cache->name}, NULL,
                   &unasked) != ANSWER_YES)
        fprintf(stderr, "stoker: rule \"%s\" has keys to prefill, but %s\n", rule->name, unasked.text);
    return compared || WRAP(error, "rule \"%s\" in cache \"%s\"", rule->name, result->cache->name);
}

static bool is_chosen(const struct invocation *invocation, const struct rule_config *rule)
{
    const char *name = command_option(invocation, "rule");
    return rule->kind != RULE_OUTBOX && (!name || strcmp(name, rule->name) == 0);
}

static bool check_choice(const struct invocation *invocation, struct error *error)
{
    for (size_t i = 0; i < invocation->config->rule_count; i++)
        if (is_chosen(invocation, &invocation->config->rules[i]))
            return true;
    const char *name = command_option(invocation, "rule");
    return (!name || naming_find_rule(invocation->config, name, error)) &&
           MISCONFIGURED(error, "the config has no rules, so there is nothing to verify");
}

static bool compare_rule(struct verification *v, const struct rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->config->cache_count; i++) {
        struct outcome *result = APPEND(v->results, v->result_count);
        *result = (struct outcome){rule, .cache = &v->invocation->config->caches[rule->config->caches[i]]};
        if (!rule_stores(rule))
            result->why_not = rule->config->bumps ? "a version has no right value"
                                                  : "only the application knows a delete rule's values";
        else if (catalog_plan(&v->catalog, rule->index)->approximate)
            result->why_not = "its values use an ignored column or the clock, and so may lag";
        else if (!compare(v, result, error))
            return false;
    }
    return true;
}

static bool compare_all(struct verification *v, struct error *error)
{
    const struct rules *rules = v->invocation->rules;
    bool going =
        check_choice(v->invocation, error) && (v->sql = database_open(v->invocation, &v->server, &v->catalog, error));
    for (uint32_t i = 0; going && i < rules->count; i++)
        going = !is_chosen(v->invocation, rules->at[i]->config) || catalog_check_rule(&v->catalog, i, error);
    for (size_t i = 0; going && i < rules->count; i++)
        going = !is_chosen(v->invocation, rules->at[i]->config) || compare_rule(v, rules->at[i], error);
    return going;
}

static void print_json(const struct verification *v)
{
    struct buf out = {0};
    for (const struct outcome *result = v->results; result < v->results + v->result_count; result++) {
        const struct tally *tally = &result->tally;
        json_begin_object(&out, NULL);
        json_text(&out, "name", result->rule->config->name);
        json_text(&out, "key", result->rule->config->key);
        json_text(&out, "cache", result->cache->name);
        json_flag(&out, "comparable", !result->why_not);
        json_number(&out, "checked", tally->checked);
        json_number(&out, "stale", tally->stale);
        json_number(&out, "missing", tally->missing);
        json_number(&out, "orphaned", tally->orphaned);
        json_number(&out, "repaired", tally->repaired);
        json_end_object(&out);
    }
    printf("{\"rules\":[%s]}\n", buf_text(&out));
    buf_free(&out);
}

static void print_table(const struct verification *v)
{
    int name = column_width(0, "rule"), key = column_width(0, "key"), cache = column_width(0, "cache");
    for (const struct outcome *result = v->results; result < v->results + v->result_count; result++) {
        name = column_width(name, result->rule->config->name);
        key = column_width(key, result->rule->config->key);
        cache = column_width(cache, result->cache->name);
    }
    printf("%-*s  %-*s  %-*s    checked     stale   missing  orphaned  repaired\n", name, "rule", key, "key", cache,
           "cache");
    for (const struct outcome *result = v->results; result < v->results + v->result_count; result++) {
        const struct tally *tally = &result->tally;
        printf("%-*s  %-*s  %-*s  ", name, result->rule->config->name, key, result->rule->config->key, cache,
               result->cache->name);
        if (!result->why_not)
            printf("%9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 "\n", tally->checked, tally->stale,
                   tally->missing, tally->orphaned, tally->repaired);
        else
            printf("  not checked: %s\n", result->why_not);
    }
}

static int report(const struct verification *v)
{
    (command_option(v->invocation, "json") ? print_json : print_table)(v);
    for (const struct outcome *result = v->results; result < v->results + v->result_count; result++)
        if (result->tally.stale + result->tally.orphaned > result->tally.repaired ||
            (result->tally.partial > 0 && !v->repairs))
            return EXIT_PROBLEM;
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    struct verification v = {invocation, .repairs = command_option(invocation, "repair"),
                             .barrier = {invocation->config, .logs_waits = true}};
    struct error error;
    int status = command_count(invocation, "sample", &v.sample, &error) && compare_all(&v, &error)
                     ? report(&v)
                     : command_fail(&error);
    catalog_free(&v.catalog);
    sql_close(v.sql);
    free(v.results);
    return status;
}

const struct command VERIFY_COMMAND = {
    "verify", "compare the caches with the database",
    "Usage: stoker verify [-c FILE] [--rule NAME] [--sample N] [--json] [--repair]\n\n"
    "Compares the keys of rules that store with the database. Exits 1 if a key is stale or orphaned,\n"
    "or a Redis structure lacks a member.\n\n"
    "  -c, --config FILE  the daemon's config file (stoker.conf)\n"
    "      --rule NAME    check only this rule\n"
    "      --sample N     check N keys of each rule, not all\n"
    "      --json         print JSON, not a table\n"
    "      --repair       delete the wrong keys, and have the daemon prefill again\n",
    "rule= sample= json repair", .run = run};
