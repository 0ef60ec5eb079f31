#include "catalog/alteration.h"

#include "base/alloc.h"
#include "catalog/bindings.h"
#include "model/table_text.h"

/* One DDL statement on one table, while its clauses are read. */
struct ddl {
    struct catalog *catalog;
    struct watched *watched;
    struct binlog_offset at;
    bool is_ahead;        /* the definition at hand may show the statement already */
    bool has_basis;       /* a definition from before the statement has been compared, or will be */
    bool is_strict;       /* the statement ran with a strict sql_mode */
    bool breaks_link;     /* a foreign key from or to the table may have gone, or changed its names */
    bool misplaced_cells; /* rows have been read by an order of columns that they did not have */
};

static void free_window(struct alteration_window *window)
{
    for (size_t i = 0; i < window->modified_count; i++)
        free(window->modified[i].name);
    free(window->modified);
    column_order_free(&window->order);
    *window = (struct alteration_window){0};
}

void alteration_free(struct alteration *alteration)
{
    free_window(&alteration->window);
    table_release(alteration->former);
    free(alteration->definition);
}

static void open_window(struct catalog *catalog, struct watched *watched)
{
    struct alteration_window *window = &watched->alteration.window;
    if (window->is_open)
        return;
    *window = (struct alteration_window){true, .changes_before = catalog->windows.change_events};
    column_order_set(&window->order, watched->table);
    *APPEND(catalog->windows.tables, catalog->windows.count) = watched;
}

/* Keeps the definition at hand, for a comparison with the next. */
static void prepare(struct catalog *catalog, struct watched *watched)
{
    struct alteration *alteration = &watched->alteration;
    if (alteration->is_pending)
        return;
    alteration->is_pending = true;
    alteration->former = watched->table ? table_retain(watched->table) : NULL;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = watched_binding(catalog, watched, i);
        binding->was_broken = catalog_rule_is_broken(catalog, binding->rule);
    }
}

/* A parent that is watched only since a child has got a foreign key has no former definition to differ from. */
void alteration_note_read(struct catalog *catalog, struct watched *watched)
{
    bool is_new_parent = !watched->fingerprint && watched->bindings.count + watched->readers.count == 0;
    watched->alteration.was_read = true;
    open_window(catalog, watched);
    if ((watched->table || is_new_parent) && !watched->changed && !watched->locked && !watched->trouble)
        prepare(catalog, watched);
}

void alteration_restore(struct watched *watched, const char *definition, struct binlog_offset holds_from)
{
    struct alteration *alteration = &watched->alteration;
    table_release(alteration->former);
    alteration->former = definition ? table_from_text(watched->database, watched->name, definition) : NULL;
    alteration->is_pending = alteration->former != NULL;
    if (!alteration->former)
        return;
    free(alteration->definition);
    alteration->definition = xstrdup(definition);
    alteration->compared_from = holds_from;
    column_order_set(&alteration->window.order, alteration->former);
}

bool alteration_can_rewind(const struct watched *watched)
{
    return column_order_knows_past(&watched->alteration.window.order);
}

void alteration_rewind(struct watched *watched, const struct watched *learned)
{
    column_order_rewind(&watched->alteration.window.order, &learned->alteration.window.order);
    watched->alteration.compared_from = (struct binlog_offset){0};
}

/* Statements */

bool alteration_is_referred_to(const struct watched *parent, const char *column)
{
    for (const struct cascade_link *link = parent->links; link < parent->links + parent->link_count; link++)
        for (size_t i = 0; i < link->key->columns.count; i++)
            if (strcasecmp(link->key->parent_columns[i], column) == 0)
                return true;
    return false;
}

/* NULL stands for every column. */
static void note_replaced(struct ddl *ddl, const char *name)
{
    const struct watched *watched = ddl->watched;
    int column = name ? table_find_column(watched->table, name) : -1;
    ddl->breaks_link = ddl->breaks_link || (name && alteration_is_referred_to(watched, name));
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = watched_binding(ddl->catalog, watched, i);
        binding->is_altered |=
            !name || (column >= 0 && binding->plan && comparison_uses(binding->plan, (unsigned)column));
    }
}

/* A column that gets two types between two reads can be narrowed and widened again, and look the same. */
static void note_modified(struct ddl *ddl, const struct column_clause *clause)
{
    struct alteration_window *window = &ddl->watched->alteration.window;
    bool is_again = false;
    for (size_t i = 0; i < window->modified_count; i++)
        is_again |= strcasecmp(window->modified[i].name, clause->name) == 0 &&
                    (window->modified[i].type != clause->type || window->has_set_charset);
    if ((is_again && ddl->is_ahead) || !ddl->has_basis)
        note_replaced(ddl, clause->name);
    *APPEND(window->modified, window->modified_count) = (struct modified_column){xstrdup(clause->name), clause->type};
}

