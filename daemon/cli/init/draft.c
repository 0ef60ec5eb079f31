#include "cli/init/draft.h"

#include "base/printable.h"
#include "cache/browse.h"
#include "check/admission.h"
#include "cli/adopt/report.h"
#include "cli/database.h"
#include "cli/init/text.h"
#include "source/stream.h"

/* A dummy rule makes the parser check the caches as it will once the real rules are there. */
static bool parse_head(struct draft *draft, struct error *error)
{
    struct buf text = {0};
    text_add_head(&text, draft->settings);
    buf_printf(&text, "rules = ( { table = \"a.b\"; key = \"k\"; caches = \"%s\"; } );",
               settings_embed(draft->settings) ? "local"
               : draft->settings->redis        ? "redis"
                                               : "memcached");
    draft->head = config_parse(buf_slice(&text), "", error);
    buf_free(&text);
    return draft->head;
}

static bool check_rule(const struct config *config, const struct proposal *proposal, struct error *error)
{
    const struct table_name *table = &config->rules->watches->table;
    if (strcmp(table->database, proposal->name.database) != 0 || strcmp(table->name, proposal->name.name) != 0)
        return FAIL(error, "the config cannot spell its name");
    struct rules rules;
    struct plan *plan = NULL;
    bool fits = rules_load(&rules, config, error) &&
                plan_bind(&plan, rules.at[0], rules.at[0]->watches[0], proposal->table, error);
    plan_release(plan);
    rules_free(&rules);
    return fits;
}

static void read_back(const struct draft *draft, struct proposal *proposal)
{
    struct buf text = {0};
    struct error error;
    text_add_head(&text, draft->settings);
    text_add_rules(&text, draft->settings, proposal, 1);
    struct config *config = config_parse(buf_slice(&text), "", &error);
    if (!config || !check_rule(config, proposal, &error))
        buf_add_text(&proposal->why_not, error.text);
    config_free(config);
    buf_free(&text);
}

static bool explain_emptiness(const struct proposals *proposals, struct error *error)
{
    enum { MAX_REASONS = 4 };
    struct buf reasons = {0}, shown = {0};
    for (size_t i = 0; i < proposals->count && i < MAX_REASONS; i++)
        buf_printf(&reasons, " %s.%s: %s.", proposals->at[i].name.database, proposals->at[i].name.name,
                   buf_text(&proposals->at[i].why_not));
    printable_add(&shown, buf_slice(&reasons));
    error_set(error, ERROR_REFUSED, "no table can have a rule as it is: choose others, or write the rule yourself.%s",
              buf_text(&shown));
    buf_free(&reasons);
    buf_free(&shown);
    return false;
}

/* In a cache that is in use, the application may well have keys that start with a table's name. */
static bool propose(struct draft *draft, struct error *error)
{
    struct proposals *all = &draft->proposals;
    bool has_rule = false;
    all->names_databases = strcmp(all->at[0].name.database, all->at[all->count - 1].name.database) != 0;
    all->keys_name_databases = all->names_databases || !settings_embed(draft->settings);
    all->key_prefix = settings_embed(draft->settings) ? settings_prefix(draft->settings, false) : NULL;
    for (struct proposal *proposal = all->at; proposal < all->at + all->count; proposal++) {
        if (proposal->table)
            proposal_make(proposal, all);
        if (proposal_has_rule(proposal))
            read_back(draft, proposal);
        has_rule = has_rule || proposal_has_rule(proposal);
    }
    proposals_choose_prefills(all, (uint64_t)settings_prefill_mb(draft->settings) << 20);
    return has_rule || explain_emptiness(all, error);
}

static bool write_from_schema(struct draft *draft, struct sql *sql, struct error *error)
{
    if (!survey_run(&draft->proposals, &draft->choice, sql, &draft->charsets, error) || !propose(draft, error))
        return false;
    text_add_head(&draft->text, draft->settings);
    text_add_rules(&draft->text, draft->settings, draft->proposals.at, draft->proposals.count);
    return true;
}

static bool write_from_preset(struct draft *draft, struct sql *sql, struct error *error)
{
    text_add_daemon(&draft->text, draft->settings);
    return fitting_make(&draft->fitting, draft->settings, &draft->choice, draft->head->caches, sql, &draft->text,
                        error);
}

static bool write_from_cache(struct draft *draft, struct sql *sql, struct error *error)
{
    struct adoption *adoption = &draft->adoption;
    if (!survey_run(&draft->proposals, &draft->choice, sql, &draft->charsets, error) ||
        !adoption_make(adoption, draft->settings, draft->head->caches, &draft->proposals, sql, error))
        return false;
    text_add_head(&draft->text, &adoption->settings);
    report_add_rules(&draft->text, adoption);
    return adoption->verdicts.rule_count > 0 ||
           REFUSE(error,
                  "%s, so no config was written: have the application cache a few rows of each kind, and try again",
                  adoption->verdicts.groups.key_count ? "no keys are sure to be copies of rows"
                                                      : "the cache has no keys to adopt");
}

bool draft_make(struct draft *draft, struct error *error)
{
    const char *preset = draft->settings->preset;
    struct sql *sql = NULL;
    bool made = (!preset || preset_load(&draft->fitting.preset, preset, error)) && parse_head(draft, error) &&
                (sql = database_connect(draft->head, &draft->server, error)) &&
                (preset                    ? write_from_preset
                 : draft->settings->adopts ? write_from_cache
                                           : write_from_schema)(draft, sql, error);
    sql_close(sql);
    return made;
}

static bool try_stream(const struct server *server, struct error *error)
{
    struct position end = {0};
    struct sql *sql = server_connect(server, SQL_QUICK_TIMEOUT_S, error);
    bool streams =
        sql && server_end(sql, server, &end, error) && stream_file_created(server, end.file, &(uint32_t){0}, error);
    sql_close(sql);
    position_free(&end);
    return streams;
}

static bool try_cache(const struct cache_config *cache, struct error *error)
{
    struct cache_setup setup;
    bool answers = cache_setup_init(&setup, cache, error);
    for (size_t i = 0; answers && cache_can(cache)->outlives_daemon && i < cache_server_count(cache); i++)
        answers = browse_can_list((struct cache_server){&setup, i}, &(bool){false}, error) ||
                  WRAP(error, "cache \"%s\"", cache->name);
    cache_setup_free(&setup);
    return answers;
}

bool draft_try(const struct draft *draft, const char *path, struct error *error)
{
    struct config *config = config_parse(buf_slice(&draft->text), path ? path : "init", error);
    bool runs = config && admission_try(config, &draft->server, error) && try_stream(&draft->server, error);
    for (size_t i = 0; runs && i < config->cache_count; i++)
        runs = try_cache(&config->caches[i], error);
    config_free(config);
    return runs;
}

void draft_free(struct draft *draft)
{
    proposals_free(&draft->proposals);
    fitting_free(&draft->fitting);
    adoption_free(&draft->adoption);
    charsets_free(&draft->charsets);
    config_free(draft->head);
    buf_free(&draft->text);
}
