#include "capture/narrow_repair.h"

#include "base/alloc.h"
#include "capture/cascade_walk.h"
#include "capture/children.h"
#include "catalog/bindings.h"
#include "catalog/cascade.h"
#include "source/select.h"

/* Each SET NULL selects every row with a NULL again, so a run of them soon costs more than a resync. */
enum { MAX_NULL_ROWS = 100000 };

/* The repair of one path. */
struct repair {
    struct cascades *cascades;
    const struct watched *parent;
    const struct cascade_path *path;
    const struct binding *binding;
    struct column_list changed;  /* the children's columns that the cascade has written */
    struct column_list searched; /* those that the children are selected by */
    struct buf values;           /* for each changed parent, a tuple of their new values */
    bool seeks_orphans, resyncs;

    struct child_search *search;
    struct buf packed;
};

/* Whether a child's key is that of the row which its foreign key refers to, in the table of `rows`. */
static bool has_key_of_parent(const struct plan *child, const struct foreign_key *key, const struct plan *rows)
{
    bool has = child->pattern && strcmp(key->parent_database, rows->table->database) == 0 &&
               strcmp(key->parent_name, rows->table->name) == 0;
    for (size_t field = 0; has && field < child->rule->key.field_count; field++) {
        unsigned own = child->key_fields[field], parents = rows->key_fields[field];
        size_t i = 0;
        while (i < key->columns.count && key->columns.at[i] != own)
            i++;
        has = i < key->columns.count && table_find_column(rows->table, key->parent_columns[i]) == (int)parents &&
              cascade_copies_text(&rows->table->columns[parents], &child->table->columns[own]);
    }
    return has;
}

/* Whether a key that has lost a row to the cascade is left with none that a search for orphans would find. */
static bool leaves_orphans(const struct repair *repair)
{
    const struct plan *plan = repair->binding->plan;
    const struct cascade_path *path = repair->path;
    if (!plan)
        return false;
    if (plan->rule->config->kind == RULE_ROW)
        return plan_has_key_for_each_row(plan) || column_list_has_all(&plan->key_columns, &path->via->columns);
    const struct plan *rows = plan_of_rows(catalog_plan(repair->cascades->catalog, repair->binding->rule));
    return rows && (rows == plan || (path->outcome == PATH_DELETES && has_key_of_parent(plan, path->via, rows)));
}

/*
 * A child that has been changed since is not selected. It need not be, as long as that change concerns the watch: so
 * only the watch's triggers are searched by.
 */
static void choose_columns(struct repair *repair)
{
    const struct cascade_path *path = repair->path;
    for (size_t i = 0; i < path->via->columns.count; i++) {
        unsigned column = path->via->columns.at[i];
        bool is_nulled = path->outcome == PATH_NULLS, is_copied = path->sources[column] != CASCADE_NO_SOURCE;
        if (is_nulled || (is_copied && path->sources[column] == path->trigger))
            column_list_add(&repair->changed, column);
        if ((is_nulled || is_copied) && column_list_has(&repair->binding->plan->triggers, column))
            column_list_add(&repair->searched, column);
    }
}

/* Whether the children's former keys differ from their present ones in one column, whose text is the parent's. */
static bool can_rekey(const struct repair *repair)
{
    const struct plan *plan = repair->binding->plan;
    return repair->path->outcome == PATH_COPIES && repair->changed.count == 1 &&
           !repair->cascades->has_later_departure &&
           !cascade_may_change(plan->table, &(struct column_list){0}, &plan->key_columns) &&
           cascade_copies_text(&repair->parent->table->columns[repair->path->trigger],
                               &plan->table->columns[repair->changed.at[0]]);
}

/* Adds a parent's new values. Returns false if they cannot be searched for. */
static bool add_values(struct repair *repair, const struct value *parent)
{
    bool are_known = true;
    repair->packed.size = 0;
    for (size_t i = 0; i < repair->searched.count; i++) {
        const struct value *value = &parent[repair->path->sources[repair->searched.at[i]]];
        are_known = are_known && value->state == VALUE_KNOWN;
        tuple_add(&repair->packed, value->text);
    }
    tuple_add(&repair->values, buf_slice(&repair->packed));
    return are_known;
}