static bool is_cascade_column(const struct watched *watched, const char *name)
{
    int column = name ? table_find_column(watched->table, name) : -1;
    return column >= 0 && column_list_has(&watched->cascade_columns, (unsigned)column);
}

static bool is_not_null(const struct table *table, const char *name)
{
    int column = table ? table_find_column(table, name) : -1;
    return column >= 0 && !table->columns[column].is_nullable;
}

/*
 * Outside strict mode, making a column NOT NULL replaces its NULLs. The definition at hand may show the change already,
 * so the one from the window's start is asked too.
 */
static void note_nulls_filled(struct ddl *ddl, const char *name)
{
    const struct watched *watched = ddl->watched;
    const struct alteration_window *window = &watched->alteration.window;
    if (!ddl->is_strict && !(is_not_null(watched->table, name) && is_not_null(window->order.start, name)))
        note_replaced(ddl, name);
}

static void note_column(struct ddl *ddl, const struct column_clause *clause)
{
    if (is_cascade_column(ddl->watched, clause->name) || is_cascade_column(ddl->watched, clause->new_name))
        ddl->watched->change_count++;
    struct alteration_window *window = &ddl->watched->alteration.window;
    if (!ddl->has_basis && column_order_note_past(&window->order, clause))
        ddl->misplaced_cells = window->had_rows;
    if (clause->replaces_values && clause->new_name)
        note_replaced(ddl, clause->new_name);
    if (clause->replaces_values)
        note_replaced(ddl, clause->name);
    else if (clause->name)
        note_modified(ddl, clause);
    if (clause->says_not_null)
        note_nulls_filled(ddl, clause->name);
}

/* A primary key makes its columns NOT NULL, and gives the rows another order. */
static void note_alter(struct ddl *ddl, const struct alter *alter)
{
    struct alteration_window *window = &ddl->watched->alteration.window;
    window->has_set_charset |= alter->sets_charset;
    for (size_t i = 0; i < alter->column_count; i++)
        note_column(ddl, &alter->columns[i]);
    ddl->watched->change_count += alter->changes_rows || alter->adds_primary_key;
    if (alter->changes_rows || (alter->adds_primary_key && !(ddl->has_basis && ddl->is_strict)))
        note_replaced(ddl, NULL);
    ddl->breaks_link |= alter->drops_foreign_key && (window->may_lack_foreign_key || !ddl->has_basis);
    window->may_lack_foreign_key |= alter->adds_cascade;
    if (ddl->has_basis)
        column_order_apply(&window->order, alter);
}

/* Whether any table's rows were updated or deleted while this one's definition may already have shown the statement. */
static bool had_changes_ahead(const struct ddl *ddl, const struct watched *watched)
{
    const struct alteration *alteration = &watched->alteration;
    return !offset_before(alteration->read_at, ddl->at) &&
           alteration->window.changes_before != ddl->catalog->windows.change_events;
}

static bool may_have_missed_cascades(const struct ddl *ddl)
{
    bool has_missed = had_changes_ahead(ddl, ddl->watched);
    for (size_t i = 0; i < ddl->watched->link_count; i++)
        has_missed = has_missed || had_changes_ahead(ddl, ddl->watched->links[i].child);
    return ddl->breaks_link && has_missed;
}

/* Returns whether the statement may change any row. */
static bool read_statement(struct ddl *ddl, const struct statement *statement, enum verb verb)
{
    struct alter alter = {0};
    bool is_read =
        (verb == VERB_ALTER || verb == VERB_ALTER_ROWS) && ddl->watched->table && alter_read(statement, &alter);
    bool changes_rows = !is_read || alter.changes_rows;
    if (is_read) {
        note_alter(ddl, &alter);
    } else {
        ddl->watched->alteration.is_replaced = true;
        ddl->breaks_link = verb != VERB_TRUNCATE;
    }
    alter_free(&alter);
    return changes_rows;
}

bool alteration_note_statement(struct catalog *catalog, struct watched *watched, const struct statement *statement,
                               enum verb verb, struct binlog_offset at, const struct resync_cause *cause)
{
    struct alteration *alteration = &watched->alteration;
    struct ddl ddl = {catalog,
                      watched,
                      at,
                      .is_ahead = !offset_before(alteration->read_at, at),
                      .has_basis = offset_before(alteration->compared_from, at),
                      .is_strict = statement->is_strict};
    if ((watched->stale && !alteration->is_pending) || watched->locked || watched_is_opaque(watched)) {
        catalog_invalidate(catalog, watched, cause);
        return true;
    }
    open_window(catalog, watched);
    prepare(catalog, watched);
    alteration->cause = *cause;
    alteration->has_statement = true;
    watched->changed = true;
    watched->map_bytes.size = 0;
    bool changes_rows = read_statement(&ddl, statement, verb);
    for (size_t i = 0; ddl.breaks_link && i < watched->link_count; i++)
        catalog_make_stale(catalog, watched->links[i].child);
    if (ddl.misplaced_cells || may_have_missed_cascades(&ddl))
        catalog_invalidate(catalog, watched, cause);
    if (ddl.misplaced_cells)
        catalog_invalidate(catalog, watched, &(struct resync_cause){.reason = RESYNC_UNPROVEN_ROWS});
    return changes_rows || watched->has_cause;
}

