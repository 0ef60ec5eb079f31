/*
 * Reads the stale definitions, and binds their rules again. A site may have thousands of tables and migrate them one by
 * one, so the server is asked only about stale tables, and what follows from a definition is worked out again only for
 * the touched ones.
 */
#include "catalog/catalog.h"

#include "base/alloc.h"
#include "catalog/alteration.h"
#include "catalog/bindings.h"
#include "catalog/cascade.h"
#include "catalog/merges.h"
#include "catalog/query_plan.h"
#include "source/filters.h"
#include "source/schema_batch.h"

enum { NO_TABLE_FINGERPRINT = 2, NO_BASE_TABLE_FINGERPRINT = 4 }; /* a table's is odd */
enum { MIN_BATCH = 16 }; /* fewer tables are read sooner than more connections are made */

static void bind_rules(struct catalog *catalog, struct watched *watched)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = watched_binding(catalog, watched, i);
        bool was_broken = binding->problem;
        catalog_bind(catalog, binding);
        watched->changed = watched->changed || was_broken != (binding->problem != NULL);
        catalog->bound[binding->rule].stale = !catalog->bound[binding->rule].is_row_rule;
    }
    for (size_t i = 0; i < watched->readers.count; i++)
        catalog->bound[watched->readers.at[i]].stale = true;
}

/* Changes are missed while the server refuses a table or does not log it, so the end of that is a change too. */
static void set_trouble(struct watched *watched, const struct error *trouble)
{
    watched->changed = watched->changed || !watched->trouble != !trouble;
    free(watched->trouble);
    watched->trouble = error_copy(trouble);
}

/* The former definition stays. If the next read gives another, that change brings its own resync. */
static bool keep_definition(struct catalog *catalog, struct watched *watched)
{
    watched->stale = false;
    if (!watched->table && !watched->why_not)
        watched->why_not = NO_TABLE_LOCKED;
    bind_rules(catalog, watched);
    return true;
}

static bool reload(struct catalog *catalog, struct watched *watched, struct table *table, struct sql *sql,
                   struct error *error)
{
    enum no_table why_not = NO_TABLE_NONE;
    alteration_note_read(catalog, watched);
    cascade_touch_with_parents(catalog, watched); /* the new definition may lack a foreign key of this one */
    /* A probe gives up sooner than MySQL lets schema_load() do. */
    if (watched->locked && schema_is_locked(sql, watched->database, watched->name))
        return keep_definition(catalog, watched);
    bool loaded =
        table || schema_load(sql, &catalog->charsets, watched->database, watched->name, &table, &why_not, error);
    watched->locked = !loaded && sql->waits_briefly && sql_error_is_timeout(error);
    if (watched->locked)
        return keep_definition(catalog, watched);
    if (!loaded && !sql_error_is_refusal(error))
        return false;
    set_trouble(watched, loaded ? NULL : error);
    watched->why_not = loaded ? why_not : NO_TABLE_UNREADABLE;
    uint64_t fingerprint = table                        ? table_fingerprint(table)
                           : watched_is_absent(watched) ? NO_TABLE_FINGERPRINT
                                                        : NO_BASE_TABLE_FINGERPRINT;
    watched->changed = watched->changed || fingerprint != watched->fingerprint;
    watched->fingerprint = fingerprint;
    watched->stale = false;
    table_release(watched->table);
    watched->table = table;
    bind_rules(catalog, watched);
    for (size_t i = 0; table && !catalog->logs_cascades && i < table->foreign_key_count; i++)
        catalog_watch(catalog, table->foreign_keys[i].parent_database, table->foreign_keys[i].parent_name);
    return true;
}

static void choose_columns(const struct catalog *catalog, struct watched *watched)
{
    watched->before_columns.count = watched->after_columns.count = 0;
    watched->map_bytes.size = 0; /* a layout of older rows may lack the columns that are chosen now */
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = watched_binding(catalog, watched, i)->plan;
        if (!plan)
            continue;
        column_list_merge(&watched->before_columns, &plan->key_columns);
        column_list_merge(&watched->after_columns, &plan->used_columns);
        if (plan->where)
            column_list_merge(&watched->before_columns, &plan->where->columns);
    }
    for (size_t i = 0; i < watched->path_count; i++) {
        const struct cascade_path *path = &watched->paths[i];
        size_t count = path->key_sources ? catalog->bindings[path->binding].plan->key_columns.count : 0;
        const struct column_list sources = {path->key_sources, count};
        column_list_merge(&watched->before_columns, &sources);
    }
    column_list_merge(&watched->after_columns, &watched->before_columns);
}

static bool has_stale_table(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->dirty_count; i++)
        if (catalog->dirty[i]->stale)
            return true;
    return false;
}

static void extend(void *context, const char *database, const char *name)
{
    struct catalog *catalog = context;
    if (rules_extend(catalog->rules, slice_of(database), slice_of(name)))
        catalog_adopt_rules(catalog);
}

/* A server that ignores case mostly stores names in lower case, and then such a pattern would never match. */
static bool check_capitals(const struct rules *rules, const struct table_pattern *table_pattern, struct error *error)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->at[i]->table_pattern == table_pattern)
            return true;
    return table_pattern->retired || !table_pattern_has_capitals(table_pattern) ||
           MISCONFIGURED(error,
                         "%s: rule \"%s\": the server has lower_case_table_names: write the pattern in lower case",
                         table_pattern->config->place, table_pattern->config->name);
}

