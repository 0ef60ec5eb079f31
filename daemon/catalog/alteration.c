#include "catalog/alteration.h"

#include "base/alloc.h"
#include "catalog/bindings.h"
#include "model/column_type.h"
#include "sql/alter.h"

struct judge {
    struct catalog *catalog;
    struct watched *watched;
    bool is_ahead;    /* the definition at hand may show the statement already */
    bool has_basis;   /* if so, it was compared with one that did not */
    bool is_harmless; /* so far, for the rules that use none of its columns */
};

static bool uses_generated(const struct plan *plan)
{
    for (size_t i = 0; i < plan->triggers.count; i++)
        if (plan->table->columns[plan->triggers.at[i]].generated)
            return true;
    return false;
}

/* A generated column may be made from any other. */
static bool uses_column(const struct plan *plan, unsigned column)
{
    return column_list_has(&plan->triggers, column) || uses_generated(plan);
}

static bool is_referred_to(const struct watched *parent, const char *column)
{
    for (const struct cascade_link *link = parent->links; link < parent->links + parent->link_count; link++)
        for (size_t i = 0; i < link->key->columns.count; i++)
            if (strcasecmp(link->key->parent_columns[i], column) == 0)
                return true;
    return false;
}

static void note_replaced(struct judge *judge, const char *name)
{
    const struct watched *watched = judge->watched;
    int column = table_find_column(watched->table, name);
    judge->is_harmless = judge->is_harmless && !is_referred_to(watched, name);
    for (size_t i = 0; column >= 0 && i < watched->bindings.count; i++) {
        struct binding *binding = &judge->catalog->bindings[watched->bindings.at[i]];
        binding->is_altered = binding->is_altered || (binding->plan && uses_column(binding->plan, (unsigned)column));
    }
}

/* A column that is modified twice between two reads can be narrowed and widened again, and look the same. */
static void note_modified(struct judge *judge, const char *name)
{
    struct alteration *alteration = &judge->watched->alteration;
    bool is_again = alteration->added_primary_key && judge->is_ahead;
    for (size_t i = 0; i < alteration->modified_count; i++)
        is_again = is_again || strcasecmp(alteration->modified[i], name) == 0;
    if (is_again || !judge->has_basis)
        note_replaced(judge, name);
    else
        *APPEND(alteration->modified, alteration->modified_count) = xstrdup(name);
}

/* A definition that is ahead lacks a foreign key whose cascades the stream has just passed. */
static void note_clause(void *context, enum alter_effect effect, const char *column)
{
    struct judge *judge = context;
    struct alteration *alteration = &judge->watched->alteration;
    switch (effect) {
    case ALTER_MODIFIES:
        note_modified(judge, column);
        break;
    case ALTER_REPLACES:
        note_replaced(judge, column);
        break;
    case ALTER_MOVES:
        judge->is_harmless = judge->is_harmless && !(judge->is_ahead && alteration->had_rows);
        break;
    case ALTER_ADDS_PRIMARY_KEY:
        alteration->added_primary_key = true;
        judge->is_harmless = judge->is_harmless && judge->has_basis;
        break;
    case ALTER_DROPS_FOREIGN_KEY:
        judge->is_harmless = judge->is_harmless && !judge->is_ahead;
        break;
    }
}

bool alteration_begin(struct catalog *catalog, struct watched *watched, const struct statement *statement,
                      struct binlog_offset at)
{
    struct alteration *alteration = &watched->alteration;
    struct judge judge = {catalog, watched, !offset_before(alteration->read_at, at),
                          offset_before(alteration->compared_from, at), true};
    if (!judge.is_ahead) {
        free_strings(alteration->modified, alteration->modified_count);
        *alteration = (struct alteration){.read_at = alteration->read_at, .compared_from = alteration->compared_from};
    }
    if (!watched->table || watched->stale || watched->locked || watched->trouble ||
        (statement && !(alter_read(statement, note_clause, &judge) && judge.is_harmless)))
        return false;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = &catalog->bindings[watched->bindings.at[i]];
        binding->former_plan = plan_retain(binding->plan);
        binding->is_altered = binding->is_altered || (statement && catalog_rule_is_broken(catalog, binding->rule));
    }
    alteration->is_pending = true;
    return true;
}

