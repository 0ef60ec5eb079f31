#include "catalog/query_plan.h"

#include "base/alloc.h"
#include "catalog/binder.h"
#include "rules/result.h"
#include "source/prepared.h"
#include "sql/generated.h"
#include "sql/lexer.h"

static bool check_ignored(const struct binder *b)
{
    const struct rule_config *config = b->rule->config;
    for (size_t i = 0; i < config->ignore.count; i++) {
        size_t watch = 0;
        while (watch < b->watch_count && table_find_column(b->watches[watch]->table, config->ignore.at[i]) < 0)
            watch++;
        if (watch == b->watch_count)
            return MISCONFIGURED(b->error, "no watched table has a column %s", config->ignore.at[i]) ||
                   WRAP_OPTION(b->error, "ignore");
    }
    return true;
}

/*
 * A delete rule's keys are stored by the application, so it is for that to bound their age. A refresh does not reach
 * the keys that are read through.
 */
static bool check_clock(struct binder *b, const char *sql)
{
    const struct rule_config *config = b->rule->config;
    struct slice clock = lexer_find_clock(sql);
    b->query_plan->approximate = b->query_plan->approximate || clock.size > 0;
    return clock.size == 0 || !rule_stores(b->rule) || config->ttl_ms || config->ttl_column ||
           (config->refresh_ms && !config->read_through) ||
           MISCONFIGURED(b->error, "with %.*s, its result changes though no table does: add a ttl%s", SLICE_ARGS(clock),
                         config->read_through ? "" : " or a refresh");
}

static bool check_result(struct binder *b)
{
    struct table *result =
        prepared_describe(b->sql, binder_database(b), buf_text(&b->query_plan->query), "the result", b->error);
    bool valid = result && result_check(b->rule->config, result, b->error);
    table_release(result);
    return valid;
}

static bool check_query(struct binder *b)
{
    const char *sql = buf_text(&b->tables.sql);
    bool valid = check_clock(b, sql) && (!rule_stores(b->rule) || check_result(b));
    for (size_t i = 0; i < b->tables.count; i++)
        b->query_plan->reads_views |= b->tables.at[i].is_view;
    for (size_t i = 0; i < b->watch_count; i++)
        b->query_plan->approximate |= plan_choose_triggers(b->watches[i], valid ? sql : NULL);
    for (size_t i = 0; valid && i < b->watch_count; i++)
        valid = generated_check_stable(b->watches[i]->table, &b->watches[i]->triggers, b->error);
    return valid || WRAP_OPTION(b->error, "query");
}

static bool make_plan(struct binder *b, struct table *fields, struct error *error)
{
    bool fits = plan_bind_query(&b->query_plan, b->rule, fields, b->watches, b->watch_count, error);
    for (size_t i = 0; i < b->watch_count; i++)
        b->watches[i]->pads_text = b->pads_text;
    if (b->query_plan) {
        b->query_plan->pads_text = b->pads_text;
        b->query_plan->crossed_fields = b->crossed_fields;
    }
    return fits;
}

static bool bind(struct binder *b)
{
    return key_fields_find(b) && make_plan(b, b->fields, b->error) && check_ignored(b) &&
           (!b->rule->query.sql || check_query(b));
}

/* A PREPARE waits at least a second for a lock, and would do so for each rule. A SELECT can be made to wait less. */
static bool is_locked(struct sql *sql, struct watched *watched)
{
    if (!watched->locked && watched->probe == PROBE_NONE)
        watched->probe = schema_is_locked(sql, watched->database, watched->name) ? PROBE_LOCKED : PROBE_FREE;
    return watched->locked || watched->probe == PROBE_LOCKED;
}

