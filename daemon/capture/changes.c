#include "capture/changes.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "catalog/cascade.h"
#include "rules/computation.h"
#include "rules/spelling.h"
#include "sql/generated.h"

/* One row's change. A side is NULL where the row does not exist. */
struct change {
    const struct watched *watched;
    struct cell *before_cells, *after_cells;
    const struct value *before, *after;
    bool proven;
};

void changes_free(struct changes *changes)
{
    free(changes->cells);
    row_free(&changes->before);
    row_free(&changes->after);
    row_free(&changes->child);
    renderer_free(&changes->renderer);
    buf_free(&changes->inflated);
}

/* The outbox has one shape, so its rows are right even under an unproven definition. */
void changes_resync(struct changes *changes, const struct watched *watched, enum resync_reason reason,
                    const char *detail)
{
    if (watched->is_tracked || watched->has_tracked_child)
        cascades_note_gap(changes->cascades);
    for (struct dependent each = {0}; catalog_next_dependent(changes->catalog, watched, &each);)
        if (reason != RESYNC_UNPROVEN_ROWS || changes->catalog->rules->at[each.rule]->config->kind != RULE_OUTBOX)
            transaction_resync(changes->transaction, each.rule, reason, "%s", detail);
}

/* What an update leaves out of its after image has not changed, unless the server computes it. */
static const struct value *decode(struct changes *changes, const struct watched *watched,
                                  const struct column_list *columns, const struct cell *cells,
                                  const struct cell *earlier, struct row *row)
{
    const struct table *table = watched->table;
    if (!cells || (table->row_end >= 0 && cell_marks_history(&cells[table->row_end])))
        return NULL;
    for (size_t i = 0; i < columns->count; i++) {
        unsigned c = columns->at[i];
        bool kept = earlier && cells[c].state == CELL_ABSENT && !table->columns[c].generated;
        struct value value = cell_decode(kept ? &earlier[c] : &cells[c], &watched->layout.columns[c],
                                         &table->columns[c], &row->scratch[c], changes->inflater);
        /* Member by member: copied whole, the value takes a trip through the stack that costs a tenth of a row. */
        row->values[c] = (struct value){{value.text.data, value.text.size}, value.state};
        if (earlier && cells[c].state == CELL_JSON_DIFF)
            row->values[c] = cell_apply_diff(&earlier[c], &cells[c], &row->scratch[c]);
    }
    return row->values;
}

static bool is_overwritten(const struct change *change, unsigned column)
{
    const struct cell *before = &change->before_cells[column], *after = &change->after_cells[column];
    return after->state != CELL_ABSENT &&
           (before->state != after->state || (after->state != CELL_NULL && !slice_equal(before->bytes, after->bytes)));
}

/* For an update: false only if the column is as it was. */
static bool may_differ(const struct change *change, unsigned index)
{
    const struct column *column = &change->watched->table->columns[index];
    if (change->after_cells[index].state != CELL_ABSENT)
        return column->is_zoned || is_overwritten(change, index);
    for (size_t i = 0; i < column->inputs.count; i++)
        if (is_overwritten(change, column->inputs.at[i]))
            return true;
    return column->generated && !column->expression;
}

static bool any_may_differ(const struct change *change, const struct column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (may_differ(change, columns->at[i]))
            return true;
    return false;
}

/* An older definition may have had other unique keys, or another column that marks a row as history. */
static bool concerns(const struct plan *plan, const struct change *change)
{
    if (!change->proven)
        return true;
    if (!change->before || !change->after)
        return plan->events & (change->after ? ROW_INSERTED : ROW_DELETED);
    if (!(plan->events & ROW_UPDATED))
        return any_may_differ(change, &plan->identity);
    return plan->always_triggered || any_may_differ(change, &plan->triggers);
}

/* Asks for a computation of the key of one side of a change, if that is unknown. Returns false if it cannot be had. */
static bool compute_key(struct changes *changes, const struct plan *plan, const struct column_list *sources,
                        const struct value *row)
{
    return !effects_lack_key(plan, row, &changes->renderer) ||
           computation_append(plan, sources, row, &changes->transaction->effects.memory);
}