bool alteration_can_compare(const struct watched *watched)
{
    return watched->alteration.is_pending && !watched->has_cause && watched->table && !watched->locked &&
           !watched->trouble;
}

static bool keeps_column(const struct plan *before, const struct plan *after, unsigned index)
{
    const struct column *column = &before->table->columns[index];
    int now = table_find_column(after->table, column->name);
    return now >= 0 && column_keeps_values(column, &after->table->columns[now]);
}

static bool are_same_names(const struct table *a, const struct column_list *in_a, const struct table *b,
                           const struct column_list *in_b)
{
    for (size_t i = 0; i < in_a->count && i < in_b->count; i++)
        if (strcmp(a->columns[in_a->at[i]].name, b->columns[in_b->at[i]].name) != 0)
            return false;
    return in_a->count == in_b->count;
}

/* Rows that a query leaves unsorted come in the order of the primary key. */
static bool keeps_order(const struct table *before, const struct table *after)
{
    return before->has_primary_key == after->has_primary_key &&
           (!before->has_primary_key || are_same_names(before, before->uniques, after, after->uniques));
}

/* DEFAULT(column) gives what only the table's definition holds. */
static bool reads_defaults(const char *query)
{
    for (struct lexer lexer = lexer_start(slice_of(query), true); lexer.token.kind != TOKEN_END; lexer_advance(&lexer))
        if (lexer_at(&lexer, "DEFAULT"))
            return true;
    return false;
}

/* What a delete rule's keys hold is not known, and a column that is new cannot be in it. */
static bool keeps_columns(const struct plan *before, const struct plan *after)
{
    if (before->action != EFFECT_DELETE &&
        !are_same_names(before->table, &before->triggers, after->table, &after->triggers))
        return false;
    for (unsigned i = 0; i < before->table->column_count; i++)
        if (uses_column(before, i) && !keeps_column(before, after, i))
            return false;
    return true;
}

bool alteration_changes_keys(const struct binding *binding)
{
    const struct plan *before = binding->former_plan;
    for (size_t i = 0; before && i < before->key_columns.count; i++)
        if (!binding->plan || !keeps_column(before, binding->plan, before->key_columns.at[i]))
            return true;
    return false;
}

bool alteration_affects(const struct catalog *catalog, const struct binding *binding)
{
    const struct plan *before = binding->former_plan, *after = binding->plan;
    if (binding->is_altered || (binding->watched->changed && catalog_rule_is_broken(catalog, binding->rule)))
        return true;
    if (!before || !after)
        return before != after;
    const char *query = before->rule->config->query;
    if (query && (!keeps_order(before->table, after->table) || (binding->watched->changed && reads_defaults(query))))
        return true;
    return before->action != after->action || !keeps_columns(before, after);
}

void alteration_end(struct catalog *catalog, struct watched *watched, struct binlog_offset from)
{
    struct alteration *alteration = &watched->alteration;
    if (!alteration->was_read)
        return;
    alteration->read_at = from;
    if (!alteration_can_compare(watched))
        alteration->compared_from = from;
    alteration->is_pending = alteration->was_read = false;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = &catalog->bindings[watched->bindings.at[i]];
        plan_release(binding->former_plan);
        binding->former_plan = NULL;
        binding->is_altered = false;
    }
}

static bool lies_within(const struct column_list *columns, size_t count)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->at[i] >= count)
            return false;
    return true;
}

bool alteration_allows_short_rows(const struct catalog *catalog, const struct watched *watched, size_t column_count)
{
    for (size_t i = 0; i < watched->table->column_count; i++)
        if (watched->table->columns[i].generated)
            return false;
    for (size_t i = 0; i < watched->path_count; i++)
        if (watched->paths[i].trigger >= (int)column_count)
            return false;
    return watched->alteration.keeps_keys && !catalog_is_outbox(catalog, watched) &&
           lies_within(&watched->before_columns, column_count) && lies_within(&watched->after_columns, column_count) &&
           lies_within(&watched->cascade_columns, column_count);
}