/* Lists the parents' new values. Returns whether each change has been added to the rekeys, if those are wanted. */
static bool read_parents(struct repair *repair, bool wants_rekeys)
{
    struct cascades *cascades = repair->cascades;
    struct row before = {0}, after = {0};
    struct parent_change change;
    for (struct slice rest = buf_slice(&cascades->parents); parent_change_next(&rest, &change);) {
        if (change.parent != repair->parent || change.after.size == 0)
            continue;
        row_unpack(change.parent, change.before, &before);
        row_unpack(change.parent, change.after, &after);
        struct value from = before.values[repair->path->trigger], to = after.values[repair->path->trigger];
        bool are_known = from.state == VALUE_KNOWN && to.state == VALUE_KNOWN;
        if (from.state == VALUE_NULL || (are_known && slice_equal(from.text, to.text)))
            continue;
        repair->resyncs = !add_values(repair, after.values) || repair->resyncs;
        wants_rekeys = wants_rekeys && are_known &&
                       rekeys_add(&cascades->rekeys, cascades->catalog, repair->path->binding, repair->changed.at[0],
                                  from.text, to.text);
    }
    row_free(&before);
    row_free(&after);
    return wants_rekeys;
}

/* A child whose key is the same may still have left the watch's `where`, and then no later change would delete it. */
static void plan_update(struct repair *repair)
{
    const struct plan *plan = repair->binding->plan;
    choose_columns(repair);
    if (repair->changed.count == 0 || !cascade_affects(plan, &repair->changed)) {
        repair->searched.count = 0;
        return;
    }
    bool changes_key = cascade_may_change(plan->table, &repair->changed, &plan->key_columns);
    bool changes_match =
        plan->where && cascade_may_change(plan->table, &repair->changed, &repair->binding->watched->before_columns);
    bool loses_keys = changes_key || changes_match;
    if (repair->path->outcome == PATH_COPIES && read_parents(repair, loses_keys && can_rekey(repair)))
        loses_keys = false;
    repair->seeks_orphans = loses_keys;
    repair->resyncs =
        repair->resyncs || repair->searched.count == 0 || (loses_keys && (changes_match || !leaves_orphans(repair)));
    if (repair->path->outcome == PATH_NULLS && column_list_has_all(&plan->key_columns, &repair->changed))
        repair->searched.count = 0; /* a row with a NULL there has no key */
}

static void plan_repair(struct repair *repair, enum repair_means means)
{
    if (means != REPAIR_BY_RESYNC && repair->path->outcome == PATH_DELETES)
        repair->resyncs = !(repair->seeks_orphans = leaves_orphans(repair));
    else if (means == REPAIR_BY_SELECT && repair->binding->plan && repair->path->outcome != PATH_UNKNOWN)
        plan_update(repair);
    else
        repair->resyncs = true;
}

static bool take_child(void *context, const struct value *row)
{
    struct repair *repair = context;
    struct cascades *cascades = repair->cascades;
    repair->packed.size = 0;
    row_pack(repair->binding->watched, row, &repair->packed);
    cascades_invalidate(cascades, repair->binding, row);
    rekeys_apply(cascades, repair->binding->watched, buf_slice(&repair->packed));
    if (repair->path->outcome == PATH_NULLS && ++cascades->null_rows > MAX_NULL_ROWS)
        return false;
    return children_add_work(repair->search, 1);
}

static bool select_nulled(struct repair *repair, const struct selection *selection, struct error *error)
{
    struct buf condition = {0};
    for (size_t i = 0; i < repair->searched.count; i++) {
        buf_add_text(&condition, i ? " AND " : "");
        encode_sql_name(&condition, selection->table->columns[repair->searched.at[i]].name);
        buf_add_text(&condition, " IS NULL");
    }
    bool selected = select_where(repair->search->snapshot->sql, selection, buf_slice(&condition), error);
    buf_free(&condition);
    return selected;
}

