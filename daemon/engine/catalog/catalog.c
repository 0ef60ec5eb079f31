#include "engine/catalog/catalog.h"

#include <stdio.h>

#include "base/alloc.h"
#include "engine/catalog/cascade.h"
#include "engine/catalog/merges.h"
#include "engine/catalog/whole.h"
#include "engine/causes.h"

enum { NO_TABLE_FINGERPRINT = 2, NO_BASE_TABLE_FINGERPRINT = 4 }; /* a table's is odd */

static int compare_names(const struct catalog *catalog, struct slice a, const char *b)
{
    int order = catalog->folds_names ? strncasecmp(a.data, b, a.size) : strncmp(a.data, b, a.size);
    return order ? order : -(strlen(b) > a.size);
}

/* Where the table is, or would be. */
static size_t locate(const struct catalog *catalog, struct slice database, struct slice name, bool *found)
{
    size_t low = 0, high = catalog->table_count;
    *found = false;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_names(catalog, name, catalog->tables[middle]->name);
        order = order ? order : compare_names(catalog, database, catalog->tables[middle]->database);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct watched *catalog_find(const struct catalog *catalog, struct slice database, struct slice name)
{
    bool found;
    size_t index = locate(catalog, database, name, &found);
    return found ? catalog->tables[index] : NULL;
}

/* A server that ignores case logs names in lower case, beyond ASCII too. */
static char *logged_name(const struct catalog *catalog, const char *name)
{
    struct buf logged = {0};
    if (catalog->folds_names)
        filter_apply(FILTER_LOWER, slice_of(name), &logged);
    else
        buf_add_text(&logged, name);
    return (char *)buf_text(&logged);
}

struct watched *catalog_watch(struct catalog *catalog, const char *database, const char *name)
{
    struct watched fresh = {logged_name(catalog, database), logged_name(catalog, name), .stale = true};
    bool found;
    size_t index = locate(catalog, slice_of(fresh.database), slice_of(fresh.name), &found);
    if (found) {
        free(fresh.database);
        free(fresh.name);
        return catalog->tables[index];
    }
    catalog->tables = array_grow(catalog->tables, catalog->table_count, sizeof *catalog->tables);
    memmove(catalog->tables + index + 1, catalog->tables + index,
            (catalog->table_count++ - index) * sizeof *catalog->tables);
    catalog->tables[index] = xcalloc(1, sizeof fresh);
    *catalog->tables[index] = fresh;
    return catalog->tables[index];
}

bool catalog_may_name(const struct catalog *catalog, struct slice written, const char *known)
{
    return compare_names(catalog, written, known) == 0 ||
           (!slice_is_ascii(written) && !slice_is_ascii(slice_of(known)));
}

void catalog_adopt_rules(struct catalog *catalog)
{
    while (catalog->rule_count < catalog->rules->count) {
        uint32_t rule = (uint32_t)catalog->rule_count;
        const struct rule_config *config = catalog->rules->at[rule]->config;
        APPEND(catalog->bound, catalog->rule_count)->first_binding = (uint32_t)catalog->binding_count;
        for (size_t i = 0; i < config->watch_count; i++) {
            struct watched *watched =
                catalog_watch(catalog, config->watches[i].table.database, config->watches[i].table.name);
            *APPEND(watched->bindings.at, watched->bindings.count) = (unsigned)catalog->binding_count;
            *APPEND(catalog->bindings, catalog->binding_count) = (struct binding){rule, .watched = watched};
            watched->stale = true;
        }
    }
}

void catalog_init(struct catalog *catalog, struct rules *rules, const struct server *server)
{
    *catalog = (struct catalog){rules, .folds_names = server->folds_names, .lacks_tables = true};
    catalog_adopt_rules(catalog);
}

static void unbind(struct binding *binding)
{
    plan_release(binding->plan);
    free(binding->problem);
    *binding = (struct binding){binding->rule, .watched = binding->watched};
}

void catalog_set_whole(struct catalog *catalog, uint32_t rule, struct plan *whole, const char *problem)
{
    struct bound_rule *bound = &catalog->bound[rule];
    struct watched *first = catalog->bindings[bound->first_binding].watched;
    first->changed = first->changed || !bound->problem != !problem;
    plan_release(bound->whole);
    free(bound->problem);
    *bound =
        (struct bound_rule){bound->first_binding, plan_retain(whole), .problem = problem ? xstrdup(problem) : NULL};
}

static void free_watched(struct watched *watched)
{
    cascade_clear(watched);
    table_release(watched->table);
    layout_free(&watched->layout);
    buf_free(&watched->map_bytes);
    free(watched->before_columns.at);
    free(watched->after_columns.at);
    free(watched->bindings.at);
    free(watched->readers.at);
    free(watched->database);
    free(watched->name);
    free(watched);
}

void catalog_free(struct catalog *catalog)
{
    for (uint32_t i = 0; i < catalog->rule_count; i++)
        catalog_set_whole(catalog, i, NULL, NULL);
    for (size_t i = 0; i < catalog->binding_count; i++)
        unbind(&catalog->bindings[i]);
    for (size_t i = 0; i < catalog->table_count; i++)
        free_watched(catalog->tables[i]);
    merges_forget(catalog);
    free(catalog->bound);
    free(catalog->bindings);
    free(catalog->tables);
    charsets_free(&catalog->charsets);
    *catalog = (struct catalog){0};
}

static void distrust(struct watched *watched, const char *cause)
{
    watched->stale = watched->changed = true;
    if (!watched->cause[0] || cause_keeps_rows(watched->cause))
        snprintf(watched->cause, sizeof watched->cause, "%s", cause);
}

void catalog_distrust(struct catalog *catalog, struct watched *watched, const char *cause)
{
    distrust(watched, cause);
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct table *child = catalog->tables[i]->table;
        for (size_t j = 0; child && j < child->foreign_key_count; j++) {
            const struct foreign_key *key = &child->foreign_keys[j];
            if (catalog_find(catalog, slice_of(key->parent_database), slice_of(key->parent_name)) == watched)
                distrust(catalog->tables[i], cause);
        }
    }
}