/* An image lacks a column of the key. If that is a generated one, the image may still have what it is made from. */
OUT_OF_LINE static void recover_keys(struct changes *changes, const struct plan *plan, const struct change *change)
{
    const struct watched *watched = change->watched;
    struct column_list sources = {0};
    bool computable = generated_list_sources(watched->table, &plan->key_columns, &sources);
    decode(changes, watched, &sources, change->before_cells, NULL, &changes->before);
    decode(changes, watched, &sources, change->after_cells, change->before_cells, &changes->after);
    if (!computable)
        transaction_resync(changes->transaction, plan->rule->index, RESYNC_ROW_IMAGE,
                           "a row image of %s.%s lacks a generated column of the key, which stoker cannot compute",
                           watched->database, watched->name);
    else if (plan->rule->config->kind == RULE_OUTBOX || !compute_key(changes, plan, &sources, change->before) ||
             !compute_key(changes, plan, &sources, change->after))
        transaction_resync(changes->transaction, plan->rule->index, RESYNC_ROW_IMAGE,
                           "a row image of %s.%s lacks a column of the key (binlog_row_image=FULL avoids this)",
                           watched->database, watched->name);
    free(sources.at);
}

static void apply_plan(struct changes *changes, const struct plan *plan, const struct change *change)
{
    struct transaction *transaction = changes->transaction;
    if (!effects_of_change(plan, change->before, change->after, !change->proven || plan->has_zoned_column,
                           &changes->renderer, &transaction->effects.memory))
        recover_keys(changes, plan, change);
    if (plan->rule->query.sql && (spelling_is_unsure(plan, change->before) || spelling_is_unsure(plan, change->after)))
        transaction_resync(transaction, plan->rule->index, RESYNC_OTHER, SPELLING_CAUSE);
}

static void apply_rules(struct changes *changes, const struct change *change)
{
    const struct watched *watched = change->watched;
    struct transaction *transaction = changes->transaction;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct binding *binding = &changes->catalog->bindings[watched->bindings.at[i]];
        const struct plan *plan = binding->plan;
        uint32_t rule = binding->rule;
        transaction->has_outbox = transaction->has_outbox || (plan && plan->rule->config->kind == RULE_OUTBOX);
        if (!watched->table->transactional)
            transaction_note_irreversible(transaction, rule);
        if (!plan)
            transaction_resync(transaction, rule, RESYNC_DDL,
                               "a write to %s.%s, whose keys the rule can no longer make", watched->database,
                               watched->name);
        else if (concerns(plan, change))
            apply_plan(changes, plan, change);
    }
}

static bool sets_off(const struct cascade_path *path, const struct change *change)
{
    if (path->trigger == CASCADE_ON_DELETE)
        return !change->after;
    return change->after && change->before_cells && change->after_cells && may_differ(change, (unsigned)path->trigger);
}

/* The children's key is made from the parent's row; what is left under it has to be read. */
OUT_OF_LINE static bool derive_key(struct changes *changes, const struct cascade_path *path, const struct value *parent)
{
    const struct plan *plan = changes->catalog->bindings[path->binding].plan;
    row_reserve(&changes->child, plan->table->column_count);
    for (size_t i = 0; i < plan->key_columns.count; i++)
        changes->child.values[plan->key_columns.at[i]] = parent[path->key_sources[i]];
    return effects_of_change(plan, NULL, changes->child.values, true, &changes->renderer,
                             &changes->transaction->effects.memory);
}

static void derive_children_keys(struct changes *changes, const struct change *change)
{
    const struct watched *watched = change->watched;
    for (size_t i = 0; change->before && i < watched->path_count; i++) {
        const struct cascade_path *path = &watched->paths[i];
        if (path->key_sources && sets_off(path, change) &&
            !(derive_key(changes, path, change->before) &&
              (!change->after || derive_key(changes, path, change->after))))
            transaction_resync(changes->transaction, changes->catalog->bindings[path->binding].rule, RESYNC_CASCADE,
                               "a foreign-key cascade from %s.%s", watched->database, watched->name);
    }
}

/* Returns whether the change can cascade to a tracked table. */
static bool note_triggers(struct changes *changes, const struct change *change)
{
    const struct watched *parent = change->watched;
    bool goes_on = !change->after && cascade_goes_on(parent, NULL);
    if (goes_on)
        cascades_note_trigger(changes->cascades, parent, CASCADE_ON_DELETE);
    for (size_t i = 0; change->after && i < parent->cascade_columns.count; i++) {
        unsigned column = parent->cascade_columns.at[i];
        if (may_differ(change, column) && cascade_goes_on(parent, &(struct column_list){&column, 1})) {
            cascades_note_trigger(changes->cascades, parent, (int)column);
            goes_on = true;
        }
    }
    return goes_on;
}