static bool extend_patterns(struct catalog *catalog, struct sql *sql, struct error *error)
{
    const struct rules *rules = catalog->rules;
    bool found = rules->table_pattern_count == 0 || schema_list_tables(sql, extend, catalog, error);
    for (size_t i = 0; found && catalog->folds_names && i < rules->table_pattern_count; i++)
        found = check_capitals(rules, rules->table_patterns[i], error);
    return found;
}

/* MySQL sends a CREATE TABLE to its replicas before it lists the table, so each is asked for by name. */
static bool try_candidates(struct catalog *catalog, struct sql *sql, struct error *error)
{
    for (size_t i = catalog->candidate_count; i-- > 0;) {
        struct candidate_table *table = &catalog->candidates[i];
        enum table_kind kind = TABLE_LOCKED;
        if (!table->locked && !schema_find_kind(sql, table->name.database, table->name.name, &kind, error))
            return false;
        table->locked = kind == TABLE_LOCKED;
        if (table->locked)
            continue;
        if (kind != TABLE_NONE)
            extend(catalog, table->name.database, table->name.name);
        table_name_free(&table->name);
        *table = catalog->candidates[--catalog->candidate_count];
    }
    return true;
}

/* A view has no rows of its own, so to its readers it is an obstacle only if it cannot be read. */
static void note_obstacles(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->rule_count; i++)
        catalog->bound[i].obstacle = NULL;
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        const struct watched *watched = catalog->dirty[i];
        for (struct dependent each = {0};
             watched_is_opaque(watched) && catalog_next_dependent(catalog, watched, &each);)
            if (watched->trouble || each.how != DEPENDS_BY_VIEW)
                catalog->bound[each.rule].obstacle = watched;
    }
}

/* Returns whether it has read any table. The rest stay stale. */
static bool reload_batch(struct catalog *catalog, struct sql *sql, const struct server *server)
{
    struct schema_request *requests = NULL;
    size_t count = 0;
    bool any = false;
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        const struct watched *watched = catalog->dirty[i];
        if (watched->stale && !watched->locked)
            *APPEND(requests, count) = (struct schema_request){watched->database, .name = watched->name};
    }
    if (count >= MIN_BATCH)
        schema_load_batch(server, &catalog->charsets, requests, count);
    for (size_t i = 0; i < count; i++) {
        const struct schema_request *request = &requests[i];
        if (request->table)
            any = reload(catalog, catalog_find(catalog, slice_of(request->database), slice_of(request->name)),
                         request->table, sql, &(struct error){0});
    }
    free(requests);
    return any;
}

/* Reading a table can add a parent, and binding a query can add a table or a view. */
static bool reload_stale(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    bool loaded = true;
    do {
        while (reload_batch(catalog, sql, server))
            continue;
        for (size_t i = 0; loaded && i < catalog->dirty_count; i++)
            loaded = !catalog->dirty[i]->stale || reload(catalog, catalog->dirty[i], NULL, sql, error);
        for (uint32_t rule = 0; loaded && rule < catalog->rule_count; rule++)
            loaded = !catalog->bound[rule].stale || catalog->rules->at[rule]->retired ||
                     query_plan_bind(catalog, rule, sql, error);
    } while (loaded && has_stale_table(catalog));
    return loaded;
}

static void update_touched(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->touched_count; i++)
        catalog->touched[i]->change_count +=
            catalog->touched[i]->changed && !alteration_is_by_clauses(catalog->touched[i]);
    cascade_trace(catalog);
    while (catalog->touched_count > 0) {
        struct watched *watched = catalog->touched[--catalog->touched_count];
        choose_columns(catalog, watched);
        watched->probe = PROBE_NONE;
        watched->is_touched = false;
    }
}

bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    for (size_t i = 0; catalog->logs_cascades != server->logs_cascades && i < catalog->table_count; i++)
        catalog_make_stale(catalog, catalog->tables[i]);
    catalog->logs_cascades = server->logs_cascades;
    catalog->lacks_tables = catalog->lacks_tables && !extend_patterns(catalog, sql, error);
    bool loaded = !catalog->lacks_tables && try_candidates(catalog, sql, error) &&
                  merges_resolve(catalog, sql, error) && reload_stale(catalog, sql, server, error);
    update_touched(catalog);
    note_obstacles(catalog);
    return loaded;
}

bool catalog_check_filters(struct catalog *catalog, struct sql *sql, const struct server *server, bool *filters_ddl,
                           struct error *error)
{
    struct filters filters;
    if (!filters_read(&filters, sql, server, error))
        return false;
    for (size_t i = 0; catalog->checked_filters != filters.digest && i < catalog->table_count; i++)
        catalog_make_dirty(catalog, catalog->tables[i]);
    catalog->checked_filters = filters.digest;
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        struct watched *watched = catalog->dirty[i];
        struct error refusal;
        if (watched->table && watched_is_followed(watched))
            set_trouble(watched,
                        filters_pass(&filters, &(struct table_name){watched->database, watched->name}, &refusal)
                            ? NULL
                            : &refusal);
    }
    *filters_ddl = filters_affect_ddl(&filters);
    filters_free(&filters);
    note_obstacles(catalog);
    return true;
}
