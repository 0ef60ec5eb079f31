#include "catalog/cascade.h"

#include <xxhash.h>

#include "base/alloc.h"

/* Rows of one table that a cascade deletes or updates. */
struct step {
    const struct watched *watched;
    const struct column_list *updated; /* NULL if they are deleted */
    const int *sources; /* for each column, the first parent's column that it equals, or CASCADE_NO_SOURCE */
    const struct foreign_key *via;
    const struct step *previous;
    enum path_outcome outcome;
};

struct tracer {
    const struct catalog *catalog;
    struct watched *parent;
    int trigger;
    /* What has been followed without sources. Going there again finds nothing new, and a dense schema has many ways. */
    struct visit {
        const struct foreign_key *key;
        enum path_outcome outcome;
    } * visits;
    size_t visit_count;
};

static unsigned *find_key_sources(const struct plan *plan, const struct table *parent, const int *sources)
{
    if (!plan)
        return NULL;
    unsigned *found = xcalloc(plan->key_columns.count, sizeof *found);
    for (size_t i = 0; i < plan->key_columns.count; i++) {
        int source = sources[plan->key_columns.at[i]];
        if (source == CASCADE_NO_SOURCE ||
            !cascade_copies_text(&parent->columns[source], &plan->table->columns[plan->key_columns.at[i]])) {
            free(found);
            return NULL;
        }
        found[i] = (unsigned)source;
    }
    return found;
}

static void add_paths(struct tracer *tracer, const struct step *step)
{
    for (size_t i = 0; i < step->watched->bindings.count; i++) {
        uint32_t binding = step->watched->bindings.at[i];
        const struct plan *plan = tracer->catalog->bindings[binding].plan;
        if (!cascade_affects(plan, step->updated))
            continue;
        size_t size = step->watched->table->column_count * sizeof *step->sources;
        *APPEND(tracer->parent->paths, tracer->parent->path_count) =
            (struct cascade_path){binding,
                                  tracer->trigger,
                                  step->outcome,
                                  step->via,
                                  memcpy(xcalloc(1, size), step->sources, size),
                                  find_key_sources(plan, tracer->parent->table, step->sources)};
    }
}

/* Text that a collation calls equal can still differ, in letter case say, and so give another key. */
bool cascade_copies_text(const struct column *parent, const struct column *child)
{
    return (parent->kind == COLUMN_INTEGER && child->kind == COLUMN_INTEGER) ||
           (!parent->charset && strcmp(parent->type, child->type) == 0);
}

/* Whether a value of the one has the same text in the other, and compares in the same way. */
static bool is_alike(const struct column *a, const struct column *b)
{
    bool are_varbinary = a->kind == COLUMN_BINARY && !a->bytes && !b->bytes;
    return a->kind == b->kind &&
           (a->kind == COLUMN_TEXT ? strcmp(a->collation, b->collation) == 0
                                   : a->kind == COLUMN_INTEGER || are_varbinary || strcmp(a->type, b->type) == 0);
}

static bool goes_in_circles(struct tracer *tracer, const struct step *step, bool has_sources)
{
    for (const struct step *earlier = step->previous; has_sources && earlier; earlier = earlier->previous)
        if (earlier->via == step->via && earlier->outcome == step->outcome &&
            memcmp(earlier->sources, step->sources, step->watched->table->column_count * sizeof(int)) == 0)
            return true;
    for (size_t i = 0; !has_sources && i < tracer->visit_count; i++)
        if (tracer->visits[i].key == step->via && tracer->visits[i].outcome == step->outcome)
            return true;
    if (!has_sources)
        *APPEND(tracer->visits, tracer->visit_count) = (struct visit){step->via, step->outcome};
    return false;
}

static enum path_outcome find_outcome(enum path_outcome parents, enum cascade action, bool are_alike)
{
    if (action == CASCADE_SET_NULL)
        return PATH_NULLS;
    return parents == PATH_DELETES || (parents == PATH_COPIES && are_alike) ? parents : PATH_UNKNOWN;
}

static void follow_keys(struct tracer *tracer, const struct step *from);

