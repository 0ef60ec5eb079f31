#include "catalog/cascade.h"

#include "base/alloc.h"

enum { NO_SOURCE = -1 };

/* Rows of one table that a cascade deletes or updates. */
struct step {
    const struct watched *watched;
    const struct column_list *updated; /* NULL if they are deleted */
    const int *sources;                /* for each column, the first parent's column that it equals, or NO_SOURCE */
    const struct foreign_key *via;
    const struct step *previous;
};

struct tracer {
    const struct catalog *catalog;
    struct watched *parent;
    int trigger;
    /* What has been followed without sources. Going there again finds nothing new, and a dense schema has many ways. */
    struct visit {
        const struct foreign_key *key;
        bool deletes;
    } * visits;
    size_t visit_count;
};

static bool is_affected(const struct plan *plan, const struct column_list *updated)
{
    if (!plan || !updated)
        return true;
    for (size_t i = 0; i < plan->triggers.count; i++)
        if (column_list_has(updated, plan->triggers.at[i]) || plan->table->columns[plan->triggers.at[i]].generated)
            return true;
    return false;
}

static unsigned *find_key_sources(const struct plan *plan, const int *sources)
{
    if (!plan)
        return NULL;
    unsigned *found = xcalloc(plan->key_columns.count, sizeof *found);
    for (size_t i = 0; i < plan->key_columns.count; i++) {
        if (sources[plan->key_columns.at[i]] == NO_SOURCE) {
            free(found);
            return NULL;
        }
        found[i] = (unsigned)sources[plan->key_columns.at[i]];
    }
    return found;
}

static void add_paths(struct tracer *tracer, const struct step *step)
{
    for (size_t i = 0; i < step->watched->bindings.count; i++) {
        uint32_t binding = step->watched->bindings.at[i];
        const struct plan *plan = tracer->catalog->bindings[binding].plan;
        if (!is_affected(plan, step->updated))
            continue;
        *APPEND(tracer->parent->paths, tracer->parent->path_count) =
            (struct cascade_path){binding, tracer->trigger, find_key_sources(plan, step->sources)};
    }
}

/* Text that a collation calls equal can still differ, in letter case say, and so give another key. */
static bool has_same_text(const struct column *a, const struct column *b)
{
    return (a->kind == COLUMN_INTEGER && b->kind == COLUMN_INTEGER) || (!a->charset && strcmp(a->type, b->type) == 0);
}

static bool goes_in_circles(struct tracer *tracer, const struct step *step, bool has_sources)
{
    for (const struct step *earlier = step->previous; has_sources && earlier; earlier = earlier->previous)
        if (earlier->via == step->via && !earlier->updated == !step->updated &&
            memcmp(earlier->sources, step->sources, step->watched->table->column_count * sizeof(int)) == 0)
            return true;
    for (size_t i = 0; !has_sources && i < tracer->visit_count; i++)
        if (tracer->visits[i].key == step->via && tracer->visits[i].deletes == !step->updated)
            return true;
    if (!has_sources)
        *APPEND(tracer->visits, tracer->visit_count) = (struct visit){step->via, !step->updated};
    return false;
}

static void follow_keys(struct tracer *tracer, const struct step *from);

static void follow_key(struct tracer *tracer, const struct step *from, const struct watched *child,
                       const struct foreign_key *key)
{
    const struct table *table = from->watched->table;
    int *sources = xcalloc(child->table->column_count, sizeof *sources);
    bool reached = !from->updated, has_sources = false;
    for (size_t i = 0; i < child->table->column_count; i++)
        sources[i] = NO_SOURCE;
    for (size_t i = 0; i < key->columns.count; i++) {
        int column = table ? table_find_column(table, key->parent_columns[i]) : -1;
        reached = reached || column < 0 || column_list_has(from->updated, (unsigned)column);
        if (column >= 0 && has_same_text(&table->columns[column], &child->table->columns[key->columns.at[i]]))
            sources[key->columns.at[i]] = from->sources[column];
        has_sources = has_sources || sources[key->columns.at[i]] != NO_SOURCE;
    }
    enum cascade action = from->updated ? key->on_update : key->on_delete;
    struct step step = {child, !from->updated && action == CASCADE_FOLLOW ? NULL : &key->columns, sources, key, from};
    if (reached && action != CASCADE_NONE && !goes_in_circles(tracer, &step, has_sources)) {
        add_paths(tracer, &step);
        follow_keys(tracer, &step);
    }
    free(sources);
}

static void follow_keys(struct tracer *tracer, const struct step *from)
{
    const struct catalog *catalog = tracer->catalog;
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct table *child = catalog->tables[i]->table;
        for (size_t j = 0; child && j < child->foreign_key_count; j++) {
            const struct foreign_key *key = &child->foreign_keys[j];
            if (catalog_find(catalog, slice_of(key->parent_database), slice_of(key->parent_name)) == from->watched)
                follow_key(tracer, from, catalog->tables[i], key);
        }
    }
}

static void trace(const struct catalog *catalog, struct watched *parent, const int *sources, int trigger)
{
    struct tracer tracer = {catalog, parent, .trigger = trigger};
    struct column_list updated = {&(unsigned){(unsigned)trigger}, 1};
    follow_keys(&tracer, &(struct step){parent, trigger == CASCADE_ON_DELETE ? NULL : &updated, .sources = sources});
    free(tracer.visits);
}

/* The parent's columns that a foreign key of a watched table refers to. */
static struct column_list find_referenced(const struct catalog *catalog, const struct watched *parent)
{
    struct column_list referenced = {0};
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct table *child = catalog->tables[i]->table;
        for (size_t j = 0; child && j < child->foreign_key_count; j++) {
            const struct foreign_key *key = &child->foreign_keys[j];
            bool refers = catalog_find(catalog, slice_of(key->parent_database), slice_of(key->parent_name)) == parent;
            for (size_t k = 0; refers && k < key->columns.count; k++) {
                int column = table_find_column(parent->table, key->parent_columns[k]);
                column_list_add(&referenced, column < 0 ? 0 : (unsigned)column);
            }
        }
    }
    return referenced;
}

void cascade_trace(const struct catalog *catalog, struct watched *parent)
{
    cascade_clear(parent);
    if (!parent->table && watched_is_opaque(parent)) { /* any of its columns may be one that a child refers to */
        trace(catalog, parent, NULL, CASCADE_ON_DELETE);
        trace(catalog, parent, NULL, 0);
    }
    if (!parent->table)
        return;
    struct column_list referenced = find_referenced(catalog, parent);
    int *sources = xcalloc(parent->table->column_count, sizeof *sources);
    for (size_t i = 0; i < parent->table->column_count; i++)
        sources[i] = (int)i;
    if (referenced.count > 0)
        trace(catalog, parent, sources, CASCADE_ON_DELETE);
    for (size_t i = 0; i < referenced.count; i++)
        trace(catalog, parent, sources, (int)referenced.at[i]);
    free(referenced.at);
    free(sources);
}

void cascade_clear(struct watched *parent)
{
    for (size_t i = 0; i < parent->path_count; i++)
        free(parent->paths[i].key_sources);
    free(parent->paths);
    parent->paths = NULL;
    parent->path_count = 0;
}