/* The foreign key's index may not serve a search by only some of its columns, and a resync is no worse than a scan. */
static bool select_children(struct repair *repair, struct error *error)
{
    const struct watched *child = repair->binding->watched;
    struct sql *sql = repair->search->snapshot->sql;
    struct selection selection = {child->table, &child->cascade_columns, NULL, take_child, repair};
    struct index index = {0};
    snapshots_note_read(repair->search->snapshots, repair->search->snapshot, child->table);
    bool selected = index_choose_for_search(sql, child->table, &repair->searched, &index, error);
    repair->resyncs = !index.name;
    if (selected && index.name)
        selected = repair->path->outcome == PATH_NULLS ? select_nulled(repair, &selection, error)
                                                       : select_by_values(sql, &selection, &repair->searched, &index,
                                                                          buf_slice(&repair->values), error);
    index_free(&index);
    return selected;
}

static bool needs_select(const struct repair *repair)
{
    return !repair->resyncs && repair->searched.count > 0 &&
           (repair->path->outcome == PATH_NULLS || repair->values.size > 0);
}

/* After one SELECT has failed, the rules of the others are resynced too. */
static void select_all(struct cascades *cascades, struct repair *repairs, size_t count)
{
    struct child_search search = {0};
    bool going = true;
    for (struct repair *repair = repairs; repair < repairs + count; repair++) {
        if (!needs_select(repair))
            continue;
        if (going && !search.snapshot)
            search = children_begin(cascades->snapshots, snapshots_borrow_later(cascades->snapshots, cascades->commit),
                                    NULL);
        repair->search = &search;
        cascades_mark(cascades, repair->parent, repair->path->trigger == CASCADE_ON_DELETE);
        bool has_budget = repair->path->outcome != PATH_NULLS || cascades->null_rows <= MAX_NULL_ROWS;
        going = going && search.snapshot && (!has_budget || select_children(repair, &(struct error){0}));
        repair->resyncs = repair->resyncs || !going || !has_budget;
    }
    if (search.snapshot && cascades->rekeys.count > 0 && offset_before(cascades->rekeys.until, search.snapshot->end))
        cascades->rekeys.until = search.snapshot->end;
    if (search.snapshot)
        snapshots_return(cascades->snapshots, search.snapshot, !going);
}

static void finish_repair(struct repair *repair, const char *obstacle)
{
    if (repair->resyncs || repair->seeks_orphans)
        transaction_resync(repair->cascades->transaction, repair->binding->rule,
                           repair->resyncs ? RESYNC_CASCADE : RESYNC_CASCADED_DELETE,
                           "a foreign-key cascade from %s.%s: %.150s", repair->parent->database, repair->parent->name,
                           obstacle);
    free(repair->changed.at);
    free(repair->searched.at);
    buf_free(&repair->values);
    buf_free(&repair->packed);
}

/* Every path is planned before any is selected, as a child may need the rekeys of several. */
void narrow_repair(struct cascades *cascades, enum repair_means means, const char *obstacle)
{
    struct repair *repairs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cascades->trigger_count; i++) {
        const struct watched *parent = cascades->triggers[i].parent;
        for (const struct cascade_path *path = parent->paths; path < parent->paths + parent->path_count; path++) {
            if (path->trigger != cascades->triggers[i].column || path->key_sources)
                continue;
            struct repair *repair = APPEND(repairs, count);
            *repair = (struct repair){cascades, parent, path, .binding = &cascades->catalog->bindings[path->binding]};
            plan_repair(repair, means);
        }
    }
    if (count > 0)
        select_all(cascades, repairs, count);
    for (size_t i = 0; i < count; i++)
        finish_repair(&repairs[i], obstacle);
    free(repairs);
}