static void bind_rules(struct catalog *catalog, struct watched *watched)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = &catalog->bindings[watched->bindings.at[i]];
        struct bound_rule *bound = &catalog->bound[binding->rule];
        const struct rule *rule = catalog->rules->at[binding->rule];
        bool was_broken = binding->problem;
        struct error error;
        unbind(binding);
        if (watched->table &&
            !plan_bind(&binding->plan, rule, watched->bindings.at[i] - bound->first_binding, watched->table, &error))
            binding->problem = xstrdup(error.text);
        watched->changed = watched->changed || was_broken != (binding->problem != NULL);
        bound->stale = !rule->config->is_row_rule;
    }
    for (size_t i = 0; i < watched->readers.count; i++)
        catalog->bound[watched->readers.at[i]].stale = true;
}

static bool reload(struct catalog *catalog, struct watched *watched, struct sql *sql, const struct server *server,
                   struct error *error)
{
    struct table *table;
    if (!schema_load(sql, &catalog->charsets, watched->database, watched->name, &table, &watched->why_not, error))
        return false;
    uint64_t fingerprint = table                        ? table_fingerprint(table)
                           : watched_is_absent(watched) ? NO_TABLE_FINGERPRINT
                                                        : NO_BASE_TABLE_FINGERPRINT;
    watched->changed = watched->changed || fingerprint != watched->fingerprint;
    watched->fingerprint = fingerprint;
    watched->stale = false;
    watched->map_bytes.size = 0;
    table_release(watched->table);
    watched->table = table;
    bind_rules(catalog, watched);
    for (size_t i = 0; table && !server->logs_cascades && i < table->foreign_key_count; i++)
        catalog_watch(catalog, table->foreign_keys[i].parent_database, table->foreign_keys[i].parent_name);
    return true;
}

static void add_columns(struct column_list *list, const unsigned *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column_list_add(list, columns[i]);
}

static void choose_columns(const struct catalog *catalog, struct watched *watched)
{
    watched->before_columns.count = watched->after_columns.count = 0;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = catalog->bindings[watched->bindings.at[i]].plan;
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
        add_columns(&watched->before_columns, path->key_sources, count);
        add_columns(&watched->after_columns, path->key_sources, count);
    }
}

/* A reload can add a parent anywhere in the list. */
static struct watched *find_stale(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->table_count; i++)
        if (catalog->tables[i]->stale)
            return catalog->tables[i];
    return NULL;
}

static void extend(void *context, const char *database, const char *name)
{
    struct catalog *catalog = context;
    if (rules_extend(catalog->rules, slice_of(database), slice_of(name)))
        catalog_adopt_rules(catalog);
}

/* A server that ignores case mostly stores names in lower case, and then such a pattern would never match. */
static bool check_capitals(const struct rules *rules, const struct family *family, struct error *error)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->at[i]->family == family)
            return true;
    return family->retired || !family_has_capitals(family) ||
           MISCONFIGURED(error,
                         "%s: rule \"%s\": the server has lower_case_table_names: write the pattern in lower case",
                         family->config->place, family->config->name);
}

static bool find_members(struct catalog *catalog, struct sql *sql, struct error *error)
{
    const struct rules *rules = catalog->rules;
    bool found = rules->family_count == 0 || schema_list_tables(sql, extend, catalog, error);
    for (size_t i = 0; found && catalog->folds_names && i < rules->family_count; i++)
        found = check_capitals(rules, rules->families[i], error);
    return found;
}

/* Binding a query can add a view. */
static bool reload_stale(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    bool loaded = true;
    do {
        for (struct watched *watched; loaded && (watched = find_stale(catalog));)
            loaded = reload(catalog, watched, sql, server, error);
        for (uint32_t rule = 0; loaded && rule < catalog->rule_count; rule++)
            loaded = !catalog->bound[rule].stale || whole_bind(catalog, rule, sql, error);
    } while (loaded && find_stale(catalog));
    return loaded;
}

bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    catalog->lacks_tables = catalog->lacks_tables && !find_members(catalog, sql, error);
    bool loaded = !catalog->lacks_tables && merges_resolve(catalog, sql, server, error) &&
                  reload_stale(catalog, sql, server, error);
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (server->logs_cascades)
            cascade_clear(catalog->tables[i]);
        else
            cascade_trace(catalog, catalog->tables[i]);
        choose_columns(catalog, catalog->tables[i]);
    }
    return loaded;
}
