#include "catalog/catalog.h"

#include <unicase.h>
#include <unistr.h>

#include "base/alloc.h"
#include "catalog/bindings.h"
#include "catalog/cascade.h"
#include "catalog/merges.h"
#include "catalog/query_plan.h"
#include "source/filters.h"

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

/* The server lowers one character at a time, whatever the language: a dotted capital I becomes a plain i. */
char *catalog_logged_name(const struct catalog *catalog, struct slice name)
{
    struct buf logged = {0};
    while (catalog->folds_names && name.size > 0) {
        ucs4_t letter;
        name = slice_after(name, (size_t)u8_mbtouc(&letter, (const uint8_t *)name.data, name.size));
        logged.size += (size_t)u8_uctomb((uint8_t *)buf_reserve(&logged, 4), uc_tolower(letter), 4);
    }
    buf_add_slice(&logged, name);
    return (char *)buf_text(&logged);
}

struct watched *catalog_watch(struct catalog *catalog, const char *database, const char *name)
{
    struct watched fresh = {catalog_logged_name(catalog, slice_of(database)),
                            catalog_logged_name(catalog, slice_of(name)), .stale = true};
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

bool catalog_names_table(const struct catalog *catalog, struct slice database, struct slice name,
                         const struct table_name *table)
{
    return compare_names(catalog, database, table->database) == 0 &&
           (name.size == 0 || compare_names(catalog, name, table->name) == 0);
}

bool catalog_note_candidate(struct catalog *catalog, struct slice database, struct slice name)
{
    for (size_t i = 0; i < catalog->rules->table_pattern_count; i++) {
        if (table_pattern_matches(catalog->rules->table_patterns[i], database, name)) {
            APPEND(catalog->candidates, catalog->candidate_count)->name =
                (struct table_name){xstrndup(database.data, database.size), xstrndup(name.data, name.size)};
            return true;
        }
    }
    return false;
}

static void drop_candidate(struct catalog *catalog, size_t index)
{
    free(catalog->candidates[index].name.database);
    free(catalog->candidates[index].name.name);
    catalog->candidates[index] = catalog->candidates[--catalog->candidate_count];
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

void catalog_unwatch_retired(struct catalog *catalog)
{
    for (size_t table = 0; table < catalog->table_count; table++) {
        struct watched *watched = catalog->tables[table];
        size_t bindings = 0, readers = 0;
        for (size_t i = 0; i < watched->bindings.count; i++)
            if (!catalog_rule_at(catalog, watched, i)->retired)
                watched->bindings.at[bindings++] = watched->bindings.at[i];
        for (size_t i = 0; i < watched->readers.count; i++)
            if (!catalog->rules->at[watched->readers.at[i]]->retired)
                watched->readers.at[readers++] = watched->readers.at[i];
        watched->bindings.count = bindings;
        watched->readers.count = readers;
    }
}

void catalog_init(struct catalog *catalog, struct rules *rules, const struct server *server)
{
    *catalog = (struct catalog){rules, .folds_names = server->folds_names, .lacks_tables = true};
    catalog_adopt_rules(catalog);
}

static struct error *copy_error(const struct error *error)
{
    struct error *copy = xcalloc(1, sizeof *copy);
    *copy = *error;
    return copy;
}

static void unbind(struct binding *binding)
{
    plan_release(binding->plan);
    free(binding->problem);
    binding->plan = NULL;
    binding->problem = NULL;
}

void catalog_set_query_plan(struct catalog *catalog, uint32_t rule, struct plan *query_plan,
                            const struct error *problem)
{
    struct bound_rule *bound = &catalog->bound[rule];
    struct watched *first = catalog->bindings[bound->first_binding].watched;
    first->changed = first->changed || !bound->problem != !problem;
    struct bound_rule former = *bound;
    *bound = (struct bound_rule){former.first_binding, plan_retain(query_plan),
                                 .problem = problem ? copy_error(problem) : NULL, .was_locked = former.was_locked};
    plan_release(former.query_plan);
    free(former.problem);
}

static void free_watched(struct watched *watched)
{
    cascade_clear(watched);
    table_release(watched->table);
    free(watched->trouble);
    free_strings(watched->alteration.modified, watched->alteration.modified_count);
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
        catalog_set_query_plan(catalog, i, NULL, NULL);
    for (size_t i = 0; i < catalog->binding_count; i++) {
        unbind(&catalog->bindings[i]);
        plan_release(catalog->bindings[i].former_plan);
    }
    for (size_t i = 0; i < catalog->table_count; i++)
        free_watched(catalog->tables[i]);
    while (catalog->candidate_count > 0)
        drop_candidate(catalog, catalog->candidate_count - 1);
    free(catalog->candidates);
    merges_forget(catalog);
    free(catalog->bound);
    free(catalog->bindings);
    free(catalog->tables);
    charsets_free(&catalog->charsets);
    *catalog = (struct catalog){0};
}

static void invalidate(struct watched *watched, const struct resync_cause *cause)
{
    watched->stale = watched->changed = true;
    if (!watched->has_cause || !RESYNC_REASONS[watched->cause.reason].loses_rows)
        watched->cause = *cause;
    watched->has_cause = true;
}

void catalog_invalidate(struct catalog *catalog, struct watched *watched, const struct resync_cause *cause)
{
    invalidate(watched, cause);
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct table *child = catalog->tables[i]->table;
        for (size_t j = 0; child && j < child->foreign_key_count; j++) {
            const struct foreign_key *key = &child->foreign_keys[j];
            if (catalog_find(catalog, slice_of(key->parent_database), slice_of(key->parent_name)) == watched)
                invalidate(catalog->tables[i], cause);
        }
    }
}

void catalog_invalidate_all(struct catalog *catalog, const struct resync_cause *cause)
{
    for (size_t i = 0; i < catalog->table_count; i++)
        invalidate(catalog->tables[i], cause);
    catalog->lacks_tables = true;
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
            binding->problem = copy_error(&error);
        watched->changed = watched->changed || was_broken != (binding->problem != NULL);
        bound->stale = rule->config->kind == RULE_WATCHES;
    }
    for (size_t i = 0; i < watched->readers.count; i++)
        catalog->bound[watched->readers.at[i]].stale = true;
}

