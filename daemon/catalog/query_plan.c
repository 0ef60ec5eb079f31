#include "catalog/query_plan.h"

#include "base/alloc.h"
#include "rules/result.h"
#include "source/prepared.h"
#include "source/reads.h"
#include "sql/generated.h"
#include "sql/lexer.h"

struct binder {
    struct catalog *catalog;
    const struct rule *rule;
    struct sql *sql;
    const char *database;
    struct plan **watches;
    struct table *fields;
    struct plan *query_plan;
    bool pads_text;
    struct error *error;
};

/* Columns of one class print the same value in the same way. */
static enum column_kind class_of(const struct column *column)
{
    if (column->kind == COLUMN_BIT || column->kind == COLUMN_YEAR)
        return COLUMN_INTEGER;
    if (column->kind == COLUMN_TIMESTAMP)
        return COLUMN_DATETIME;
    return column->kind == COLUMN_ENUM || column->kind == COLUMN_SET || column->kind >= COLUMN_UUID ? COLUMN_TEXT
                                                                                                    : column->kind;
}

/* The digits after the point. */
static unsigned scale_of(const struct column *column)
{
    const char *comma = strchr(column->type, ',');
    if (column->kind == COLUMN_DECIMAL)
        return comma ? (unsigned)strtoul(comma + 1, NULL, 10) : 0;
    return column->kind >= COLUMN_TIME && column->kind <= COLUMN_TIMESTAMP ? column->width : 0;
}

/* The first column that gives a field lends it its type. */
static bool add_field(struct binder *b, const char *name, const struct column *source, const struct table *from)
{
    int index = table_find_column(b->fields, name);
    struct column *field =
        index < 0 ? table_add_column(b->fields, name, source->type, source->charset) : &b->fields->columns[index];
    if (index < 0) {
        field->kind = source->kind;
        field->collation = source->collation ? xstrdup(source->collation) : NULL;
    }
    if (source->charset && source->charset != field->charset)
        field->charset = NULL; /* utf8mb4, which holds the text of both */
    field->is_unsigned = field->is_unsigned && (source->is_unsigned || source->kind != COLUMN_INTEGER);
    return (class_of(field) == class_of(source) && scale_of(field) == scale_of(source)) ||
           MISCONFIGURED(b->error,
                         "{%s} is %s in one place and %s in %s, which could give two keys for one value: use a lookup "
                         "with a CAST",
                         name, field->type, source->type, from->name);
}

static bool add_selected_fields(struct binder *b, const char *query, const char *description)
{
    const struct template *key = &b->rule->key;
    struct table *result = prepared_describe(b->sql, b->database, query, description, b->error);
    bool added = result || WRAP(b->error, "%s", description);
    for (unsigned i = 0, column; added && i < key->field_count; i++)
        added = (table_need_column(result, key->fields[i].column, &column, b->error) ||
                 MISCONFIGURED(b->error, "%s must give each field of the key: select a column AS %s", description,
                               key->fields[i].column)) &&
                add_field(b, key->fields[i].column, &result->columns[column], result);
    table_release(result);
    return added;
}

/* Tables come first, as they tell more of a type than a result does. */
static bool find_fields(struct binder *b)
{
    const struct template *key = &b->rule->key;
    struct plan **end = b->watches + b->rule->config->watch_count;
    bool found = true;
    for (struct plan **watch = b->watches; watch < end; watch++)
        for (size_t i = 0; found && !(*watch)->lookup && i < key->field_count; i++)
            found = add_field(b, key->fields[i].column, &(*watch)->table->columns[(*watch)->key_fields[i]],
                              (*watch)->table);
    for (struct plan **watch = b->watches; found && watch < end; watch++) {
        struct buf description = {0};
        buf_printf(&description, "the lookup for %s", (*watch)->table->name);
        found = !(*watch)->lookup || add_selected_fields(b, (*watch)->lookup->sql, buf_text(&description));
        buf_free(&description);
    }
    return found && (!b->rule->keys.sql || add_selected_fields(b, b->rule->keys.sql, "keys") ||
                     error_blame_option(b->error, "keys"));
}