static bool meets_lock(const struct binder *b)
{
    bool has_sql = b->rule->query.sql || b->rule->keys.sql;
    for (size_t i = 0; i < b->rule->config->watch_count; i++)
        has_sql = has_sql || b->rule->watches[i]->lookup.sql;
    const struct bound_rule *bound = &b->catalog->bound[b->rule->index];
    for (size_t i = 0; has_sql && b->sql->waits_briefly && i < bound->bindings.count; i++) {
        struct watched *watched = catalog_binding(b->catalog, b->rule->index, i)->watched;
        if (watched->table && is_locked(b->sql, watched))
            return true;
    }
    return false;
}

/* Makes a plan without asking the server: the key's fields keep the types that they had, and every change counts. */
static void bind_as_before(struct binder *b, const struct plan *former)
{
    plan_release(b->query_plan);
    b->query_plan = NULL;
    b->pads_text = former && former->pads_text;
    b->crossed_fields = former ? former->crossed_fields : 0;
    for (size_t i = 0; i < b->watch_count; i++)
        plan_choose_triggers(b->watches[i], NULL);
    if (former && b->watch_count > 0)
        make_plan(b, former->table, &(struct error){0});
    if (former && b->query_plan)
        b->query_plan->reads_views = former->reads_views;
}

/* Whether the rule's bindings are ready for a query plan. */
struct readiness {
    bool is_awaited;  /* a definition has yet to be read */
    bool is_complete; /* each binding has a plan */
    bool is_sound;    /* none has a problem */
};

static struct readiness gather_plans(struct binder *b)
{
    struct readiness readiness = {false, true, true};
    for (size_t i = 0; i < b->catalog->bound[b->rule->index].bindings.count; i++) {
        const struct binding *binding = catalog_binding(b->catalog, b->rule->index, i);
        if (binding->plan)
            *APPEND(b->watches, b->watch_count) = binding->plan;
        readiness.is_awaited |= binding->watched->stale;
        readiness.is_complete &= binding->plan != NULL;
        readiness.is_sound &= !binding->problem;
    }
    return readiness;
}

/* A rule whose query fails still deletes its keys, if their fields can be had. */
static void bind_broken(struct binder *b, const struct plan *former, bool is_complete)
{
    struct error *error = b->error;
    b->error = &(struct error){0};
    if (former)
        bind_as_before(b, former);
    else if (is_complete && b->watch_count > 0 && key_fields_find(b))
        make_plan(b, b->fields, b->error);
    b->error = error;
}

static bool bind_rule(struct binder *b, struct bound_rule *bound)
{
    bool locked = meets_lock(b);
    bool has_watches = !locked && (!b->rule->query.sql || query_watches_choose(b) || WRAP_OPTION(b->error, "query"));
    struct readiness readiness = gather_plans(b);
    if (has_watches && readiness.is_awaited) {
        bound->stale = false; /* until that definition has been read */
        return true;
    }
    bool fits = has_watches && (!readiness.is_complete || bind(b));
    locked = locked || (!fits && b->sql->waits_briefly && sql_error_is_timeout(b->error));
    if (!fits && !locked && b->error->kind == ERROR_TRANSIENT)
        return false;
    if (locked)
        bind_as_before(b, bound->query_plan);
    else if (!has_watches)
        bind_broken(b, bound->query_plan, readiness.is_complete);
    if (b->query_plan && !(fits && readiness.is_sound))
        b->query_plan->action = EFFECT_DELETE;
    catalog_set_query_plan(b->catalog, b->rule->index, b->query_plan, locked ? bound->problem : fits ? NULL : b->error);
    bound->locked = locked;
    return true;
}

bool query_plan_bind(struct catalog *catalog, uint32_t rule, struct sql *sql, struct error *error)
{
    struct binder b = {catalog, catalog->rules->at[rule], sql, error, .fields = table_new("", "the key")};
    bool answered = bind_rule(&b, &catalog->bound[rule]);
    plan_release(b.query_plan);
    table_release(b.fields);
    free(b.watches);
    query_tables_free(&b.tables);
    derivation_free(b.derivation);
    return answered;
}
