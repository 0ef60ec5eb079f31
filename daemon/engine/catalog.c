#include "engine/catalog.h"

#include <stdio.h>

#include "base/alloc.h"
#include "engine/cascade.h"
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

void catalog_init(struct catalog *catalog, const struct rules *rules, const struct server *server)
{
    *catalog =
        (struct catalog){rules, xcalloc(rules->count, sizeof *catalog->bindings), .folds_names = server->folds_names};
    for (uint32_t i = 0; i < rules->count; i++) {
        const struct table_name *name = &rules->at[i].config->table;
        catalog->bindings[i].watched = catalog_watch(catalog, name->database, name->name);
        column_list_add(&catalog->bindings[i].watched->rules, i);
    }
}

static void unbind(struct binding *binding)
{
    plan_release(binding->plan);
    free(binding->problem);
    *binding = (struct binding){.watched = binding->watched};
}

static void free_watched(struct watched *watched)
{
    cascade_clear(watched);
    table_release(watched->table);
    layout_free(&watched->layout);
    buf_free(&watched->map_bytes);
    free(watched->before_columns.at);
    free(watched->after_columns.at);
    free(watched->rules.at);
    free(watched->database);
    free(watched->name);
    free(watched);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; catalog->bindings && i < catalog->rules->count; i++)
        unbind(&catalog->bindings[i]);
    for (size_t i = 0; i < catalog->table_count; i++)
        free_watched(catalog->tables[i]);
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
    for (size_t i = 0; i < watched->rules.count; i++) {
        struct binding *binding = &catalog->bindings[watched->rules.at[i]];
        bool was_broken = binding->problem;
        struct error error;
        unbind(binding);
        if (watched->table &&
            !plan_bind(&binding->plan, &catalog->rules->at[watched->rules.at[i]], watched->table, &error))
            binding->problem = xstrdup(error.text);
        watched->changed = watched->changed || was_broken != (binding->problem != NULL);
    }
}

static bool is_absent(const struct watched *watched)
{
    return watched->why_not && strcmp(watched->why_not, SCHEMA_ABSENT) == 0;
}

static bool reload(struct catalog *catalog, struct watched *watched, struct sql *sql, const struct server *server,
                   struct error *error)
{
    struct table *table;
    if (!schema_load(sql, &catalog->charsets, watched->database, watched->name, &table, &watched->why_not, error))
        return false;
    uint64_t fingerprint = table                ? table_fingerprint(table)
                           : is_absent(watched) ? NO_TABLE_FINGERPRINT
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
    for (size_t i = 0; i < watched->rules.count; i++) {
        const struct plan *plan = catalog->bindings[watched->rules.at[i]].plan;
        if (plan) {
            add_columns(&watched->before_columns, plan->key_columns.at, plan->key_columns.count);
            add_columns(&watched->after_columns, plan->used_columns.at, plan->used_columns.count);
        }
    }
    for (size_t i = 0; i < watched->path_count; i++) {
        const struct cascade_path *path = &watched->paths[i];
        size_t count = path->key_sources ? catalog->bindings[path->rule].plan->key_columns.count : 0;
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

bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    bool loaded = true;
    for (struct watched *watched; loaded && (watched = find_stale(catalog));)
        loaded = reload(catalog, watched, sql, server, error);
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (server->logs_cascades)
            cascade_clear(catalog->tables[i]);
        else
            cascade_trace(catalog, catalog->tables[i]);
        choose_columns(catalog, catalog->tables[i]);
    }
    return loaded;
}

bool catalog_is_outbox(const struct catalog *catalog, const struct watched *watched)
{
    for (size_t i = 0; watched && i < watched->rules.count; i++)
        if (catalog->rules->at[watched->rules.at[i]].config->is_outbox)
            return true;
    return false;
}

bool catalog_rule_is_broken(const struct catalog *catalog, uint32_t rule)
{
    const struct binding *binding = catalog->bindings ? &catalog->bindings[rule] : NULL;
    return binding && (binding->problem || (binding->watched->why_not && !is_absent(binding->watched)));
}

bool catalog_check_rule(const struct catalog *catalog, uint32_t rule, struct error *error)
{
    const struct binding *binding = &catalog->bindings[rule];
    const struct rule_config *config = catalog->rules->at[rule].config;
    if (binding->problem)
        return MISCONFIGURED(error, "%s: rule \"%s\": %s", config->where, config->name, binding->problem);
    if (!binding->watched->table && config->is_outbox)
        return MISCONFIGURED(error, "%s: the outbox %s.%s %s: create it with outbox.sql", config->where,
                             config->table.database, config->table.name, binding->watched->why_not);
    if (!binding->watched->table)
        return MISCONFIGURED(error, "%s: rule \"%s\": %s.%s %s: %s", config->where, config->name,
                             config->table.database, config->table.name, binding->watched->why_not,
                             is_absent(binding->watched) ? "create it, or name another table"
                                                         : "put the rule on the table that has the rows");
    return true;
}