static void follow_key(struct tracer *tracer, const struct step *from, const struct watched *child,
                       const struct foreign_key *key)
{
    const struct table *table = from->watched->table;
    int *sources = xcalloc(child->table->column_count, sizeof *sources);
    bool reached = !from->updated, has_sources = false, are_alike = true;
    for (size_t i = 0; i < child->table->column_count; i++)
        sources[i] = CASCADE_NO_SOURCE;
    for (size_t i = 0; i < key->columns.count; i++) {
        int column = table ? table_find_column(table, key->parent_columns[i]) : -1;
        reached = reached || column < 0 || column_list_has(from->updated, (unsigned)column);
        if (column >= 0 && is_alike(&table->columns[column], &child->table->columns[key->columns.at[i]]))
            sources[key->columns.at[i]] = from->sources[column];
        else
            are_alike = false;
        has_sources = has_sources || sources[key->columns.at[i]] != CASCADE_NO_SOURCE;
    }
    enum cascade action = from->updated ? key->on_update : key->on_delete;
    enum path_outcome outcome = find_outcome(from->outcome, action, are_alike);
    struct step step = {child, outcome == PATH_DELETES ? NULL : &key->columns, sources, key, from, outcome};
    if (reached && action != CASCADE_NONE && !goes_in_circles(tracer, &step, has_sources)) {
        add_paths(tracer, &step);
        follow_keys(tracer, &step);
    }
    free(sources);
}

static void follow_keys(struct tracer *tracer, const struct step *from)
{
    for (size_t i = 0; i < from->watched->link_count; i++)
        follow_key(tracer, from, from->watched->links[i].child, from->watched->links[i].key);
}

static void trace(const struct catalog *catalog, struct watched *parent, const int *sources, int trigger)
{
    struct tracer tracer = {catalog, parent, .trigger = trigger};
    struct column_list updated = {&(unsigned){(unsigned)trigger}, 1};
    follow_keys(&tracer, &(struct step){parent, trigger == CASCADE_ON_DELETE ? NULL : &updated, sources,
                                        .outcome = trigger == CASCADE_ON_DELETE ? PATH_DELETES : PATH_COPIES});
    free(tracer.visits);
}

/* The parent's columns that a foreign key of a watched table refers to. */
static struct column_list find_referenced(const struct watched *parent)
{
    struct column_list referenced = {0};
    for (const struct cascade_link *link = parent->links; link < parent->links + parent->link_count; link++) {
        for (size_t i = 0; i < link->key->columns.count; i++) {
            int column = table_find_column(parent->table, link->key->parent_columns[i]);
            column_list_add(&referenced, column < 0 ? 0 : (unsigned)column);
        }
    }
    return referenced;
}

static void trace_paths(const struct catalog *catalog, struct watched *parent)
{
    if (!parent->table && watched_is_opaque(parent)) { /* any of its columns may be one that a child refers to */
        trace(catalog, parent, NULL, CASCADE_ON_DELETE);
        trace(catalog, parent, NULL, 0);
    }
    if (!parent->table || parent->link_count == 0)
        return;
    struct column_list referenced = find_referenced(parent);
    int *sources = xcalloc(parent->table->column_count, sizeof *sources);
    for (size_t i = 0; i < parent->table->column_count; i++)
        sources[i] = (int)i;
    trace(catalog, parent, sources, CASCADE_ON_DELETE);
    for (size_t i = 0; i < referenced.count; i++)
        trace(catalog, parent, sources, (int)referenced.at[i]);
    free(referenced.at);
    free(sources);
}

static unsigned *find_parent_columns(const struct table *parent, const struct table *child,
                                     const struct foreign_key *key)
{
    unsigned *columns = xcalloc(key->columns.count, sizeof *columns);
    for (size_t i = 0; i < key->columns.count; i++) {
        int column = parent ? table_find_column(parent, key->parent_columns[i]) : -1;
        if (column < 0 || !is_alike(&parent->columns[column], &child->columns[key->columns.at[i]])) {
            free(columns);
            return NULL;
        }
        columns[i] = (unsigned)column;
    }
    return columns;
}

static struct watched *find_parent(const struct catalog *catalog, const struct foreign_key *key)
{
    return catalog_find(catalog, slice_of(key->parent_database), slice_of(key->parent_name));
}

static void link_to_parents(const struct catalog *catalog, struct watched *child)
{
    for (size_t i = 0; child->table && i < child->table->foreign_key_count; i++) {
        const struct foreign_key *key = &child->table->foreign_keys[i];
        struct watched *parent = find_parent(catalog, key);
        if (parent)
            *APPEND(parent->links, parent->link_count) =
                (struct cascade_link){child, key, find_parent_columns(parent->table, child->table, key)};
    }
}

