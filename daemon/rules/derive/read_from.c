/* Reads a FROM clause: tables, views, the tables of WITH, derived tables and joins. */
#include "base/alloc.h"
#include "rules/derive/reader.h"

/* A table of a WITH clause whose SELECT is being read. */
struct open_common_table {
    const struct common_table *table;
    struct result result;
    bool is_recursive;
    struct open_common_table *outer;
};

/* The rows of a result under the name by which FROM knows it. `renamed` may give the columns other names. */
static struct rows rows_of(struct reader *reader, const struct result *result, const char *database,
                           const struct from *from, struct name_list renamed)
{
    struct names names = {0};
    for (size_t i = 0; i < result->names.count; i++) {
        struct name name = result->names.at[i];
        name.database = database;
        name.table = from->alias ? from->alias : from->name ? from->name : "";
        name.column = i < renamed.count ? renamed.items[i] : name.column;
        ARENA_ADD(reader->arena, names, name);
    }
    return (struct rows){{names, names}, .holds = result->holds};
}

/* A result with these columns, of whose rows nothing is known. */
static struct result unknown_result(struct reader *reader, size_t count, const struct name *names)
{
    struct result result = {.relation = reader_add_relation(reader)};
    for (size_t i = 0; i < count; i++)
        reader_add_output(reader, &result, names ? names[i].column : "");
    return result;
}

static struct table *keep_table(struct derivation *derivation, struct table *table)
{
    for (size_t i = 0; i < derivation->table_count; i++)
        if (derivation->tables[i] == table)
            return table;
    return *APPEND(derivation->tables, derivation->table_count) = table_retain(table);
}

static struct rows read_table(struct reader *reader, const struct from *from, struct table *table,
                              const struct formula *context)
{
    struct relation *place = reader_add_relation(reader);
    struct result result = {.relation = place};
    place->table = keep_table(reader->derivation, table);
    place->context = context;
    for (unsigned i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct term *term =
            ARENA_NEW(reader->arena, struct term, TERM_COLUMN, column, place, i, .is_never_null = !column->is_nullable);
        ARENA_ADD(reader->arena, place->columns, term);
        ARENA_ADD(reader->arena, result.names,
                  (struct name){NULL, NULL, column->name, term, term, column->is_invisible || column->implicit});
    }
    if (from->has_partitions) /* any column may move a row to another partition */
        reader_use_all(reader, place);
    return rows_of(reader, &result, table->database, from, (struct name_list){0});
}

static struct rows read_view(struct reader *reader, const struct from *from, const char *database,
                             const struct relation_definition *view, const struct formula *context)
{
    struct name_list columns = {0};
    if (view->table)
        columns.items = arena_alloc(reader->arena, view->table->column_count, sizeof *columns.items);
    for (; view->table && columns.count < view->table->column_count; columns.count++)
        columns.items[columns.count] = arena_text(reader->arena, slice_of(view->table->columns[columns.count].name));
    const char *outer_database = reader->database;
    struct result result;
    reader->database = database;
    read_text(reader, view->view_query, context, &result);
    reader->database = outer_database;
    if (reader->failed)
        error_prefix(reader->error, "view %s.%s", database, from->name);
    return rows_of(reader, &result, database, from, columns);
}

/* Each use is read anew. A recursive table feeds on its own rows, so nothing passes between it and its user. */
static struct rows read_common_table(struct reader *reader, const struct from *from, const struct scope *owner,
                                     size_t index, const struct formula *context)
{
    struct open_common_table self = {&owner->with->with[index], .outer = reader->common_tables}, *open = self.outer;
    while (open && open->table != self.table)
        open = open->outer;
    if (open) {
        open->is_recursive = true;
    } else {
        struct scope scope = {owner->outer, .with = owner->with,
                              .with_count = owner->with->is_recursive ? owner->with->with_count : index};
        open = reader->common_tables = &self;
        ARENA_ADD(reader->arena, reader->used_common_tables, self.table);
        read_select(reader, self.table->select, &scope, context, &self.result);
        reader->common_tables = self.outer;
    }
    struct result result = open->result;
    if (open->is_recursive) {
        reader_use_all(reader, result.relation);
        result = unknown_result(reader, result.names.count, result.names.at);
    }
    return rows_of(reader, &result, NULL, from, self.table->columns);
}

void read_unused_common_tables(struct reader *reader, const struct scope *scope)
{
    static const struct formula NEVER = {.kind = FORMULA_ANY};
    for (size_t i = 0; i < scope->with_count; i++) {
        bool is_used = false;
        for (size_t j = 0; j < reader->used_common_tables.count; j++)
            is_used = is_used || reader->used_common_tables.at[j] == &scope->with->with[i];
        if (!is_used)
            read_common_table(reader, &(struct from){0}, scope, i, &NEVER);
    }
}

static const struct scope *find_common_table(const struct scope *scope, const char *name, size_t *index)
{
    for (; scope; scope = scope->outer)
        for (*index = 0; *index < scope->with_count; ++*index)
            if (strcasecmp(scope->with->with[*index].name, name) == 0)
                return scope;
    return NULL;
}