/* A binary collation can still use the column's index. MySQL has one that counts trailing spaces only for utf8mb4. */
static void compare_exactly(struct binder *b, struct column *field)
{
    const char *charset = field->charset ? charset_name(field->charset) : "utf8mb4";
    bool has_0900 = b->sql->version >= 80017 && strcmp(charset, "utf8mb4") == 0;
    struct buf collation = {0};
    buf_printf(&collation, "%s%s_bin", charset, b->sql->mariadb ? "_nopad" : has_0900 ? "_0900" : "");
    b->pads_text = b->pads_text || !(b->sql->mariadb || has_0900);
    free(field->collation);
    field->collation = collation.data;
}

static void choose_collations(struct binder *b)
{
    const struct template *key = &b->rule->key;
    for (size_t i = 0; i < b->fields->column_count; i++) {
        struct column *field = &b->fields->columns[i];
        if (field->collation && !field_folds_case(&key->fields[template_find_field(key, field->name)]))
            compare_exactly(b, field);
    }
    for (size_t i = 0; i < b->rule->config->watch_count; i++)
        b->watches[i]->pads_text = b->pads_text;
}

static bool check_ignored(const struct binder *b)
{
    const struct rule_config *config = b->rule->config;
    for (size_t i = 0; i < config->ignore.count; i++) {
        size_t watch = 0;
        while (watch < config->watch_count && table_find_column(b->watches[watch]->table, config->ignore.at[i]) < 0)
            watch++;
        if (watch == config->watch_count)
            return MISCONFIGURED(b->error, "no watched table has a column %s", config->ignore.at[i]) ||
                   WRAP_OPTION(b->error, "ignore");
    }
    return true;
}

static const struct watched *find_watched(const struct binder *b, const struct table_name *table)
{
    return catalog_find(b->catalog, slice_of(table->database), slice_of(table->name));
}

/* How many places of a table the rule's watches can stand for. One lookup can find the keys of any number. */
static size_t places_watched(const struct binder *b, const struct table_name *table)
{
    const struct watched *watched = find_watched(b, table);
    size_t places = 0;
    for (size_t i = 0; watched && i < watched->bindings.count; i++) {
        const struct binding *binding = &b->catalog->bindings[watched->bindings.at[i]];
        if (binding->rule == b->rule->index && binding->plan->lookup)
            return SIZE_MAX;
        places += binding->rule == b->rule->index;
    }
    return places;
}

/* On a server that ignores case, a query may spell one table in several ways. */
static size_t places_read(const struct binder *b, const struct reads *reads, const struct table_name *table)
{
    const struct watched *watched = find_watched(b, table);
    size_t places = 0;
    for (const struct read_table *read = reads->at; read < reads->at + reads->count; read++)
        places += find_watched(b, &read->table) == watched ? read->places : 0;
    return places;
}

static void list_table(struct buf *list, const struct table_name *table)
{
    buf_printf(list, "%s%s.%s", list->size ? ", " : "", table->database, table->name);
}

static bool check_reads(struct binder *b, const struct reads *reads)
{
    struct buf unwatched = {0};
    for (const struct read_table *read = reads->at; read < reads->at + reads->count; read++) {
        size_t places = places_watched(b, &read->table);
        if (read->is_view)
            column_list_add(&catalog_watch(b->catalog, read->table.database, read->table.name)->readers,
                            b->rule->index);
        else if (places < places_read(b, reads, &read->table))
            list_table(places ? &b->query_plan->underwatched : &unwatched, &read->table);
    }
    bool covered =
        unwatched.size == 0 ||
        MISCONFIGURED(b->error,
                      "it reads %s, which no watch covers: add a watch with a bind or a lookup for each table",
                      buf_text(&unwatched));
    buf_free(&unwatched);
    return covered;
}

static bool check_clock(struct binder *b, const char *sql)
{
    const struct rule_config *config = b->rule->config;
    struct slice clock = lexer_find_clock(sql);
    b->query_plan->approximate = b->query_plan->approximate || clock.size > 0;
    return clock.size == 0 || config->ttl_ms || config->ttl_column || config->refresh_ms ||
           MISCONFIGURED(b->error, "with %.*s, its result changes though no table does: add a ttl or a refresh",
                         SLICE_ARGS(clock));
}

/* Keys that differ only in another field would share their rows, and a changed row would select just one of them. */
static bool check_parameters(const struct binder *b)
{
    for (unsigned i = 0; i < b->fields->column_count; i++)
        if (!column_list_has(&b->query_plan->arguments, i))
            return MISCONFIGURED(b->error, "it does not take :%s: use that, or remove {%s} from the key",
                                 b->fields->columns[i].name, b->fields->columns[i].name);
    return true;
}