/* Passes on what it takes to find a cascade's children at the commit. */
static void note_for_cascades(struct changes *changes, const struct change *change)
{
    const struct watched *watched = change->watched;
    const struct column_list *columns = &watched->cascade_columns;
    if (change->before && change->after && !any_may_differ(change, columns))
        return;
    if (change->before && watched->is_tracked)
        cascades_note_departure(changes->cascades, watched,
                                decode(changes, watched, columns, change->before_cells, NULL, &changes->before));
    bool sets_off_cascade = change->before && note_triggers(changes, change);
    if (change->after && (watched->is_tracked || sets_off_cascade))
        decode(changes, watched, columns, change->after_cells, change->before_cells, &changes->after);
    if (change->after && watched->is_tracked)
        cascades_note_arrival(changes->cascades, watched, change->after);
    if (sets_off_cascade)
        cascades_note_parent(changes->cascades, watched,
                             decode(changes, watched, columns, change->before_cells, NULL, &changes->before),
                             change->after);
}

static void reserve(struct changes *changes, size_t columns)
{
    row_reserve(&changes->before, columns);
    row_reserve(&changes->after, columns);
    if (changes->cell_capacity < columns) {
        changes->cells = xrealloc(changes->cells, 4 * columns * sizeof *changes->cells);
        changes->cell_capacity = columns;
    }
}

/* Puts an older row's cells in the order of the table's columns. `columns` is NULL if there is no such image. */
static void rearrange(const struct watched *watched, const struct cell *cells, struct cell *columns)
{
    const int *places = watched->layout.places;
    for (size_t i = 0; columns && i < watched->table->column_count; i++)
        columns[i] = places[i] < 0 ? (struct cell){.state = CELL_ABSENT} : cells[places[i]];
}

/* Whether it is an update whose two images agree in all that is decoded of the first, so that the second can stand for
 * it. */
static bool keeps_keys(const struct change *change)
{
    const struct column_list *columns = &change->watched->before_columns;
    if (!change->before_cells || !change->after_cells || change->watched->table->row_end >= 0)
        return false;
    for (size_t i = 0; i < columns->count; i++)
        if (change->after_cells[columns->at[i]].state == CELL_ABSENT || is_overwritten(change, columns->at[i]))
            return false;
    return true;
}

PER_ROW bool changes_apply(struct changes *changes, const struct watched *watched, struct rows *rows, bool proven)
{
    const struct layout *layout = &watched->layout;
    if (watched->bindings.count == 0 && !watched->is_tracked && rows->kind == ROWS_INSERT)
        return true; /* an insert cascades nowhere */
    if (!proven && !watched->alteration.keeps_keys)
        changes_resync(changes, watched, RESYNC_UNPROVEN_ROWS, RESYNC_REASONS[RESYNC_UNPROVEN_ROWS].text);
    if (!rows_open(rows, layout, changes->inflater, &changes->inflated))
        return false;
    size_t count = layout->count > watched->table->column_count ? layout->count : watched->table->column_count;
    reserve(changes, count);
    struct cell *before = changes->cells, *after = before + count;
    size_t unsorted = layout->places ? 2 * count : 0; /* an older row is read into the second half */
    struct change change = {watched, rows->kind == ROWS_INSERT ? NULL : before,
                            rows->kind == ROWS_DELETE ? NULL : after,
                            .proven = proven && !layout->places && !watched->locked && !changes->rows_are_hints};
    while (rows_next(rows, layout, before + unsorted, after + unsorted)) {
        if (unsorted) {
            rearrange(watched, before + unsorted, change.before_cells);
            rearrange(watched, after + unsorted, change.after_cells);
        }
        changes->row_count++;
        change.after =
            decode(changes, watched, &watched->after_columns, change.after_cells, change.before_cells, &changes->after);
        change.before = keeps_keys(&change) ? change.after
                                            : decode(changes, watched, &watched->before_columns, change.before_cells,
                                                     NULL, &changes->before);
        apply_rules(changes, &change);
        derive_children_keys(changes, &change);
        if (watched->cascade_columns.count > 0)
            note_for_cascades(changes, &change);
    }
    transaction_spill(changes->transaction);
    return !rows->images.failed;
}