/* Changes were missed while there was trouble, so its end counts as a change too. */
static void set_trouble(struct watched *watched, const struct error *trouble)
{
    watched->changed = watched->changed || !watched->trouble != !trouble;
    free(watched->trouble);
    watched->trouble = trouble ? memcpy(xcalloc(1, sizeof *trouble), trouble, sizeof *trouble) : NULL;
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

/* A parent that is watched only because an alteration has added a foreign key has no former definition to differ from.
 */
static void watch_parent(struct catalog *catalog, const struct watched *child, const struct foreign_key *key)
{
    struct watched *parent = catalog_watch(catalog, key->parent_database, key->parent_name);
    if (child->alteration.is_pending && !parent->fingerprint && parent->bindings.count == 0) {
        parent->alteration.is_pending = true;
        parent->alteration.cause = child->alteration.cause;
    }
}

static bool reload(struct catalog *catalog, struct watched *watched, struct sql *sql, const struct server *server,
                   struct error *error)
{
    struct table *table;
    enum no_table why_not;
    watched->alteration.was_read = true;
    /* A probe gives up sooner than MySQL lets schema_load() do. */
    if (watched->locked && schema_is_locked(sql, watched->database, watched->name))
        return keep_definition(catalog, watched);
    bool loaded = schema_load(sql, &catalog->charsets, watched->database, watched->name, &table, &why_not, error);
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
    for (size_t i = 0; table && !server->logs_cascades && i < table->foreign_key_count; i++)
        watch_parent(catalog, watched, &table->foreign_keys[i]);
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
    watched->map_bytes.size = 0; /* a layout of short rows may lack the columns that are chosen now */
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

static bool find_members(struct catalog *catalog, struct sql *sql, struct error *error)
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
        drop_candidate(catalog, i);
    }
    return true;
}

/* A view has no rows of its own, so to its readers it is an obstacle only if it cannot be read. */
static void note_obstacles(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->rule_count; i++)
        catalog->bound[i].obstacle = NULL;
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct watched *watched = catalog->tables[i];
        for (struct dependent each = {0};
             watched_is_opaque(watched) && catalog_next_dependent(catalog, watched, &each);)
            if (watched->trouble || each.how != DEPENDS_BY_VIEW)
                catalog->bound[each.rule].obstacle = watched;
    }
}

/* Binding a query can add a view. */
static bool reload_stale(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    bool loaded = true;
    do {
        for (struct watched *watched; loaded && (watched = find_stale(catalog));)
            loaded = reload(catalog, watched, sql, server, error);
        for (uint32_t rule = 0; loaded && rule < catalog->rule_count; rule++)
            loaded = !catalog->bound[rule].stale || query_plan_bind(catalog, rule, sql, error);
    } while (loaded && find_stale(catalog));
    return loaded;
}

bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error)
{
    catalog->lacks_tables = catalog->lacks_tables && !find_members(catalog, sql, error);
    bool loaded = !catalog->lacks_tables && try_candidates(catalog, sql, error) &&
                  merges_resolve(catalog, sql, server, error) && reload_stale(catalog, sql, server, error);
    for (size_t i = 0; i < catalog->table_count; i++) {
        cascade_clear(catalog->tables[i]);
        catalog->tables[i]->change_count += catalog->tables[i]->changed;
    }
    catalog->tracking = 0;
    if (!server->logs_cascades)
        cascade_trace(catalog);
    for (size_t i = 0; i < catalog->table_count; i++) {
        choose_columns(catalog, catalog->tables[i]);
        catalog->tables[i]->probe = PROBE_NONE;
    }
    note_obstacles(catalog);
    return loaded;
}

bool catalog_check_filters(struct catalog *catalog, struct sql *sql, const struct server *server, bool *filters_ddl,
                           struct error *error)
{
    struct filters filters;
    if (!filters_read(&filters, sql, server, error))
        return false;
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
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

bool catalog_retry(struct catalog *catalog)
{
    bool any = false;
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        bool is_due = watched->trouble && (watched_is_followed(watched) || watched->readers.count > 0);
        watched->stale = watched->stale || (is_due && !watched->table);
        any = any || is_due;
    }
    for (size_t i = 0; i < catalog->rule_count; i++)
        if (catalog->bound[i].problem && !catalog->rules->at[i]->retired)
            any = catalog->bound[i].stale = true;
    return any;
}

bool catalog_has_locked(const struct catalog *catalog)
{
    bool any = false;
    for (size_t i = 0; i < catalog->table_count; i++)
        any = any || catalog->tables[i]->locked;
    for (size_t i = 0; i < catalog->rule_count; i++)
        any = any || (catalog->bound[i].locked && !catalog->rules->at[i]->retired);
    for (size_t i = 0; i < catalog->candidate_count; i++)
        any = any || catalog->candidates[i].locked;
    return any;
}

void catalog_retry_locked(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->table_count; i++)
        catalog->tables[i]->stale = catalog->tables[i]->stale || catalog->tables[i]->locked;
    for (size_t i = 0; i < catalog->rule_count; i++)
        if (catalog->bound[i].locked && !catalog->rules->at[i]->retired)
            catalog->bound[i].stale = true;
    for (size_t i = 0; i < catalog->candidate_count; i++)
        catalog->candidates[i].locked = false;
}