static bool check_query(struct binder *b)
{
    const char *query = buf_text(&b->query_plan->query);
    struct table *result = prepared_describe(b->sql, b->database, query, "the result", b->error);
    struct reads reads = {0};
    bool valid = result && result_check(b->rule->config, result, b->error) &&
                 reads_find(&reads, b->sql, b->database, query, b->error) && check_reads(b, &reads) &&
                 check_clock(b, buf_text(&reads.sql)) && check_parameters(b);
    for (size_t i = 0; i < b->rule->config->watch_count; i++)
        b->query_plan->approximate =
            plan_choose_triggers(b->watches[i], valid ? buf_text(&reads.sql) : NULL) || b->query_plan->approximate;
    for (size_t i = 0; valid && i < b->rule->config->watch_count; i++)
        valid = generated_check_stable(b->watches[i]->table, &b->watches[i]->triggers, b->error);
    reads_free(&reads);
    table_release(result);
    return valid || WRAP_OPTION(b->error, "query");
}

static bool bind(struct binder *b)
{
    if (!find_fields(b))
        return false;
    choose_collations(b);
    if (!plan_bind_query(&b->query_plan, b->rule, b->fields, b->watches, b->error))
        return false;
    b->query_plan->pads_text = b->pads_text;
    return check_ignored(b) && (!rule_stores(b->rule) || check_query(b));
}

/* A PREPARE waits at least a second for a lock, and would do so for each rule. A SELECT can be made to wait less. */
static bool is_locked(struct sql *sql, struct watched *watched)
{
    if (!watched->locked && watched->probe == PROBE_NONE)
        watched->probe = schema_is_locked(sql, watched->database, watched->name) ? PROBE_LOCKED : PROBE_FREE;
    return watched->locked || watched->probe == PROBE_LOCKED;
}

/* Without asking the server: the key's fields keep the types that they had, and every change counts. */
static void bind_as_before(struct binder *b, const struct plan *former)
{
    plan_release(b->query_plan);
    b->query_plan = NULL;
    for (size_t i = 0; i < b->rule->config->watch_count; i++) {
        plan_choose_triggers(b->watches[i], NULL);
        b->watches[i]->pads_text = former && former->pads_text;
    }
    if (former && plan_bind_query(&b->query_plan, b->rule, former->table, b->watches, b->error))
        b->query_plan->pads_text = former->pads_text;
}

static bool has_sql(const struct rule *rule)
{
    for (size_t i = 0; i < rule->config->watch_count; i++)
        if (rule->config->watches[i].lookup)
            return true;
    return rule->query.sql || rule->keys.sql;
}

bool query_plan_bind(struct catalog *catalog, uint32_t index, struct sql *sql, struct error *error)
{
    const struct rule *rule = catalog->rules->at[index];
    struct bound_rule *bound = &catalog->bound[index];
    const struct binding *bindings = &catalog->bindings[bound->first_binding];
    struct binder b = {catalog,
                       rule,
                       sql,
                       bindings->watched->database,
                       xcalloc(rule->config->watch_count, sizeof *b.watches),
                       table_new("", "the key"),
                       .error = error};
    bool complete = true, sound = true;
    for (size_t i = 0; i < rule->config->watch_count; i++) {
        complete = complete && (b.watches[i] = bindings[i].plan);
        sound = sound && !bindings[i].problem;
    }
    bool locked = false;
    for (size_t i = 0; complete && sql->waits_briefly && has_sql(rule) && i < rule->config->watch_count; i++)
        locked = locked || is_locked(sql, bindings[i].watched);
    bool fits = !locked && (!complete || bind(&b));
    locked = locked || (!fits && sql->waits_briefly && sql_error_is_timeout(error));
    bool answered = fits || locked || error->kind != ERROR_TRANSIENT;
    if (locked)
        bind_as_before(&b, bound->query_plan);
    if (b.query_plan && !(fits && sound))
        b.query_plan->action = EFFECT_DELETE;
    if (answered) {
        catalog_set_query_plan(catalog, index, b.query_plan, locked ? bound->problem : fits ? NULL : error);
        bound->locked = locked;
    }
    plan_release(b.query_plan);
    table_release(b.fields);
    free(b.watches);
    return answered;
}
