#include "catalog/catalog.h"

#include <unicase.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/search.h"
#include "catalog/alteration.h"
#include "catalog/bindings.h"
#include "catalog/cascade.h"
#include "catalog/merges.h"

static int compare_names(const struct catalog *catalog, struct slice a, const char *b)
{
    int order = catalog->folds_names ? strncasecmp(a.data, b, a.size) : strncmp(a.data, b, a.size);
    return order ? order : -(strlen(b) > a.size);
}

struct table_key {
    const struct catalog *catalog;
    struct slice database, name;
};

static int compare_tables(const void *sought, const void *element)
{
    const struct table_key *key = sought;
    const struct watched *table = *(struct watched *const *)element;
    int order = compare_names(key->catalog, key->name, table->name);
    return order ? order : compare_names(key->catalog, key->database, table->database);
}

/* Where the table is, or would be. */
static size_t locate(const struct catalog *catalog, struct slice database, struct slice name, bool *found)
{
    struct table_key key = {catalog, database, name};
    size_t index = lower_bound(&key, catalog->tables, catalog->table_count, sizeof *catalog->tables, compare_tables);
    *found = index < catalog->table_count && compare_tables(&key, &catalog->tables[index]) == 0;
    return index;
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
                            catalog_logged_name(catalog, slice_of(name)), .number = catalog->table_count};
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
    catalog_make_stale(catalog, catalog->tables[index]);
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
    if (!rules_can_extend(catalog->rules, database, name))
        return false;
    APPEND(catalog->candidates, catalog->candidate_count)->name = table_name_new(database, name);
    return true;
}

void catalog_make_dirty(struct catalog *catalog, struct watched *watched)
{
    if (!watched->is_dirty)
        *APPEND(catalog->dirty, catalog->dirty_count) = watched;
    watched->is_dirty = true;
}

void catalog_make_stale(struct catalog *catalog, struct watched *watched)
{
    catalog_make_dirty(catalog, watched);
    watched->stale = true;
}

void catalog_clean(struct catalog *catalog)
{
    size_t kept = 0;
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        struct watched *watched = catalog->dirty[i];
        watched->is_dirty = watched->stale || watched->is_touched || watched->locked || watched_is_opaque(watched);
        if (watched->is_dirty)
            catalog->dirty[kept++] = watched;
    }
    catalog->dirty_count = kept;
}

void catalog_touch(struct catalog *catalog, struct watched *watched)
{
    catalog_make_dirty(catalog, watched);
    if (!watched->is_touched)
        *APPEND(catalog->touched, catalog->touched_count) = watched;
    watched->is_touched = true;
}

/* A query's own tables are found when it is bound. */
void catalog_adopt_rules(struct catalog *catalog)
{
    while (catalog->rule_count < catalog->rules->count) {
        const struct rule *rule = catalog->rules->at[catalog->rule_count];
        const struct rule_config *config = rule->config;
        struct table_watch *watches = xcalloc(config->watch_count, sizeof *watches);
        *APPEND(catalog->bound, catalog->rule_count) =
            (struct bound_rule){.is_row_rule = config->kind != RULE_WATCHES, .stale = config->query != NULL};
        for (size_t i = 0; i < config->watch_count; i++) {
            const struct table_name *table = &config->watches[i].table;
            watches[i] = (struct table_watch){catalog_watch(catalog, table->database, table->name), rule->watches[i]};
            catalog_make_stale(catalog, watches[i].watched);
        }
        catalog_set_watches(catalog, rule->index, watches, config->watch_count);
        free(watches);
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
        if (bindings < watched->bindings.count)
            catalog_touch(catalog, watched);
        watched->bindings.count = bindings;
        watched->readers.count = readers;
    }
}

void catalog_init(struct catalog *catalog, struct rules *rules, const struct server *server)
{
    *catalog = (struct catalog){rules, .folds_names = server->folds_names, .lacks_tables = true};
    catalog_adopt_rules(catalog);
}

static void free_watched(struct watched *watched)
{
    cascade_clear(watched);
    table_release(watched->table);
    free(watched->trouble);
    alteration_free(&watched->alteration);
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
    for (uint32_t i = 0; i < catalog->rule_count; i++) {
        plan_release(catalog->bound[i].query_plan);
        free(catalog->bound[i].problem);
        free(catalog->bound[i].confusion);
        free(catalog->bound[i].bindings.at);
    }
    for (size_t i = 0; i < catalog->binding_count; i++) {
        plan_release(catalog->bindings[i].plan);
        watch_release(catalog->bindings[i].watch);
        free(catalog->bindings[i].problem);
    }
    for (size_t i = 0; i < catalog->table_count; i++)
        free_watched(catalog->tables[i]);
    for (size_t i = 0; i < catalog->candidate_count; i++)
        table_name_free(&catalog->candidates[i].name);
    free(catalog->candidates);
    free(catalog->dirty);
    free(catalog->touched);
    merges_forget(catalog);
    free(catalog->windows.tables);
    free(catalog->bound);
    free(catalog->bindings);
    free(catalog->tables);
    charsets_free(&catalog->charsets);
    *catalog = (struct catalog){0};
}

static void invalidate(struct catalog *catalog, struct watched *watched, const struct resync_cause *cause)
{
    catalog_make_stale(catalog, watched);
    watched->changed = true;
    if (!watched->has_cause || !RESYNC_REASONS[watched->cause.reason].loses_rows)
        watched->cause = *cause;
    watched->has_cause = true;
}

void catalog_invalidate(struct catalog *catalog, struct watched *watched, const struct resync_cause *cause)
{
    const struct table_name parent = {watched->database, watched->name};
    invalidate(catalog, watched, cause);
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct table *child = catalog->tables[i]->table;
        for (size_t j = 0; child && j < child->foreign_key_count; j++) {
            const struct foreign_key *key = &child->foreign_keys[j];
            if (catalog_names_table(catalog, slice_of(key->parent_database), slice_of(key->parent_name), &parent))
                invalidate(catalog, catalog->tables[i], cause);
        }
    }
}

void catalog_invalidate_all(struct catalog *catalog, const struct resync_cause *cause)
{
    for (size_t i = 0; i < catalog->table_count; i++)
        invalidate(catalog, catalog->tables[i], cause);
    catalog->lacks_tables = true;
}

bool catalog_retry(struct catalog *catalog)
{
    bool any = false;
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        struct watched *watched = catalog->dirty[i];
        bool is_due = watched->trouble && (watched_is_followed(watched) || watched->readers.count > 0);
        if (is_due && !watched->table)
            catalog_make_stale(catalog, watched);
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
    for (size_t i = 0; i < catalog->dirty_count; i++)
        any = any || catalog->dirty[i]->locked;
    for (size_t i = 0; i < catalog->rule_count; i++)
        any = any || (catalog->bound[i].locked && !catalog->rules->at[i]->retired);
    for (size_t i = 0; i < catalog->candidate_count; i++)
        any = any || catalog->candidates[i].locked;
    return any;
}

void catalog_retry_locked(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->dirty_count; i++)
        if (catalog->dirty[i]->locked)
            catalog_make_stale(catalog, catalog->dirty[i]);
    for (size_t i = 0; i < catalog->rule_count; i++)
        if (catalog->bound[i].locked && !catalog->rules->at[i]->retired)
            catalog->bound[i].stale = true;
    for (size_t i = 0; i < catalog->candidate_count; i++)
        catalog->candidates[i].locked = false;
}