/* Definitions */

static bool can_compare(const struct watched *watched)
{
    return watched->alteration.is_pending && !watched->alteration.is_replaced && !watched->has_cause &&
           watched->table && !watched->locked && !watched->trouble;
}

bool alteration_is_by_clauses(const struct watched *watched)
{
    return can_compare(watched) && watched->alteration.has_statement;
}

/* The text has more than the fingerprint, such as NOT NULL. The checkpoint gets none for a system-versioned table. */
bool alteration_compare(struct watched *watched)
{
    struct alteration *alteration = &watched->alteration;
    if (!alteration->was_read)
        return false;
    char *text = watched->table && watched->table->row_end < 0 ? table_to_text(watched->table) : NULL;
    if (can_compare(watched) && alteration->former) {
        watched->changed |= !text || !alteration->definition || strcmp(text, alteration->definition) != 0;
        alteration->window.may_lack_foreign_key |= comparison_loses_foreign_key(alteration->former, watched->table);
    }
    free(alteration->definition);
    alteration->definition = text;
    return can_compare(watched);
}

enum difference alteration_judge(const struct catalog *catalog, const struct binding *binding)
{
    const struct watched *watched = binding->watched;
    if (!watched->changed)
        return DIFFERS_NOT;
    if (!binding->plan || !watched->alteration.former)
        return DIFFERS_IN_KEYS;
    enum difference difference = comparison_judge(watched->alteration.former, binding->plan);
    bool is_altered = binding->is_altered || binding->was_broken || catalog_rule_is_broken(catalog, binding->rule);
    return is_altered && difference < DIFFERS_IN_VALUES ? DIFFERS_IN_VALUES : difference;
}

bool alteration_spares_children(const struct watched *watched)
{
    return watched->alteration.is_replaced && !watched->has_cause && !watched->locked && !watched_is_opaque(watched);
}

void alteration_end(struct catalog *catalog, struct watched *watched, struct binlog_offset from)
{
    struct alteration *alteration = &watched->alteration;
    if (!alteration->was_read)
        return;
    alteration->read_at = from;
    if (offset_before(from, catalog->windows.first_end))
        catalog->windows.first_end = from;
    if (!can_compare(watched) || !alteration->former) {
        alteration->compared_from = from;
        column_order_set(&alteration->window.order, watched->table);
    }
    table_release(alteration->former);
    alteration->former = NULL;
    alteration->is_pending = alteration->was_read = alteration->has_statement = alteration->is_replaced = false;
    for (size_t i = 0; i < watched->bindings.count; i++) {
        struct binding *binding = watched_binding(catalog, watched, i);
        binding->is_altered = binding->was_broken = false;
    }
}

/* Windows */

/* The order differs after DDL that is not in the binlog. */
static bool close_window(struct catalog *catalog, struct watched *watched)
{
    struct alteration_window *window = &watched->alteration.window;
    bool was_wrong = window->had_rows && watched->table && !column_order_matches(&window->order, watched->table);
    free_window(window);
    if (was_wrong) {
        struct resync_cause cause =
            resync_cause_printf(RESYNC_DDL, "the definition of %s.%s has changed in a way that no statement showed",
                                watched->database, watched->name);
        catalog_invalidate(catalog, watched, &cause);
    }
    return was_wrong;
}

bool alteration_close_windows(struct catalog *catalog, struct binlog_offset at)
{
    struct alteration_windows *windows = &catalog->windows;
    if (windows->count == 0 || offset_before(at, windows->first_end))
        return false;
    bool has_invalidated = false;
    size_t kept = 0;
    for (size_t i = 0; i < windows->count; i++) {
        struct watched *watched = windows->tables[i];
        struct binlog_offset end = watched->alteration.read_at;
        if (!watched->stale && !offset_before(at, end)) {
            has_invalidated |= close_window(catalog, watched);
            continue;
        }
        if (kept == 0 || offset_before(end, windows->first_end))
            windows->first_end = end;
        windows->tables[kept++] = watched;
    }
    windows->count = kept;
    return has_invalidated;
}