static struct rows read_name(struct reader *reader, const struct from *from, const struct scope *scope,
                             const struct formula *context)
{
    const struct derivation_request *request = reader->request;
    const char *database = from->database ? from->database : reader->database;
    struct relation_definition definition = {0};
    size_t index = 0;
    const struct scope *owner = from->database ? NULL : find_common_table(scope, from->name, &index);
    if (owner && strcmp(owner->with->with[index].name, from->name) != 0)
        reader_fail(reader, "servers differ on whether %s is the %s of WITH: spell them alike", from->name,
                    owner->with->with[index].name);
    else if (owner)
        return read_common_table(reader, from, owner, index, context);
    else if (!database)
        reader_fail(reader, "table %s has no database: set the rule's database, or write DATABASE.%s", from->name,
                    from->name);
    else if (!request->describe(request->context, database, from->name, &definition, reader->error))
        reader->failed = true;
    else if (definition.view_query)
        return read_view(reader, from, database, &definition, context);
    else
        return read_table(reader, from, definition.table, context);
    return (struct rows){0};
}

static struct rows read_side(struct reader *reader, const struct from *from, bool is_optional, struct scope *outer,
                             struct scope *lateral, const struct formula *context)
{
    reader->level += is_optional;
    struct rows rows = read_from(reader, from, outer, lateral, context);
    reader->level -= is_optional;
    return rows;
}

/* Reads ON, USING or NATURAL, and gives the join its names. */
static const struct formula *read_join_condition(struct reader *reader, const struct from *join,
                                                 const struct rows sides[2], struct scope *scope,
                                                 const struct formula *context)
{
    struct terms pairs = {0};
    if (!names_join(reader->arena, join, &sides[0].names, &sides[1].names, &scope->columns, &pairs))
        reader_fail(reader, "a column of USING is missing on one side of %.*s", SLICE_ARGS(join->text));
    struct formula *all = formula_all(reader->arena, read_condition(reader, join->on, scope, context), NULL, NULL);
    for (size_t i = 0; i < pairs.count; i += 2) {
        reader_use(reader, pairs.at[i]);
        reader_use(reader, pairs.at[i + 1]);
        formula_add(reader->arena, all, reader_equal(reader, pairs.at[i], pairs.at[i + 1]));
    }
    return all;
}

/* A match in an outer join matters if the row that it makes does, or the row with NULLs that it displaces. */
static const struct formula *context_of_match(struct arena *arena, const struct formula *context, struct range optional)
{
    struct formula *either = ARENA_NEW(arena, struct formula, .kind = FORMULA_ANY);
    formula_add(arena, either, context);
    formula_add(arena, either, formula_around(arena, (struct formula){FORMULA_NULLED, .range = optional}, context));
    return either;
}

static struct rows read_join(struct reader *reader, const struct from *join, struct scope *outer, struct scope *lateral,
                             const struct formula *context)
{
    struct arena *arena = reader->arena;
    struct formula *contexts[2] = {formula_all(arena, NULL, NULL, NULL), formula_all(arena, NULL, NULL, NULL)};
    struct rows sides[2];
    sides[0] = read_side(reader, join->left, join->kind == FROM_RIGHT_JOIN, outer, lateral, contexts[0]);
    struct scope beside = {lateral, .columns = sides[0].names}, scope = {.outer = outer};
    sides[1] = read_side(reader, join->right, join->kind == FROM_LEFT_JOIN, outer, &beside, contexts[1]);

    bool is_outer = join->kind != FROM_INNER_JOIN;
    size_t kept = join->kind == FROM_RIGHT_JOIN, other = !kept;
    const struct formula *match = is_outer ? context_of_match(arena, context, sides[other].range) : context;
    const struct formula *on =
        read_join_condition(reader, join, sides, &scope, formula_all(arena, match, sides[0].holds, sides[1].holds));
    const struct formula *partner = formula_all(arena, sides[other].holds, on, NULL);
    if (is_outer) {
        partner = formula_around(arena, (struct formula){FORMULA_IF_REAL, .range = sides[other].range}, partner);
        reader_mark_nullable(reader, sides[other].range);
    }
    formula_add(arena, contexts[kept], formula_all(arena, context, partner, NULL));
    formula_add(arena, contexts[other], formula_all(arena, match, sides[kept].holds, on));
    return (struct rows){scope.columns, .holds = formula_all(arena, sides[kept].holds, partner, NULL)};
}

struct rows read_from(struct reader *reader, const struct from *from, struct scope *outer, struct scope *lateral,
                      const struct formula *context)
{
    unsigned first = (unsigned)reader->relations.count;
    struct rows rows;
    struct result result;
    if (!from || reader->failed) {
        rows = (struct rows){0};
    } else if (from->kind == FROM_TABLE) {
        rows = read_name(reader, from, outer, context);
    } else if (from->kind == FROM_DERIVED) {
        read_select(reader, from->select, from->is_lateral ? lateral : outer, context, &result);
        rows = rows_of(reader, &result, NULL, from, from->columns);
    } else if (from->kind == FROM_JSON_TABLE) {
        read_value(reader, from->document, lateral, context);
        result = unknown_result(reader, from->columns.count, NULL);
        rows = rows_of(reader, &result, NULL, from, from->columns);
    } else {
        rows = read_join(reader, from, outer, lateral, context);
    }
    rows.range = (struct range){first, (unsigned)reader->relations.count};
    return rows;
}