static void track(const struct catalog *catalog, struct watched *watched)
{
    if (watched->is_tracked || !watched->table || watched->table->foreign_key_count == 0)
        return;
    watched->is_tracked = true;
    if (watched->table->unique_count > 0)
        column_list_merge(&watched->cascade_columns, watched->table->uniques);
    for (size_t i = 0; i < watched->bindings.count; i++)
        if (watched_binding(catalog, watched, i)->plan)
            column_list_merge(&watched->cascade_columns, &watched_binding(catalog, watched, i)->plan->key_columns);
    for (size_t i = 0; i < watched->table->foreign_key_count; i++) {
        const struct foreign_key *key = &watched->table->foreign_keys[i];
        struct watched *parent = find_parent(catalog, key);
        column_list_merge(&watched->cascade_columns, &key->columns);
        if (!parent)
            continue;
        parent->has_tracked_child = true;
        for (size_t j = 0; parent->table && j < key->columns.count; j++) {
            int column = table_find_column(parent->table, key->parent_columns[j]);
            column_list_add(&parent->cascade_columns, column < 0 ? 0 : (unsigned)column);
        }
        track(catalog, parent);
    }
}

static uint64_t hash_tracking(const struct watched *watched)
{
    const struct column_list *columns = &watched->cascade_columns;
    if (!watched->is_tracked) /* no row of a mere parent is kept, or read in a snapshot */
        return watched->has_tracked_child;
    uint64_t hash = (uintptr_t)watched + (watched->change_count << 48);
    for (size_t i = 0; i < columns->count; i++) { /* by name, as a new column before them changes no packed row */
        const char *name = watched->table->columns[columns->at[i]].name;
        hash = XXH3_64bits_withSeed(name, strlen(name), hash);
    }
    return hash;
}

void cascade_touch_with_parents(struct catalog *catalog, struct watched *child)
{
    catalog_touch(catalog, child);
    for (size_t i = 0; child->table && i < child->table->foreign_key_count; i++) {
        struct watched *parent = find_parent(catalog, &child->table->foreign_keys[i]);
        if (parent)
            catalog_touch(catalog, parent);
    }
}

/* The list grows while this walks it, until no foreign key leads out of it. */
static void touch_relatives(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->touched_count; i++) {
        struct watched *watched = catalog->touched[i];
        cascade_touch_with_parents(catalog, watched);
        for (size_t j = 0; j < watched->link_count; j++)
            catalog_touch(catalog, watched->links[j].child);
    }
}

void cascade_trace(struct catalog *catalog)
{
    if (catalog->touched_count == 0)
        return;
    touch_relatives(catalog);
    struct watched **first = catalog->touched, **end = first + catalog->touched_count;
    for (struct watched **each = first; each < end; each++)
        cascade_clear(*each);
    for (struct watched **each = first; !catalog->logs_cascades && each < end; each++)
        link_to_parents(catalog, *each);
    for (struct watched **each = first; each < end; each++)
        trace_paths(catalog, *each);
    for (struct watched **each = first; each < end; each++)
        for (size_t i = 0; i < (*each)->path_count; i++)
            if (!(*each)->paths[i].key_sources)
                track(catalog, catalog->bindings[(*each)->paths[i].binding].watched);
    for (struct watched **each = first; each < end; each++) {
        catalog->tracking -= (*each)->tracking;
        (*each)->tracking = hash_tracking(*each);
        catalog->tracking += (*each)->tracking;
    }
}

void cascade_clear(struct watched *watched)
{
    while (watched->path_count > 0) {
        free(watched->paths[--watched->path_count].key_sources);
        free(watched->paths[watched->path_count].sources);
    }
    while (watched->link_count > 0)
        free(watched->links[--watched->link_count].parent_columns);
    free(watched->paths);
    free(watched->links);
    free(watched->cascade_columns.at);
    watched->paths = NULL;
    watched->links = NULL;
    watched->cascade_columns = (struct column_list){0};
    watched->is_tracked = watched->has_tracked_child = false;
}

bool cascade_may_change(const struct table *table, const struct column_list *updated, const struct column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (column_list_has(updated, columns->at[i]) || table->columns[columns->at[i]].generated)
            return true;
    return false;
}

bool cascade_affects(const struct plan *plan, const struct column_list *updated)
{
    if (!plan || !updated)
        return !plan || plan->events & ROW_DELETED;
    return cascade_may_change(plan->table, updated, plan->events & ROW_UPDATED ? &plan->triggers : &plan->identity);
}

bool cascade_changes_keys(const struct catalog *catalog, const struct watched *watched,
                          const struct column_list *updated)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = watched_binding(catalog, watched, i)->plan;
        if (plan && cascade_may_change(plan->table, updated, &plan->key_columns))
            return true;
    }
    return false;
}

bool cascade_goes_on(const struct watched *watched, const struct column_list *updated)
{
    for (const struct cascade_link *link = watched->links; link < watched->links + watched->link_count; link++)
        if (link->child->is_tracked && (updated ? link->key->on_update : link->key->on_delete) &&
            (!updated || !link->parent_columns ||
             cascade_may_change(watched->table, updated,
                                &(struct column_list){link->parent_columns, link->key->columns.count})))
            return true;
    return false;
}
